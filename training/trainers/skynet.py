"""Training of SkyNet, with the Deep Sky paper's radiometric distortions, occlusions and two losses."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import trange

from ...model_runtime.lighting.environment import Lighting
from ..core.device import enable_mixed_precision, to_tensor
from ..core.tensors import compute_luminance
from ..data.real_skies import RealSky
from ..data.sky_bank import SkyBank
from ..data.sky_transforms import warp_sun_elevation
from ..networks.skynet import (
    COLUMN_COUNT,
    LATENT_SIZE,
    ROW_COUNT,
    SUN_CODE_SIZE,
    SkyNet,
    scale_sun_energy,
)
from .onnx_export import export_onnx

# Noise on z and an L2 penalty make the decoder explain all that it can by the sun code, so the sky follows the sun.
_LATENT_NOISE = 0.15
_LATENT_PENALTY = 0.15
_SOURCE_PROBABILITIES = (0.7, 0.22, 0.08)
"""Of the sky bank, HDR panoramas and inverse tone mapped LDR panoramas."""
_MIN_SKY_FRACTION = 0.3
_MIN_PIXEL_COVERAGE = 0.97
_MAX_RADIANCE = 1e4
_LOG_OFFSET = 0.02


@dataclass(frozen=True)
class SkyExample:
    """`sky` is (3, 32, 128) with mean luminance 1, `mask` is (1, 32, 128), and `sun` is `Sun.to_vector()`."""

    sky: np.ndarray
    mask: np.ndarray
    sun: np.ndarray


@dataclass(frozen=True)
class SkyDataset:
    """`occlusion_masks` are (32, 128) masks of real skylines, true where the sky is visible."""

    examples: list[SkyExample]
    occlusion_masks: list[np.ndarray]


def _create_example(lighting: Lighting, mask: np.ndarray) -> SkyExample:
    sky = np.moveaxis(lighting.sky, -1, 0).clip(0, _MAX_RADIANCE)
    return SkyExample(sky.astype(np.float16), mask[None], lighting.sun.to_vector())


def _augment_real_sky(rng: np.random.Generator, real_sky: RealSky) -> SkyExample:
    """Mirror the sky at random, and change its sun's elevation by up to a quarter."""
    sun = real_sky.hemisphere.sun
    column_step = rng.choice([-1, 1])
    elevation = float(np.clip(sun.elevation * rng.uniform(0.8, 1.25), 0.01, 1.55))
    lighting = warp_sun_elevation(Lighting(real_sky.hemisphere.sky[:, ::column_step], sun), elevation)
    coverage = warp_sun_elevation(Lighting(real_sky.mask[:, ::column_step, None], sun), elevation).sky[..., 0]
    return _create_example(lighting.apply_gain(1 / real_sky.compute_mean_luminance()), coverage > _MIN_PIXEL_COVERAGE)


def create_dataset(
    rng: np.random.Generator, sky_count: int, sky_bank: SkyBank, hdr_skies: list[RealSky], ldr_skies: list[RealSky]
) -> SkyDataset:
    """Sample `sky_count` examples. The sky bank substitutes for a source that has no usable sky."""
    hdr_skies = [sky for sky in hdr_skies if sky.mask.mean() > _MIN_SKY_FRACTION]
    ldr_skies = [sky for sky in ldr_skies if sky.mask.mean() > _MIN_SKY_FRACTION]
    full_mask = np.ones((ROW_COUNT, COLUMN_COUNT), bool)
    examples = []
    for _ in trange(sky_count, desc="Skies"):
        real_skies = (None, hdr_skies, ldr_skies)[rng.choice(3, p=_SOURCE_PROBABILITIES)]
        if real_skies:
            examples.append(_augment_real_sky(rng, real_skies[rng.integers(len(real_skies))]))
        else:
            examples.append(_create_example(sky_bank.sample_sky(rng, np.radians(90 * rng.random() ** 1.2)), full_mask))
    return SkyDataset(examples, [sky.mask > _MIN_PIXEL_COVERAGE for sky in hdr_skies + ldr_skies] or [full_mask])


