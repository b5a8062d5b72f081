"""Frames cropped from real panoramas and photos, with the labels that their sources have."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from ...model_runtime.inference.tensor_layout import PATCH_SIZE, PatchGrid
from ..core.device import DEVICE
from ..core.tensors import get_constant, sample_normal, sample_uniform
from .archive import Source, SourceLabels
from .camera_sampling import get_camera_axes, sample_cameras
from .frames import Frames, Label, create_elevation_likelihood, create_share_label, create_sun_label

_MIN_HDR_VIEW_CODE = -0.65
_MIN_LDR_VIEW_CODE = -1.1
_MIN_PITCH = -0.5
_TYPICAL_VIEW_CODE = -0.45
_LDR_CAMERA_WEIGHT = 0.6
"""LDR panoramas are often slightly tilted."""
_ELEVATION_WEIGHT = 0.4
_EXIF_VIEW_WEIGHT = 0.7
"""Some photos were cropped after the camera wrote their focal length."""
_REAL_KIND_WEIGHT = 0.2
"""Nearly every real frame is outdoors, so a full weight would teach that only renders can be rooms or nights."""


def _get_supersampled_coordinates(grid: PatchGrid) -> tuple[Tensor, Tensor]:
    """Return x and y in [-1, 1] at twice the frame's size, broadcastable to (N, 2H, 2W, 1)."""
    y, x = ((torch.arange(2 * count * PATCH_SIZE, device=DEVICE) + 0.5) / (count * PATCH_SIZE) - 1 for count in grid)
    return x[None, None, :, None], y[None, :, None, None]


def _sample_image(image: Tensor, coordinates: Tensor) -> Tensor:
    """Return the (N, 3, H, W) crops of one image at (N, 2H, 2W, 2) coordinates."""
    samples = F.grid_sample(image[None], coordinates.flatten(0, 1)[None], padding_mode="border", align_corners=False)
    return F.avg_pool2d(samples[0].unflatten(1, (len(coordinates), -1)).transpose(0, 1), 2)


def _label_crops(frames: Frames, source: Source, heading: Tensor) -> Frames:
    labels: SourceLabels = source.labels
    frames.is_raw[:] = labels.is_hdr
    frames.source_index[:] = source.index
    frames.heading = heading
    frames.share = create_share_label(torch.full_like(heading, labels.share), labels.share_width)
    frames.weights[:, Label.SHARE] = labels.share_weight
    frames.kind[:] = labels.scene_kind
    frames.weights[:, Label.KIND] = 1 if labels.scene_kind else _REAL_KIND_WEIGHT
    if labels.sun_elevation is not None:
        elevation = torch.full_like(heading, labels.sun_elevation)
        if labels.sun_azimuth is None:
            frames.elevation_likelihood = create_elevation_likelihood(elevation)
            frames.weights[:, Label.ELEVATION] = _ELEVATION_WEIGHT
        else:
            frames.sun = create_sun_label(labels.sun_azimuth - heading, elevation, labels.sun_width)
            frames.weights[:, Label.SUN] = labels.sun_weight
    if labels.light is not None:
        frames.log_light[:] = torch.tensor(labels.light, device=DEVICE).log()
        frames.light_probe[:] = torch.tensor(labels.light_probe, device=DEVICE).view_as(frames.light_probe[0])
        frames.weights[:, Label.LIGHT] = labels.share_weight
    if labels.latents is not None:
        frames.latents[:] = torch.tensor(labels.latents, device=DEVICE)
        frames.weights[:, Label.LATENT] = 1
    return frames


def crop_panorama(source: Source, count: int, grid: PatchGrid) -> Frames:
    """Return views with random cameras, whose lenses are no longer than the panorama's resolution supports."""
    labels = source.labels
    log_aspect, camera = sample_cameras(count, grid, _MIN_HDR_VIEW_CODE if labels.is_hdr else _MIN_LDR_VIEW_CODE)
    half_vertical_view = (camera[:, 0].exp() / (1 + log_aspect.exp() ** 2).sqrt()).atan()
    lowest_pitch = (labels.min_elevation + half_vertical_view).clamp(min=_MIN_PITCH)
    camera[:, 1] = torch.where(camera[:, 1] < lowest_pitch, lowest_pitch + sample_uniform(0, 0.15, count), camera[:, 1])
    heading = sample_uniform(-math.pi, math.pi, count)
    right, up, forward = (axis[:, None, None] for axis in get_camera_axes(log_aspect, camera, heading))
    x, y = _get_supersampled_coordinates(grid)
    rays = F.normalize(forward + right * x - up * y, dim=-1)
    coordinates = torch.stack([torch.atan2(rays[..., 0], rays[..., 1]), -2 * rays[..., 2].clamp(-1, 1).asin()], -1)
    frames = Frames.create_unlabelled(_sample_image(source.decode_radiance(), coordinates / math.pi), log_aspect)
    frames.camera = camera
    frames.weights[:, Label.CAMERA] = 1 if labels.is_hdr else _LDR_CAMERA_WEIGHT
    return _label_crops(frames, source, heading)


def crop_photo(source: Source, count: int, grid: PatchGrid) -> Frames:
    """Return the whole photo, then `count - 1` random crops, each slightly rotated and off centre."""
    aspect = source.pixels.shape[2] / source.pixels.shape[1]
    extent = sample_uniform(0.65, 1, count, 1) * sample_uniform(0.85, 1, count, 2)
    extent[0] = 1
    margin = 1 - extent
    centre = 0.7 * margin * sample_uniform(-1, 1, count, 2)
    shear = sample_normal(0.1, count, 1).clamp(-0.2, 0.2) * margin.amin(1, True)
    x, y = torch.broadcast_tensors(*_get_supersampled_coordinates(grid))
    offsets = torch.cat([x, y], -1) * extent[:, None, None]
    rotated = torch.stack([-offsets[..., 1] / aspect, offsets[..., 0] * aspect], -1)
    coordinates = centre[:, None, None] + offsets + shear[:, None, None] * rotated
    log_aspect = (aspect * extent[:, 0] / extent[:, 1]).log()
    frames = Frames.create_unlabelled(_sample_image(source.decode_radiance(), coordinates), log_aspect)
    view_code = _TYPICAL_VIEW_CODE if source.labels.view_code is None else source.labels.view_code
    if source.labels.view_code is not None:
        diagonal_fraction = (extent * get_constant(aspect, 1)).norm(dim=1) / math.hypot(aspect, 1)
        frames.camera[:, 0] = view_code + diagonal_fraction.log()
        frames.weights[:, Label.VIEW] = _EXIF_VIEW_WEIGHT
    heading = (centre[:, 0] * math.exp(view_code) / math.hypot(1, 1 / aspect)).atan()
    return _label_crops(frames, source, heading)
