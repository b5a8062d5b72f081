"""Labels for real frames from a teacher network."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from ...model_runtime.inference.tensor_layout import MASK_CHANNELS, DenseChannel
from ...model_runtime.lighting.distribution_bins import AZIMUTH_BINS, ELEVATION_BINS
from ..core.device import DEVICE, enable_mixed_precision
from ..core.tensors import get_constant
from ..datasets.frames import Frames, Label, decode_features, decode_surfaces, encode_surfaces
from ..datasets.image_pipeline import develop_neutrally
from ..networks.estimator import Estimator, create_prior
from ..networks.skynet import SkyDecoder
from .losses import compose_light_probe
from .pools import FramePools, iterate_batches

_PANORAMA_INDEPENDENT_VIEW_COUNT = 4
"""The crops of a panorama count as this many independent views of its sun; those of a photo count as one."""
_TRUSTED_SUN_WEIGHT = 0.55
_PSEUDO_LABEL_WEIGHTS = {
    Label.SUN: 0.8,
    Label.SHARE: 0.6,
    Label.LIGHT: 0.6,
    Label.LATENT: 0.4,
    Label.CAMERA: 0.5,
    Label.EYE_HEIGHT: 0.6,
    Label.DENSE: 1.0,
}


@torch.no_grad()
@torch.compiler.set_stance("force_eager")
def predict_labels(network: Estimator, sky_decoder: SkyDecoder, frames: Frames, use_camera: bool) -> Frames:
    """Return `frames` with the network's outputs as labels. `use_camera` tells it each camera that is known."""
    image, log_gain = develop_neutrally(frames.radiance, frames.is_raw)
    has_camera = (frames.weights[:, Label.CAMERA] > 0) & use_camera
    prior = create_prior(frames.log_aspect, frames.camera, has_camera, has_camera)
    with enable_mixed_precision():
        outputs = network(image, prior, decode_features(frames.features) if frames.has_features else None)
    dense = outputs["dense"]
    dense[:, MASK_CHANNELS] = dense[:, MASK_CHANNELS].sigmoid()
    return replace(
        frames,
        sun=outputs["sun"].softmax(1),
        share=outputs["share"].softmax(1),
        log_light=outputs["light"] - log_gain,
        camera=outputs["camera"],
        latents=outputs["z"][:, None].expand(-1, 2, -1),
        light_probe=compose_light_probe(sky_decoder(outputs["z"])["sky"], outputs["skyline"]),
        kind=outputs["kind"].argmax(1),
        log_depth=dense[:, : DenseChannel.NORMAL_X].half(),
        surfaces=encode_surfaces(dense[:, DenseChannel.NORMAL_X : DenseChannel.LOG_DEPTH_ERROR]),
    )


def _predict_symmetrically(teacher: Estimator, sky_decoder: SkyDecoder, frames: Frames) -> Frames:
    """Return the mean of the predictions for the frames and for their mirror images, which cached features lack."""
    direct = predict_labels(teacher, sky_decoder, frames, True)
    if frames.has_features:
        return direct
    mirrored = predict_labels(teacher, sky_decoder, frames.mirror(), True).mirror()
    return replace(
        direct,
        sun=(direct.sun + mirrored.sun) / 2,
        share=(direct.share + mirrored.share) / 2,
        log_light=(direct.log_light + mirrored.log_light) / 2,
        camera=(direct.camera + mirrored.camera) / 2,
        latents=torch.stack([direct.latents[:, 0], mirrored.latents[:, 0]], 1),
        light_probe=(direct.light_probe + mirrored.light_probe) / 2,
        log_depth=(direct.log_depth + mirrored.log_depth) / 2,
        surfaces=encode_surfaces((decode_surfaces(direct.surfaces) + decode_surfaces(mirrored.surfaces)) / 2),
    )


