"""Segmentation of sky, sunlit surfaces and ground."""

from dataclasses import dataclass

import numpy as np

from ..geometry.camera import Camera
from ..geometry.equirectangular import get_pixel_directions, get_upper_hemisphere, sample_bilinear
from ..imaging.colour import LUMA
from ..imaging.guided_filter import upsample_guided
from .estimator import EncodedImage, encode_image, predict_dense_maps
from .model_registry import ModelRegistry

_VIEW_SIZE = 256
_PANORAMA_VIEWS = (
    *((Camera(1.5, 0.35), index * np.pi / 3) for index in range(6)),
    (Camera(2.0, 1.2), 0.0),
    (Camera(2.0, 1.2), np.pi),
)
"""Cameras and headings that together cover the upper hemisphere."""


@dataclass(frozen=True)
class SegmentationMasks:
    """(rows, columns) probabilities."""

    sky: np.ndarray
    sunlit: np.ndarray
    ground: np.ndarray


def predict_masks(image: EncodedImage, linear_pixels: np.ndarray, camera: Camera | None = None) -> SegmentationMasks:
    """Return masks with the size and edges of `linear_pixels`, which is `image` at any resolution."""
    maps = predict_dense_maps(image, camera)
    masks = upsample_guided(np.dstack([maps.sky, maps.sunlit, maps.ground]), linear_pixels)
    return SegmentationMasks(*np.moveaxis(masks.clip(0, 1), -1, 0))


def predict_panorama_sky_mask(panorama: np.ndarray, models: ModelRegistry) -> np.ndarray:
    """Return the (rows / 2, columns) sky probability over the upper hemisphere of a linear RGB panorama."""
    directions = get_pixel_directions(*get_upper_hemisphere(panorama).shape[:2])
    weighted_sum = np.zeros(directions.shape[:2], np.float32)
    weight_sum = np.zeros_like(weighted_sum)
    for camera, heading in _PANORAMA_VIEWS:
        view = camera.render_view(panorama, _VIEW_SIZE, _VIEW_SIZE, heading)
        view = view * np.float32(0.55 / max(np.percentile(view @ LUMA, 80), 1e-20))
        image_points = camera.project_directions(directions, 1.0, heading)
        weights = np.maximum(0.5 - np.abs(image_points - 0.5).max(-1), 0)
        is_visible = weights > 0
        sky_mask = predict_masks(encode_image(view, models), view, camera).sky
        columns, rows = (image_points[is_visible] * _VIEW_SIZE).clip(0.5, _VIEW_SIZE - 0.5).T
        weighted_sum[is_visible] += weights[is_visible] * sample_bilinear(sky_mask, rows, columns)[:, 0]
        weight_sum += weights
    return weighted_sum / np.maximum(weight_sum, 1e-6)