def _distort_radiometry(sky: Tensor, sun: Tensor) -> tuple[Tensor, Tensor]:
    """Apply a random exposure, white balance and gamma. The sun is not a pixel, so it takes no gamma."""
    batch_size = len(sky)
    exposure = (torch.randn(batch_size, 1) * 0.8).exp().clamp(0.1, 10)
    gain = (exposure * (1 + 0.06 * torch.randn(batch_size, 3)).clamp(0.8, 1.2)).to(sky.device)
    gamma = (0.06 * torch.randn(batch_size, 1, 1, 1)).exp().clamp(0.85, 1.2).to(sky.device)
    return (sky + 1e-4) ** gamma * gain[..., None, None], scale_sun_energy(sun, gain)


def _sample_occlusions(rng: np.random.Generator, occlusion_masks: list[np.ndarray], batch_size: int) -> Tensor:
    """Return (batch_size, 1, 32, 128) visibility: 1 for the first half, and rotated skylines for the rest."""
    indices = rng.integers(len(occlusion_masks), size=batch_size)
    shifts = rng.integers(COLUMN_COUNT, size=batch_size)
    visibility = to_tensor([np.roll(occlusion_masks[index], shift, 1) for index, shift in zip(indices, shifts)])
    visibility[: batch_size // 2] = 1
    return visibility[:, None]


def _compute_reconstruction_losses(
    network: SkyNet, z: Tensor, sky: Tensor, mask: Tensor, sun: Tensor
) -> dict[str, Tensor]:
    noise = _LATENT_NOISE * torch.randn_like(z)
    noise[:, :SUN_CODE_SIZE] = 0
    decoded = network.decoder(z + noise)["sky"]
    weights = mask * network.decoder.pixel_weights
    # The level of a masked sky is known only where it is visible.
    visible_flux = (compute_luminance(sky, 1) * weights).sum((2, 3), True)
    scale = visible_flux / (compute_luminance(decoded, 1) * weights + 1e-12).sum((2, 3), True)
    decoded = decoded * scale
    linear_error = ((decoded - sky).abs() * weights).sum((2, 3)).mean()
    log_error = (((decoded + _LOG_OFFSET).log() - (sky + _LOG_OFFSET).log()).square() * mask).mean()
    normalized_sun = scale_sun_energy(sun, 1 / scale.detach().flatten(1).clamp(min=0.05))
    expected_sun_code = network.encoder.sun_codec.encode(normalized_sun)
    return {
        "sky": 2 * linear_error + 6 * log_error,
        "sun": 0.5 * (z[:, :SUN_CODE_SIZE] - expected_sun_code).abs().mean(),
    }


def compute_losses(
    dataset: SkyDataset, batch_size: int, network: SkyNet, rng: np.random.Generator
) -> dict[str, Tensor]:
    """Encode each sky of a batch twice, once distorted and occluded. Both latents must reconstruct the original."""
    batch = [dataset.examples[index] for index in rng.integers(len(dataset.examples), size=batch_size)]
    sky = to_tensor([example.sky for example in batch])
    mask = to_tensor([example.mask for example in batch])
    sun = to_tensor([example.sun for example in batch])
    occluded_mask = mask * _sample_occlusions(rng, dataset.occlusion_masks, batch_size)
    distorted_sky, distorted_sun = _distort_radiometry(sky, sun)
    with enable_mixed_precision():
        input_pairs = ((sky, distorted_sky), (mask, occluded_mask), (sun, distorted_sun))
        z = network.encoder(*(torch.cat(pair) for pair in input_pairs))["z"]
    targets = (torch.cat([target, target]) for target in (sky, mask, sun))
    return _compute_reconstruction_losses(network, z, *targets) | {
        "consistency": 0.3 * (z[:batch_size] - z[batch_size:]).abs().mean(),
        "penalty": _LATENT_PENALTY * z[:, SUN_CODE_SIZE:].square().mean(),
    }


def export_network(network: SkyNet, output_directory: Path) -> None:
    encoder_inputs = {
        "sky": torch.ones(1, 3, ROW_COUNT, COLUMN_COUNT),
        "mask": torch.ones(1, 1, ROW_COUNT, COLUMN_COUNT),
        "sun": torch.ones(1, 5),
    }
    export_onnx(network.encoder, encoder_inputs, output_directory / "sky_encoder.onnx")
    export_onnx(network.decoder, {"z": torch.zeros(2, LATENT_SIZE)}, output_directory / "sky_decoder.onnx", {"z": (0,)})
