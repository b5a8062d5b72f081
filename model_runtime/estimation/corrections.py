"""Corrections to an estimate from picked image points or metadata.

Image points are (u, v) in [0, 1], from the left and from the top. Angles are in radians.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ValidationError
from ..geometry.calibration import compute_reprojection, locate_object_top
from ..geometry.camera import Camera, intersect_ground
from ..geometry.equirectangular import (
    angles_to_direction,
    compute_irradiance,
    direction_to_angles,
    get_pixel_directions,
    get_solid_angles,
    sample_map,
    wrap_azimuth,
)
from ..lighting.environment import SOLAR_WIDTH
from ..lighting.sun_distribution import SunDistribution
from .lighting_estimate import Estimate, SceneKind
from .plate import Plate

_PICKED_SUN_STANDARD_DEVIATION = np.radians(1.5)
_MIN_REPROJECTED_ELEVATION = np.radians(1)
_MAX_SHADE_RATIO = 0.95
_CLIPPING_THRESHOLD = 0.99
_MAX_PICKED_SUN_WIDTH = 3 * SOLAR_WIDTH  # A shadow that is distinct enough to pick has a hard edge.
_SHADE_ITERATION_COUNT = 6
_MIN_ALTERNATIVE_SEPARATION = np.radians(40)


def compute_sun_from_shadow(rays: np.ndarray) -> tuple[float, float]:
    """Return the sun's azimuth and elevation from (3, 3) rays to a vertical object's foot, top and shadow tip."""
    azimuth, elevation = direction_to_angles(locate_object_top(rays[0], rays[1]) - intersect_ground(rays[2]))
    return float(azimuth), float(elevation)


def match_shadow(estimate: Estimate, foot: ArrayLike, top: ArrayLike, tip: ArrayLike, aspect: float) -> Estimate:
    """Return the estimate with the sun that casts the `top` of a vertical object onto `tip`, on horizontal ground."""
    azimuth, elevation = compute_sun_from_shadow(estimate.camera.get_rays(np.array([foot, top, tip], float), aspect))
    standard_deviations = (_PICKED_SUN_STANDARD_DEVIATION, _PICKED_SUN_STANDARD_DEVIATION)
    distribution = SunDistribution.create_uniform().apply_measurement(azimuth, elevation, standard_deviations, 0)
    return replace(estimate, sun_distribution=distribution, kind=SceneKind.OUTDOOR).corrected(azimuth, elevation)


def reproject_sun(azimuth: float, elevation: float, reprojection: np.ndarray) -> tuple[float, float]:
    """Return a sun's azimuth and elevation after a (3, 3) `compute_reprojection`, kept above the horizon."""
    new_azimuth, new_elevation = direction_to_angles(reprojection @ angles_to_direction(azimuth, elevation))
    return float(new_azimuth), float(max(new_elevation, min(elevation, _MIN_REPROJECTED_ELEVATION)))


def _reproject_distribution(distribution: SunDistribution, reprojection: np.ndarray) -> SunDistribution:
    shape = distribution.probabilities.shape
    solid_angles = get_solid_angles(*shape)
    sources = get_pixel_directions(*shape) @ np.linalg.inv(reprojection).T
    densities = sample_map((distribution.probabilities / solid_angles)[..., None], sources)[..., 0]
    # A linear map of the sphere scales solid angles by the inverse cube of the mapped vector's length.
    probabilities = densities * solid_angles / np.linalg.norm(sources, axis=-1) ** 3
    return SunDistribution.from_log_probabilities(np.log(probabilities + 1e-30))


def match_camera(estimate: Estimate, camera: Camera, aspect: float) -> Estimate:
    """Return the estimate with a corrected camera. The sun keeps its image point, on which its rays converge."""
    reprojection = compute_reprojection(estimate.camera, camera, aspect)
    distribution = _reproject_distribution(estimate.sun_distribution, reprojection)
    sun_angles = reproject_sun(estimate.azimuth, estimate.elevation, reprojection)
    return replace(estimate, camera=camera, sun_distribution=distribution).corrected(*sun_angles)


def sample_colour(plate: Plate, point: ArrayLike) -> np.ndarray:
    """Return the (3,) mean RGB of a small window around an image point."""
    row_count, column_count = plate.pixels.shape[:2]
    column, row = (np.clip(point, 0, 0.9999) * (column_count, row_count)).astype(int)
    radius = max(1, column_count // 250)
    window = plate.pixels[max(row - radius, 0) : row + radius + 1, max(column - radius, 0) : column + radius + 1]
    return window.mean((0, 1))


def is_clipped(plate: Plate, colour: np.ndarray) -> bool:
    """Return whether a (3,) sampled colour is at the white level of a display-referred plate."""
    return bool(plate.pixels.max() <= 1 and colour.max() > _CLIPPING_THRESHOLD)


def match_shade(estimate: Estimate, plate: Plate, sunlit: ArrayLike, shaded: ArrayLike) -> Estimate:
    """Return the estimate with the sun-to-sky ratio measured at two points on the same ground material.

    The total irradiance on the ground is preserved.
    """
    sunlit_colour = sample_colour(plate, sunlit)
    shaded_colour = sample_colour(plate, shaded)
    if shaded_colour.mean() > _MAX_SHADE_RATIO * sunlit_colour.mean():
        raise ValidationError("The second point is no darker than the first. Pick sunlit ground, then shaded ground.")
    if is_clipped(plate, sunlit_colour):
        raise ValidationError("The sunlit point is clipped to white. Pick darker ground.")
    irradiance = estimate.lighting().irradiance()
    shade_ratio = np.clip(shaded_colour / np.maximum(sunlit_colour, 1e-6), 0.01, 0.99)
    sun = estimate.get_hemisphere().sun
    energy = irradiance * (1 - shade_ratio) / max(np.sin(estimate.elevation), 0.02)
    sun = replace(sun, energy=energy, width=min(sun.width, _MAX_PICKED_SUN_WIDTH))
    for _ in range(_SHADE_ITERATION_COUNT):
        estimate = estimate.with_sun(sun)
        sky_gain = irradiance * shade_ratio / compute_irradiance(estimate.lighting().sky)
        # The skyline reflects sunlight into the shade, so it is scaled with the sky.
        estimate = replace(estimate, gain=estimate.gain * sky_gain, backdrop=estimate.backdrop.scale_skyline(sky_gain))
    return replace(estimate.with_sun(sun), kind=SceneKind.OUTDOOR)


def other_sun(estimate: Estimate) -> tuple[float, float] | None:
    """Return the azimuth and elevation of a mode of the sun distribution far from the estimated sun, if any."""
    if estimate.kind != SceneKind.OUTDOOR:
        return None
    for azimuth, elevation in estimate.sun_distribution.find_modes():
        if abs(wrap_azimuth(azimuth - estimate.azimuth)) > _MIN_ALTERNATIVE_SEPARATION:
            return azimuth, elevation
    return None


def match_metadata(estimate: Estimate, plate: Plate) -> Estimate:
    """Return the estimate updated with the sun position from the plate's time, location and heading.

    `estimate_lighting` applies this by default.
    """
    if plate.sun is None:
        raise ValidationError("The photo's metadata has no GPS position with a daytime timestamp and time zone.")
    return estimate.with_sun_distribution(plate.sun.apply_to(estimate.sun_distribution))
