"""Decomposition of a plate into albedo and cast shadow."""

from dataclasses import dataclass

import numpy as np

from ..geometry.camera import Camera, get_pixel_centres
from ..geometry.equirectangular import compute_irradiance
from ..inference.estimator import encode_image
from ..inference.preprocessing import normalize_exposure
from ..inference.segmentation import predict_masks
from .lighting_estimate import Estimate
from .single_image import MAX_ALBEDO

_SHADE_RAMP_WIDTH = 0.3
"""Shade rises from 0 to 1 as the sunlit probability falls this far below 0.5."""
_MIN_SHADOW_CASTING_SUN_SHARE = 0.15
_SURELY_SUNLIT_PROBABILITY = 0.8
_MIN_SUNLIT_GROUND_FRACTION = 0.01
_MAX_SHADED_GROUND_FRACTION = 0.93


@dataclass(frozen=True)
class IntrinsicLayers:
    """Per-pixel layers of a plate, in [0, 1].

    Attributes:
        sky: (rows, columns) sky probability.
        shade: (rows, columns); 1 on ground that is occluded from the sun.
        albedo: (rows, columns, 3) Lambertian albedo, treating every surface as horizontal.
        is_ground: (rows, columns) booleans.
    """

    sky: np.ndarray
    shade: np.ndarray
    albedo: np.ndarray
    is_ground: np.ndarray


def decompose_plate(pixels: np.ndarray, estimate: Estimate, camera: Camera) -> IntrinsicLayers:
    """Decompose (rows, columns, 3) linear pixels under the estimate's unedited lighting."""
    normalized = normalize_exposure(pixels)[0]
    masks = predict_masks(encode_image(normalized, estimate.models), normalized, camera)
    lighting = estimate.lighting()
    rays = camera.get_rays(get_pixel_centres(*pixels.shape[:2]), pixels.shape[1] / pixels.shape[0])
    is_ground = (masks.ground > 0.5) & (rays[..., 2] < 0)
    shade = np.clip((0.5 - masks.sunlit) / _SHADE_RAMP_WIDTH, 0, 1) * is_ground
    # The estimated sun is the one on the plate's ground. If the mask shows no patch of sunlit ground the two outputs
    # disagree, and the shade would cancel the sun that the user sees in the controls.
    sunlit_count = (is_ground & (masks.sunlit > _SURELY_SUNLIT_PROBABILITY)).sum()
    has_sunlit_patch = sunlit_count > _MIN_SUNLIT_GROUND_FRACTION * is_ground.sum()
    is_fully_shaded = shade.sum() > _MAX_SHADED_GROUND_FRACTION * is_ground.sum() and not has_sunlit_patch
    if lighting.sun_share() < _MIN_SHADOW_CASTING_SUN_SHARE or is_fully_shaded:
        shade = np.zeros_like(shade)
    irradiance = compute_irradiance(lighting.sky) + lighting.sun.irradiance() * (1 - shade[..., None])
    albedo = np.minimum(np.pi * pixels / irradiance, MAX_ALBEDO).astype(np.float32)
    return IntrinsicLayers(masks.sky, shade, albedo, is_ground)
