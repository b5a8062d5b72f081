"""Matching of any HDRI to an estimate, for use in reflections."""

import numpy as np

from ..errors import ValidationError
from ..geometry.equirectangular import compute_irradiance
from ..imaging.resampling import resize_image
from ..lighting.backdrop import compute_white_ground_radiance
from ..lighting.environment import Lighting
from .lighting_estimate import Estimate

REFLECTION_MAP_WIDTH = 1024
_ASPECT_TOLERANCE = 0.02


def match_reflection_map(panorama: np.ndarray, estimate: Estimate) -> np.ndarray:
    """Return (rows, 2 * rows, 3) linear pixels without their sun, centred on it, and relative to white ground.

    Each channel is scaled so that the map gives level ground the irradiance that the estimate's sky does.
    """
    row_count, column_count = panorama.shape[:2]
    if abs(column_count / row_count - 2) > _ASPECT_TOLERANCE:
        raise ValidationError(f"Image size {column_count}×{row_count} is not 2:1. Use an equirectangular panorama.")
    panorama = resize_image(panorama, REFLECTION_MAP_WIDTH // 2, REFLECTION_MAP_WIDTH)
    if not (compute_irradiance(panorama) > 0).all():
        raise ValidationError("The panorama's sky is black in a colour channel. Use one that shows the sky.")
    sky = Lighting.from_map(panorama).sky
    gain = compute_irradiance(estimate.lighting().sky) / np.maximum(compute_irradiance(sky), 1e-12)
    return sky * (gain / compute_white_ground_radiance(estimate.get_hemisphere())).astype(np.float32)
