"""Small sRGB preview images of an estimate, with values in [0, 1]."""

from functools import lru_cache

import numpy as np

from ..geometry.camera import get_pixel_centres
from ..geometry.equirectangular import angles_to_direction, get_upper_hemisphere, integrate_radiance, sample_map
from ..imaging.colour import LUMA, linear_to_srgb
from .environment import Lighting
from .sun_distribution import SunDistribution

_COMPASS_BACKGROUND_COLOUR = (0.13, 0.16, 0.22)
_COMPASS_PROBABILITY_COLOUR = (0.85, 0.45, -0.1)
_COMPASS_RADIUS = 1.04
_COMPASS_WIDTH = 2.1
_SUN_MARKER_RADIUS = 0.085


def apply_tone_mapping(linear_pixels: np.ndarray, reference_luminance: float) -> np.ndarray:
    """Encode linear pixels as sRGB, with `reference_luminance` as a light mid-tone and compressed highlights."""
    return linear_to_srgb(1 - np.exp(-0.45 * linear_pixels / max(reference_luminance, 1e-20)))


def render_sky_preview(lighting: Lighting, row_count: int = 64) -> np.ndarray:
    """Return the RGB map of `lighting`, exposed for the mean luminance of its sky."""
    mean_luminance = integrate_radiance(get_upper_hemisphere(lighting.sky)) @ LUMA / (2 * np.pi)
    return apply_tone_mapping(lighting.to_map(row_count), mean_luminance)


@lru_cache(maxsize=2)
def _render_compass_background(probability_bytes: bytes, shape: tuple[int, ...], size: int) -> np.ndarray:
    """Return the RGBA plot of a float64 distribution without its marker. Cached, as no slider changes it."""
    probabilities = np.frombuffer(probability_bytes).reshape(shape)
    x, y = np.moveaxis((get_pixel_centres(size, size) - 0.5) * (_COMPASS_WIDTH, -_COMPASS_WIDTH), -1, 0)
    radius = np.hypot(x, y)
    directions = angles_to_direction(np.arctan2(x, y), np.pi / 2 * (1 - np.minimum(radius, 1)))
    intensity = np.sqrt(sample_map(probabilities / probabilities.max(), directions))
    image = _COMPASS_BACKGROUND_COLOUR + intensity * _COMPASS_PROBABILITY_COLOUR
    is_in_view_wedge = (np.abs(x) < 0.45 * y) & (radius < 1)
    image[is_in_view_wedge] += 0.09
    alpha = np.clip((_COMPASS_RADIUS - radius) * size / 2, 0, 1)
    return np.dstack([image, alpha]).astype(np.float32)


def render_compass_preview(
    distribution: SunDistribution, azimuth: float, elevation: float, size: int = 128
) -> np.ndarray:
    """Return a (size, size, 4) RGBA polar plot of `distribution`, with a marker at a direction in radians.

    The zenith is at the centre, and the camera heading is at the top.
    """
    probabilities = distribution.probabilities.astype(np.float64)
    image = _render_compass_background(probabilities.tobytes(), probabilities.shape, size).copy()
    offsets = ((np.arange(size) + 0.5) / size - 0.5) * _COMPASS_WIDTH
    marker_x, marker_y = (1 - elevation / (np.pi / 2)) * np.array([np.sin(azimuth), np.cos(azimuth)])
    distances = np.sqrt((offsets - marker_x) ** 2 + (offsets[:, None] + marker_y) ** 2)
    image[..., :3] += np.clip((_SUN_MARKER_RADIUS - distances) * size / 2, 0, 1)[..., None]
    return image.clip(0, 1)
