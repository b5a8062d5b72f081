"""The forward and backward pass of one batch, with its augmentation."""

import torch
from torch import Tensor

from ..core.device import DEVICE, enable_mixed_precision
from ..core.tensors import encode_srgb, sample_mask, sample_normal
from ..datasets.frames import Frames, Label, decode_features
from ..datasets.image_pipeline import develop_randomly
from ..networks.estimator import Estimator, create_prior
from ..networks.skynet import SkyDecoder
from .losses import compute_losses

_MIN_CAMERA_PRIOR_WEIGHT = 0.55
"""A camera that the teacher guessed is never given as known."""
_SAMPLED_PATCH_COUNT = 64
_DENSE_BATCH_FRACTION = 0.19
_SPARSE_LOSS_WEIGHT = 0.85
_FEATURE_NOISE = 0.45
"""In standard deviations of each channel."""


def _sample_prior(frames: Frames) -> Tensor:
    count = len(frames)
    has_lens = sample_mask(0.3, count) & (frames.weights[:, Label.CAMERA] > _MIN_CAMERA_PRIOR_WEIGHT)
    noisy_camera = frames.camera + sample_normal(0.005, count, 4)
    return create_prior(frames.log_aspect, noisy_camera, has_lens, has_lens & sample_mask(0.4, count))


def _backpropagate(losses: dict[str, Tensor]) -> dict[str, Tensor]:
    torch.stack(list(losses.values())).sum().backward()
    return {name: loss.detach() for name, loss in losses.items()}


def run_step(network: Estimator, frames: Frames, sky_decoder: SkyDecoder) -> dict[str, Tensor]:
    """Develop a batch, accumulate its gradients and return its losses."""
    image, log_gain = develop_randomly(frames.radiance, frames.is_raw)
    frames.log_light = frames.log_light + log_gain
    with enable_mixed_precision():
        outputs = network(image, _sample_prior(frames))
    return _backpropagate(compute_losses(outputs, frames, sky_decoder))


def _augment_features(codes: Tensor, feature_scale: Tensor) -> Tensor:
    """Decode features, and add noise that a frame's tokens share, and more to its class token.

    For what the heads pool, this acts as ridge regularization: a few thousand frames are otherwise memorized.
    """
    features = decode_features(codes)
    noise = sample_normal(_FEATURE_NOISE, 2, len(features), 1, features.shape[2]) / feature_scale
    features[:, :1] += noise[0]
    return features.add_(noise[1])


def run_cached_step(network: Estimator, frames: Frames, sky_decoder: SkyDecoder) -> dict[str, Tensor]:
    """Do as `run_step` for frames with cached features, at a cost that suits a CPU.

    The first few frames, which are renders, and one with a relative depth train the whole network. The others train the
    heads on a third of their patches.
    """
    priority = torch.zeros(len(frames), device=DEVICE)
    priority[frames.weights[:, Label.DISPARITY].argmax()] = 1
    frames = frames[priority.argsort(descending=True, stable=True)]
    log_gain = sample_normal(0.15, len(frames), 1) + sample_normal(0.025, len(frames), 3)
    image = encode_srgb(frames.radiance * log_gain.exp()[..., None, None])
    frames.log_light = frames.log_light + log_gain
    prior = _sample_prior(frames)
    feature_scale = network.heads.feature_scale
    dense = slice(max(round(len(frames) * _DENSE_BATCH_FRACTION), 1))
    outputs = network(image[dense], prior[dense], _augment_features(frames.features[dense], feature_scale))
    dense_losses = compute_losses(outputs, frames[dense], sky_decoder)
    sparse = slice(dense.stop, None)
    patch_indices = torch.randperm(frames.features.shape[1] - 1, device=DEVICE)[:_SAMPLED_PATCH_COUNT]
    token_indices = torch.cat([patch_indices.new_zeros(1), patch_indices + 1])
    features = _augment_features(frames.features[sparse][:, token_indices], feature_scale)
    outputs = network.heads(features, image[sparse], prior[sparse], patch_indices)
    sparse_losses = compute_losses(outputs, frames[sparse], sky_decoder, patch_indices)
    for name, loss in sparse_losses.items():
        dense_losses[name] = torch.lerp(dense_losses[name], loss, _SPARSE_LOSS_WEIGHT)
    return _backpropagate(dense_losses)
