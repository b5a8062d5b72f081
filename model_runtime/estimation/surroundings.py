"""Parameters of the procedural skyline and clouds that reflections show outside the plate's frame."""

from dataclasses import dataclass

import numpy as np

from ..geometry.camera import Viewpoint, get_pixel_centres
from ..geometry.equirectangular import direction_to_angles
from .lighting_estimate import Estimate

_SKYLINE_HEIGHT_RANGE = (0.03, 0.3)  # Radians.
_PRIOR_SKYLINE_REFLECTANCE = 0.06
_MIN_CLOUD_COVER = 0.05


@dataclass(frozen=True)
class Surroundings:
    """Statistics of the scene above the horizon.

    Attributes:
        skyline_height: Median elevation of the skyline, in radians.
        skyline_reflectance: (3,) mean RGB radiance of the skyline, relative to white ground.
        cloud_cover: Fraction of the sky, in [0, 1].
    """

    skyline_height: float
    skyline_reflectance: np.ndarray
    cloud_cover: float


def estimate_surroundings(
    estimate: Estimate, viewpoint: Viewpoint, reflectances: np.ndarray, sky_mask: np.ndarray
) -> Surroundings:
    """Measure the skyline in a plate, and infer cloud cover from the sky's red-to-blue ratio.

    Args:
        estimate: The plate's lighting.
        viewpoint: The plate's camera.
        reflectances: (rows, columns, 3) plate pixels divided by the radiance of white ground.
        sky_mask: (rows, columns) sky probability.
    """
    elevations = direction_to_angles(viewpoint.get_rays(get_pixel_centres(*sky_mask.shape)))[1]
    skyline_weights = (1 - sky_mask) * (elevations > 0)
    skyline_height = float(np.clip(np.median((skyline_weights * elevations).max(0)), *_SKYLINE_HEIGHT_RANGE))
    weighted_sum = skyline_weights.ravel() @ reflectances.reshape(-1, 3)
    skyline_reflectance = (weighted_sum + _PRIOR_SKYLINE_REFLECTANCE) / (skyline_weights.sum() + 1)
    red, _, blue = estimate.get_hemisphere().sky.mean((0, 1))
    return Surroundings(skyline_height, skyline_reflectance, float(np.clip(2 * red / blue - 0.8, _MIN_CLOUD_COVER, 1)))