def rotate_sun(probabilities: Tensor, heading: Tensor) -> Tensor:
    """Return (N, bins) probabilities as seen by cameras turned (N,) `heading` radians to the right."""
    grid = probabilities.unflatten(1, (len(ELEVATION_BINS), -1))
    position = heading[:, None] * len(AZIMUTH_BINS) / (2 * math.pi)
    left = position.floor().long() + torch.arange(len(AZIMUTH_BINS), device=DEVICE)
    neighbours = [grid.gather(2, (index % len(AZIMUTH_BINS))[:, None].expand_as(grid)) for index in (left, left + 1)]
    return torch.lerp(neighbours[0], neighbours[1], (position - position.floor())[:, None]).flatten(1)


def _fill_missing_labels(frames: Frames, predicted: Frames) -> None:
    """Write the predictions into the labels that `frames` lacks, except the sun's."""
    is_hdr = frames.has_measured_light
    has_share = frames.weights[:, Label.SHARE, None] > 0
    share = F.normalize(predicted.share * torch.where(has_share, frames.share + 1e-3, 1), 1, 1)
    frames.share[~is_hdr] = share[~is_hdr]
    frames.log_light[~is_hdr] = predicted.log_light[~is_hdr]
    frames.light_probe[~is_hdr] = predicted.light_probe[~is_hdr]
    lacks_latent = frames.weights[:, Label.LATENT] == 0
    frames.latents[lacks_latent] = predicted.latents[lacks_latent]
    lacks_camera = frames.weights[:, Label.CAMERA] == 0
    lacks_view = lacks_camera & (frames.weights[:, Label.VIEW] == 0)
    frames.camera[lacks_view, 0] = predicted.camera[lacks_view, 0]
    frames.camera[lacks_camera, 1:] = predicted.camera[lacks_camera, 1:]
    frames.camera[:, 3] = predicted.camera[:, 3]
    frames.log_depth[:] = predicted.log_depth
    frames.surfaces[:] = predicted.surfaces


@torch.no_grad()
def add_teacher_labels(pools: FramePools, teacher: Estimator, sky_decoder: SkyDecoder, batch_size: int) -> None:
    """Complete every frame's labels. The crops of one source vote on its sun, which its own label then narrows."""
    source_count = max(int(frames.source_index.max()) for frames in pools.values()) + 1
    votes = torch.zeros(source_count, len(ELEVATION_BINS) * len(AZIMUTH_BINS), device=DEVICE)
    vote_counts = torch.zeros(source_count, device=DEVICE)
    for frames in pools.values():
        for batch in iterate_batches(frames, batch_size):
            predicted = _predict_symmetrically(teacher, sky_decoder, batch)
            votes.index_add_(0, batch.source_index, (rotate_sun(predicted.sun, -batch.heading) + 3e-6).log())
            is_panorama = batch.weights[:, Label.CAMERA] > 0
            vote_weights = torch.where(is_panorama, 1 / _PANORAMA_INDEPENDENT_VIEW_COUNT, 1.0)
            vote_counts.index_add_(0, batch.source_index, vote_weights)
            _fill_missing_labels(batch, predicted)
    consensus = (votes / vote_counts.clamp(min=1e-3)[:, None]).softmax(1)
    minimum_weights = get_constant(*(_PSEUDO_LABEL_WEIGHTS.get(label, 0.0) for label in Label))
    for frames in pools.values():
        sun_weight = frames.weights[:, Label.SUN, None]
        voted = rotate_sun(consensus[frames.source_index], frames.heading)
        voted *= frames.elevation_likelihood.repeat_interleave(len(AZIMUTH_BINS), 1)
        # An HDR panorama with a low weight has a weak sun, whose measured direction says little.
        has_rough_label = (sun_weight > 0) & ~frames.has_measured_light[:, None]
        voted *= torch.where(has_rough_label, frames.sun + 2e-4, 1)
        frames.sun = torch.where(sun_weight > _TRUSTED_SUN_WEIGHT, frames.sun, F.normalize(voted, 1, 1))
        is_measured = frames.has_measured_light[:, None] & (frames.weights > 0)
        frames.weights = torch.where(is_measured, frames.weights, frames.weights.maximum(minimum_weights))
        frames.weights[:, Label.ELEVATION] = 0
        # A teacher on cached features is the student itself, so its dense maps would teach nothing.
        frames.weights[:, Label.DENSE if frames.has_features else Label.DISPARITY] = 0
