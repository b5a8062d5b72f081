"""Normalization and vertical warping of skies. A hemisphere is (rows, 4 * rows, 3), centred on its sun's azimuth."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ...model_runtime.geometry import equirectangular
from ...model_runtime.imaging.colour import LUMA
from ...model_runtime.lighting.environment import Lighting

_MAX_SKYLINE_ELEVATION = np.radians(11)
_MAX_DARK_FRACTION = 0.002
_MAX_LOG_GRADIENT = 0.03
_MAX_ROW_OCCLUSION = 0.02


def normalize_lighting(lighting: Lighting) -> Lighting:
    """Scale `lighting` so that its mean luminance above the horizon, without the sun, is 1."""
    sky_flux = equirectangular.integrate_radiance(equirectangular.get_upper_hemisphere(lighting.sky))
    return lighting.apply_gain(2 * np.pi / (sky_flux @ LUMA))


def resize_sky(lighting: Lighting, row_count: int) -> Lighting:
    return replace(lighting, sky=equirectangular.resize_map(lighting.sky, row_count))


def _remap_rows(hemisphere: np.ndarray, target_rows: list[float], source_rows: list[float]) -> np.ndarray:
    """Resample by the piecewise linear map that takes `source_rows` to `target_rows`, in pixel-edge coordinates."""
    row_count = len(hemisphere)
    positions = np.clip(np.interp(np.arange(row_count) + 0.5, target_rows, source_rows) - 0.5, 0, row_count - 1.001)
    upper_rows = positions.astype(int)
    fractions = (positions % 1).astype(np.float32)[:, None, None]
    return hemisphere[upper_rows] * (1 - fractions) + hemisphere[upper_rows + 1] * fractions


def warp_sun_elevation(lighting: Lighting, elevation: float) -> Lighting:
    """Stretch a hemisphere vertically, so that the sun and its glow move to `elevation` radians."""
    row_count = len(lighting.sky)
    source_row = row_count * (1 - lighting.sun.elevation / (np.pi / 2))
    target_row = row_count * (1 - elevation / (np.pi / 2))
    sky = _remap_rows(lighting.sky, [0, target_row, row_count], [0, source_row, row_count])
    return Lighting(sky, replace(lighting.sun, elevation=elevation))


def is_unoccluded(hemisphere: np.ndarray) -> bool:
    """Return whether only sky is visible above 11°. Trees and buildings are far darker in blue than any sky."""
    blue = hemisphere[equirectangular.get_row_elevations(*hemisphere.shape[:2]) > _MAX_SKYLINE_ELEVATION, :, 2]
    dark_fraction = (blue < 0.25 * np.median(blue)).mean()
    log_gradient = np.abs(np.diff(np.log(blue + 1e-3))).mean()
    return bool(dark_fraction < _MAX_DARK_FRACTION and log_gradient < _MAX_LOG_GRADIENT)


def remove_skyline(lighting: Lighting) -> Lighting:
    """Return the hemisphere of an unoccluded sky, stretched down over the objects on its horizon."""
    sky = equirectangular.get_upper_hemisphere(lighting.sky)
    row_count = len(sky)
    min_elevation = np.radians(1) if lighting.sun.elevation < _MAX_SKYLINE_ELEVATION else _MAX_SKYLINE_ELEVATION / 2
    blue = ndimage.minimum_filter1d(sky[..., 2], 9, 1, mode="wrap")
    is_low = equirectangular.get_row_elevations(*sky.shape[:2]) < _MAX_SKYLINE_ELEVATION
    is_occluded = is_low & ((blue < 0.4 * np.median(blue, 0)).mean(1) > _MAX_ROW_OCCLUSION)
    last_row = min(int(np.append(is_occluded, True).argmax()), row_count * (1 - min_elevation / (np.pi / 2)))
    fixed_row = row_count * 0.7
    stretched = _remap_rows(sky, [0, fixed_row, row_count], [0, min(fixed_row, last_row - 1), last_row])
    return replace(lighting, sky=stretched)
