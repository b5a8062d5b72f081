"""A randomized camera pipeline, from radiance to the sRGB image that the estimator sees."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..core.tensors import (
    compute_luminance,
    encode_srgb,
    get_constant,
    sample_log_uniform,
    sample_mask,
    sample_normal,
    sample_uniform,
)

_METERING_TARGET = 0.22
_METERING_STRIDE = 7
_BLOCK_SIZE = 14


def _blur(images: Tensor) -> Tensor:
    """Apply a 3x3 binomial filter."""
    padded = F.pad(images, (1, 1, 1, 1), "replicate")
    return F.avg_pool2d(F.avg_pool2d(padded, 2, 1), 2, 1)


def _meter(samples: Tensor, target: Tensor | float) -> Tensor:
    """Return the (N, 1, 1, 1) gain that brings the mean of the clipped luminance to `target`."""
    luminance = compute_luminance(samples, 1)
    gain = target / (luminance + 1e-4).log().mean((2, 3), True).exp()
    for _ in range(4):
        gain = gain * target / ((luminance * gain).clamp(max=1).mean((2, 3), True) + 1e-5)
    return gain


def _sample_gain(radiance: Tensor, is_raw: Tensor) -> Tensor:
    """Return the (N, 3, 1, 1) product of automatic exposure, partial grey-world white balance and their errors."""
    shape = is_raw.shape
    samples = radiance[..., ::_METERING_STRIDE, ::_METERING_STRIDE]
    exposure_error = sample_normal(0.24, *shape) * torch.where(sample_mask(0.15, *shape), 2.2, 1)
    metered_gain = _meter(samples, _METERING_TARGET * exposure_error.exp().clamp(max=2.6))
    mean_colour = (samples * metered_gain).clamp(max=1).mean((2, 3), True) + 1e-4
    balance_strength = torch.where(is_raw & sample_mask(0.35, *shape), sample_uniform(0, 0.5, *shape), 0)
    gain = torch.where(is_raw, metered_gain, sample_normal(0.18, *shape).exp())
    gain = gain * (mean_colour / compute_luminance(mean_colour, 1)) ** -balance_strength
    warmth = sample_normal(0.03, *shape) * torch.where(sample_mask(0.15, *shape), 4, 1)
    return gain * (sample_normal(0.025, len(gain), 3, 1, 1) + warmth * get_constant(1, 0, -1)[:, None, None]).exp()


def _add_flare(images: Tensor, is_raw: Tensor) -> Tensor:
    glow = _blur(_blur(F.avg_pool2d(images.clamp(max=60), _BLOCK_SIZE)))
    strength = torch.where(is_raw, sample_log_uniform(1e-3, 0.022, *is_raw.shape), 0)
    return images + F.interpolate(glow * strength, images.shape[2:], mode="bilinear")


def _sample_local_log_gain(images: Tensor, is_raw: Tensor) -> Tensor:
    """Return the (N, 1, H, W) log gain of a phone's local tone mapping, by a guided filter, and of vignetting."""
    shape = is_raw.shape
    log_luminance = (compute_luminance(images, 1) + 0.01).clamp(max=4).log()
    mean, mean_square = _blur(F.avg_pool2d(torch.cat([log_luminance, log_luminance**2], 1), _BLOCK_SIZE)).split(1, 1)
    variance = (mean_square - mean**2).clamp(min=0)
    slope = variance / (variance + 0.4)
    coefficients = _blur(torch.cat([slope, mean * (1 - slope)], 1))
    slope, offset = F.interpolate(coefficients, images.shape[2:], mode="bilinear").split(1, 1)
    is_tone_mapped = sample_uniform(0, 1, *shape) < torch.where(is_raw, 0.42, 0.12)
    compression = torch.where(is_tone_mapped, sample_uniform(0.1, 0.55, *shape), 0)
    y, x = (torch.linspace(-1, 1, size, device=images.device) for size in images.shape[2:])
    vignetting = torch.where(sample_mask(0.3, *shape), sample_uniform(0, 0.25, *shape), 0)
    return -compression * (slope * log_luminance + offset + 1.6) - vignetting * (x**2 + y[:, None] ** 2 - 0.6)


def _apply_tone_curve(images: Tensor, is_raw: Tensor) -> Tensor:
    """Return sRGB after a highlight shoulder, an S-curve, saturation and a black level."""
    shape = is_raw.shape
    knee = torch.where(is_raw & sample_mask(0.5, *shape), sample_uniform(0.3, 0.8, *shape), 0.999)
    encoded = encode_srgb(torch.minimum(images, knee) + (1 - knee) * ((images - knee).clamp(min=0) / (1 - knee)).tanh())
    contrast = torch.where(is_raw, sample_uniform(-0.1, 0.65, *shape), sample_uniform(-0.2, 0.3, *shape))
    encoded = torch.lerp(encoded, encoded * encoded * (3 - 2 * encoded), contrast)
    saturation = 1.04 + sample_normal(0.11, *shape) * torch.where(sample_mask(0.15, *shape), 2.5, 1)
    saturation = torch.where(sample_mask(0.008, *shape), 0, saturation)
    black_level = torch.where(sample_mask(0.15, *shape), sample_normal(0.035, *shape), 0)
    return torch.addcmul(black_level, torch.lerp(compute_luminance(encoded, 1), encoded, saturation), 1 - black_level)


def _apply_finish(images: Tensor) -> Tensor:
    """Blur or sharpen, halve the chroma resolution as JPEG does, and add noise."""
    shape = (len(images), 1, 1, 1)
    blurred = _blur(images)
    blurred = torch.where(sample_mask(0.25, *shape), _blur(blurred), blurred)
    luma_detail = compute_luminance(images - blurred, 1)
    sharpness = sample_uniform(0, 1.6, *shape)
    chroma_sharpness = sharpness.clamp(max=1) * sample_uniform(0.2, 1, *shape)
    finished = torch.lerp(blurred, images, chroma_sharpness) + (sharpness - chroma_sharpness) * luma_detail
    return torch.addcmul(finished, sample_log_uniform(1e-3, 0.013, *shape), torch.randn_like(images)).clamp(0, 1)


def develop_randomly(radiance: Tensor, is_raw: Tensor) -> tuple[Tensor, Tensor]:
    """Return (N, 3, H, W) sRGB in [0, 1], and the (N, 3) log gain that was applied to the ground."""
    raw_mask = is_raw[:, None, None, None] > 0
    linear = radiance.float()
    gain = _sample_gain(linear, raw_mask)
    exposed = _add_flare(linear * gain, raw_mask)
    local_log_gain = _sample_local_log_gain(exposed, raw_mask)
    images = _apply_finish(_apply_tone_curve(exposed * local_log_gain.exp(), raw_mask))
    lowest_third = local_log_gain[:, :, images.shape[2] * 2 // 3 :]
    return images, gain.log()[:, :, 0, 0] + lowest_third.mean((2, 3))


def develop_neutrally(radiance: Tensor, is_raw: Tensor) -> tuple[Tensor, Tensor]:
    """Return what `develop_randomly` does, with metering and a mild S-curve alone. Processed images pass unchanged."""
    raw_mask = is_raw[:, None, None, None] > 0
    linear = radiance.float()
    gain = torch.where(raw_mask, _meter(linear[..., ::_METERING_STRIDE, ::_METERING_STRIDE], _METERING_TARGET), 1)
    encoded = encode_srgb(linear * gain)
    images = torch.lerp(encoded, encoded * encoded * (3 - 2 * encoded), torch.where(raw_mask, 0.25, 0))
    return images, gain.log()[:, :, 0, 0].expand(-1, 3)
