"""The estimator's losses. Each is a mean over the batch, weighted by `Frames.weights`."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ...model_runtime.inference.tensor_layout import MASK_CHANNELS, NORMAL_CHANNELS, PATCH_SIZE, DenseChannel
from ...model_runtime.lighting.distribution_bins import ELEVATION_BINS
from ..core.device import DEVICE
from ..core.tensors import get_constant
from ..datasets.camera_sampling import get_camera_axes
from ..datasets.frames import LIGHT_PROBE_SIZE, Frames, Label, decode_surfaces, get_sun_directions
from ..networks.skynet import SUN_CODE_SIZE, SkyDecoder

type Tensors = dict[str, Tensor]

_GRADIENT_STRIDES = (1, 3, 10)


def _average(losses: Tensor, frames: Frames, label: Label) -> Tensor:
    return (losses * frames.weights[:, label]).mean()


def _compute_divergence(logits: Tensor, probabilities: Tensor) -> Tensor:
    return F.kl_div(logits.log_softmax(1), probabilities, reduction="none").sum(1)


def _compute_sun_losses(outputs: Tensors, frames: Frames) -> Tensors:
    elevation = outputs["sun"].softmax(1).unflatten(1, (len(ELEVATION_BINS), -1)).sum(2)
    vote_errors = outputs["patch_sun"] - (frames.sun @ get_sun_directions())[:, None]
    return {
        "sun": 1.2 * _average(_compute_divergence(outputs["sun"], frames.sun), frames, Label.SUN),
        "patch_sun": 1.5 * _average((vote_errors.square().sum(2) + 0.01).sqrt().mean(1), frames, Label.SUN),
        "elevation": _average(-(elevation * frames.elevation_likelihood).sum(1).log(), frames, Label.ELEVATION),
    }


def _get_zenith_angles(row_count: int) -> Tensor:
    return (torch.arange(row_count, device=DEVICE)[:, None] + 0.5) * (torch.pi / 2 / row_count)


def _average_over_hemisphere(maps: Tensor) -> Tensor:
    """Return the (N, 1, 1, 1) mean of (N, 3, rows, columns) maps over solid angle and channels."""
    weights = _get_zenith_angles(maps.shape[2]).sin()
    return (maps * weights / weights.mean()).mean((1, 2, 3), True)


def compose_light_probe(sky: Tensor, skyline: Tensor) -> Tensor:
    """Return the probe of a decoded (N, 3, 32, 128) sky behind the `skyline` that the heads output."""
    elevation = torch.pi / 2 - _get_zenith_angles(LIGHT_PROBE_SIZE[0])
    coverage = (-((elevation / skyline[:, :1, None, None]) ** 2)).exp()
    reduced_sky = F.avg_pool2d(sky, sky.shape[2] // LIGHT_PROBE_SIZE[0])
    return reduced_sky * (1 - coverage) + skyline[:, 1:, None, None] * coverage


def _compute_sky_losses(outputs: Tensors, frames: Frames, sky_decoder: SkyDecoder) -> Tensors:
    """Return the paper's two losses on z, and one that makes the sky and skyline give the light at the camera."""
    true_z = frames.latents[:, 0]
    residuals = outputs["z"] - true_z
    sky, true_sky = sky_decoder(torch.cat([outputs["z"], true_z]))["sky"].chunk(2)
    probe = compose_light_probe(sky, outputs["skyline"])
    # Both are normalized by the mean of their channels. With luminance, a green skyline would be the cheapest fit.
    normalized_true_probe = frames.light_probe / (_average_over_hemisphere(frames.light_probe) + 1e-9)
    probe_errors = probe / _average_over_hemisphere(probe) - normalized_true_probe
    latent_loss = 0.2 * residuals[:, :SUN_CODE_SIZE].abs().mean(1) + residuals.norm(dim=1) / 12
    return {
        "z": _average(latent_loss, frames, Label.LATENT),
        "sky": 0.7 * _average(_average_over_hemisphere((sky - true_sky).abs()).flatten(), frames, Label.LATENT),
        "probe": 0.7 * _average(_average_over_hemisphere(probe_errors.abs()).flatten(), frames, Label.LIGHT),
    }


def _compute_light_losses(outputs: Tensors, frames: Frames) -> Tensors:
    residuals = outputs["light"] - frames.log_light
    colour_errors = (residuals - residuals.mean(1, True)).abs().mean(1)
    return {
        "share": 0.5 * _average(_compute_divergence(outputs["share"], frames.share), frames, Label.SHARE),
        "light": _average(1.6 * residuals[:, 1].abs() + 6 * colour_errors, frames, Label.LIGHT),
        "kind": 0.5 * _average(F.cross_entropy(outputs["kind"], frames.kind, reduction="none"), frames, Label.KIND),
    }


def _compute_patch_elevations(frames: Frames) -> Tensor:
    """Return the (N, patches) elevations of the rays through the patches' centres."""
    counts = [size // PATCH_SIZE for size in frames.radiance.shape[2:]]
    y, x = ((torch.arange(count, device=DEVICE) + 0.5) / count * 2 - 1 for count in counts)
    axes = get_camera_axes(frames.log_aspect, frames.camera, torch.zeros_like(frames.log_aspect))
    right, up, forward = (axis[:, None, None] for axis in axes)
    rays = F.normalize(forward + right * x[:, None] - up * y[:, None, None], dim=-1)
    return rays[..., 2].clamp(-1, 1).asin().flatten(1)


def _compute_camera_losses(outputs: Tensors, frames: Frames, patch_indices: Tensor | slice) -> Tensors:
    errors = (outputs["camera"] - frames.camera).abs()
    expected_error = outputs["view_error"][:, 0] + 0.01
    patch_errors = (
        (outputs["patch_elevation"][..., 0] - _compute_patch_elevations(frames)[:, patch_indices]).abs().mean(1)
    )
    angle_loss = (errors[:, :3] * get_constant(3, 9, 14)).sum(1) + 3 * patch_errors
    error_likelihood = 0.05 * (errors[:, 0].detach() / expected_error + expected_error.log())
    return {
        "camera": _average(angle_loss, frames, Label.CAMERA),
        "view": _average(3 * errors[:, 0] + error_likelihood, frames, Label.VIEW),
        "view_error": _average(error_likelihood, frames, Label.CAMERA),
        "eye_height": 0.6 * _average(errors[:, 3], frames, Label.EYE_HEIGHT),
    }


def _compute_gradient_loss(residuals: Tensor, weights: Tensor) -> Tensor:
    terms = []
    for stride in _GRADIENT_STRIDES:
        for axis in (1, 2):
            length = residuals.shape[axis] - stride
            differences = residuals.narrow(axis, stride, length) - residuals.narrow(axis, 0, length)
            pair_weights = torch.maximum(weights.narrow(axis, stride, length), weights.narrow(axis, 0, length))
            terms.append((differences.abs() * pair_weights).mean((1, 2)))
    return torch.stack(terms).sum(0)


def _standardize(maps: Tensor) -> Tensor:
    centred = maps - maps.mean((1, 2, 3), True)
    return centred / (centred.abs().mean((1, 2, 3), True) + 1e-3)


def _compute_dense_losses(dense: Tensor, frames: Frames) -> Tensors:
    log_depth, normal, mask_logits, log_albedo, log_expected_error = dense.split([1, 3, 3, 1, 1], 1)
    true_surfaces = torch.cat([frames.log_depth.float(), decode_surfaces(frames.surfaces)], 1)
    true_depth = true_surfaces[:, DenseChannel.LOG_DEPTH]
    solid = 1 - true_surfaces[:, DenseChannel.SKY]
    # Objects are inserted near the camera, so near depth matters most.
    depth_weights = solid * (1 - 0.15 * true_depth.clamp(0, 5)) + 0.03
    residuals = log_depth[:, 0] - true_depth
    scale_error = (residuals * depth_weights).sum((1, 2), True) / depth_weights.sum((1, 2), True)
    shape_errors = (residuals - scale_error).abs()
    depth_errors = (0.8 * residuals.abs() + 1.5 * shape_errors) * depth_weights
    error_likelihood = (shape_errors.detach() + 0.01) * (-log_expected_error[:, 0]).exp() + log_expected_error[:, 0]
    normal_errors = (normal - true_surfaces[:, NORMAL_CHANNELS]).abs().sum(1)
    mask_errors = F.binary_cross_entropy_with_logits(mask_logits, true_surfaces[:, MASK_CHANNELS], reduction="none")
    albedo_errors = (log_albedo[:, 0] - true_surfaces[:, DenseChannel.LOG_ALBEDO]).abs()
    losses = {
        "depth": depth_errors.mean((1, 2)) + 0.7 * _compute_gradient_loss(residuals, depth_weights),
        "depth_error": 0.1 * error_likelihood.mean((1, 2)),
        "normal": 1.2 * (normal_errors * solid).mean((1, 2)),
        "masks": (mask_errors.mean((2, 3)) * get_constant(2, 3, 1.5)).sum(1),
        "albedo": 0.8 * (albedo_errors * solid).mean((1, 2)),
    }
    disparity = (-F.avg_pool2d(log_depth, 2).clamp(min=-4)).exp()
    disparity_errors = (_standardize(disparity) - _standardize(frames.disparity.float())).abs().mean((1, 2, 3))
    averages = {name: _average(loss, frames, Label.DENSE) for name, loss in losses.items()}
    return averages | {"disparity": _average(disparity_errors, frames, Label.DISPARITY)}


def compute_losses(
    outputs: Tensors, frames: Frames, sky_decoder: SkyDecoder, patch_indices: Tensor | slice = slice(None)
) -> Tensors:
    """Return the named scalar losses, whose sum is the objective. `frames.log_light` includes the camera's gain."""
    return (
        _compute_sun_losses(outputs, frames)
        | _compute_light_losses(outputs, frames)
        | _compute_sky_losses(outputs, frames, sky_decoder)
        | _compute_camera_losses(outputs, frames, patch_indices)
        | (_compute_dense_losses(outputs["dense"], frames) if "dense" in outputs else {})
    )
