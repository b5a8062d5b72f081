"""Directions and equirectangular (latitude-longitude) maps.

The frame has x right, y forward and z up. Azimuth is 0 along +y and increases towards +x. Angles are in radians.
A map is shaped (rows, columns, channels), with the zenith in its top row and azimuth 0 between its two middle
columns. Its pixels span equal angles on both axes, so a 2:1 map is a full sphere and a 4:1 map is the upper hemisphere.
"""

from functools import lru_cache

import numpy as np

Angle = float | np.ndarray


def angles_to_direction(azimuth: Angle, elevation: Angle) -> np.ndarray:
    """Return (..., 3) unit vectors. `azimuth` and `elevation` are broadcast together."""
    horizontal = np.cos(elevation)
    components = np.broadcast_arrays(horizontal * np.sin(azimuth), horizontal * np.cos(azimuth), np.sin(elevation))
    return np.stack(components, -1)


def direction_to_angles(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the azimuth and elevation of (..., 3) vectors of any length."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.arctan2(x, y), np.arctan2(z, np.hypot(x, y))


def compute_angular_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the angle between (..., 3) vectors of any length, in [0, π]."""
    return np.arctan2(np.linalg.norm(np.cross(first, second), axis=-1), (first * second).sum(-1))


def wrap_azimuth(azimuth: float) -> float:
    """Return the equivalent azimuth in [-π, π)."""
    return float((azimuth + np.pi) % (2 * np.pi) - np.pi)


def get_row_elevations(row_count: int, column_count: int) -> np.ndarray:
    """Return the (rows,) elevations of the pixel centres, from the top row down."""
    return np.pi / 2 - (np.arange(row_count) + 0.5) * (2 * np.pi / column_count)


@lru_cache(maxsize=16)
def get_pixel_directions(row_count: int, column_count: int) -> np.ndarray:
    """Return the (rows, columns, 3) unit vectors through the pixel centres. The array is cached: do not modify it."""
    azimuths = (np.arange(column_count) + 0.5) * (2 * np.pi / column_count) - np.pi
    elevations = get_row_elevations(row_count, column_count)
    return angles_to_direction(azimuths[None], elevations[:, None]).astype(np.float32)


@lru_cache(maxsize=16)
def get_solid_angles(row_count: int, column_count: int) -> np.ndarray:
    """Return the (rows, 1) solid angle of a pixel in each row, in steradians. It is cached: do not modify it."""
    pixel_angle = 2 * np.pi / column_count
    solid_angles = 2 * pixel_angle * np.sin(pixel_angle / 2) * np.cos(get_row_elevations(row_count, column_count))
    return solid_angles[:, None].astype(np.float32)


def get_upper_hemisphere(image: np.ndarray) -> np.ndarray:
    """Return a view of the rows above the horizon."""
    return image[: image.shape[1] // 4]


def integrate_radiance(image: np.ndarray) -> np.ndarray:
    """Return the (channels,) integral of a map over solid angle."""
    return _sum_weighted_rows(image, get_solid_angles(*image.shape[:2])[:, 0])


def compute_irradiance(image: np.ndarray) -> np.ndarray:
    """Return the (channels,) irradiance of a radiance map on a horizontal, upward-facing surface."""
    cosines = np.maximum(np.sin(get_row_elevations(*image.shape[:2])), 0)
    return _sum_weighted_rows(image, get_solid_angles(*image.shape[:2])[:, 0] * cosines)


def _sum_weighted_rows(image: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    """Return the (channels,) float64 sum. A matrix product is several times faster than a sum over the middle axis."""
    return (row_weights.astype(float) @ image.reshape(len(image), -1)).reshape(image.shape[1:]).sum(0)


def _build_overlap_matrix(source_edges: np.ndarray, target_edges: np.ndarray) -> np.ndarray:
    """Return the (target, source) fraction of each target cell that each source cell covers. Edges are ascending."""
    ends = np.minimum(target_edges[1:, None], source_edges[None, 1:])
    starts = np.maximum(target_edges[:-1, None], source_edges[None, :-1])
    return (np.maximum(ends - starts, 0) / np.diff(target_edges)[:, None]).astype(np.float32)


def _apply_separable_filter(image: np.ndarray, row_weights: np.ndarray, column_weights: np.ndarray) -> np.ndarray:
    filtered = (row_weights @ image.reshape(len(image), -1)).reshape(len(row_weights), *image.shape[1:])
    return np.ascontiguousarray(np.moveaxis(np.tensordot(column_weights, filtered, (1, 1)), 0, 1))


def resize_map(image: np.ndarray, row_count: int) -> np.ndarray:
    """Resample a map by solid-angle averaging, which preserves its integral."""
    if row_count == len(image):
        return image
    polar_span = 2 * np.pi * len(image) / image.shape[1]
    column_count = round(row_count * image.shape[1] / len(image))
    row_edges = (-np.cos(np.linspace(0, polar_span, count + 1)) for count in (len(image), row_count))
    column_edges = (np.linspace(0, 1, count + 1) for count in (image.shape[1], column_count))
    return _apply_separable_filter(image, _build_overlap_matrix(*row_edges), _build_overlap_matrix(*column_edges))


@lru_cache(maxsize=16)
def build_interpolation_matrix(source_count: int, target_count: int, periodic: bool) -> np.ndarray:
    """Return the (target, source) matrix for linear interpolation between cell centres. It is cached: do not modify."""
    positions = (np.arange(target_count) + 0.5) * source_count / target_count - 0.5
    if periodic:
        offsets = positions[:, None] - np.arange(source_count)
        offsets = (offsets + source_count / 2) % source_count - source_count / 2
    else:
        offsets = positions.clip(0, source_count - 1)[:, None] - np.arange(source_count)
    return np.maximum(1 - np.abs(offsets), 0).astype(np.float32)


def upsample_map(image: np.ndarray, row_count: int) -> np.ndarray:
    """Interpolate a map bilinearly to `row_count` rows."""
    if row_count == len(image):
        return image
    column_count = row_count * image.shape[1] // len(image)
    row_weights = build_interpolation_matrix(len(image), row_count, periodic=False)
    column_weights = build_interpolation_matrix(image.shape[1], column_count, periodic=True)
    return _apply_separable_filter(image, row_weights, column_weights)


def rotate_map(image: np.ndarray, azimuth: float) -> np.ndarray:
    """Rotate a map about z so that its centre moves to `azimuth`. Preserves its integral."""
    shift, fraction = divmod(float(azimuth) / (2 * np.pi) * image.shape[1], 1)
    return np.roll(image, int(shift), 1) * (1 - fraction) + np.roll(image, int(shift) + 1, 1) * fraction


def sample_bilinear(image: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Return (..., channels) samples at positions in pixels from the top left corner. Rows clamp and columns wrap."""
    row_count, column_count = image.shape[:2]
    row = np.clip(row - 0.5, 0, row_count - 1)
    column = column - 0.5
    top = np.minimum(row.astype(int), row_count - 2)
    left = np.floor(column).astype(int)
    row_fraction = (row - top).astype(np.float32)[..., None]
    column_fraction = (column - left).astype(np.float32)[..., None]
    right = (left + 1) % column_count
    left = left % column_count
    pixels = image.reshape(row_count * column_count, -1)
    upper, lower = (
        pixels.take(offset + left, 0) * (1 - column_fraction) + pixels.take(offset + right, 0) * column_fraction
        for offset in (top * column_count, (top + 1) * column_count)
    )
    return upper * (1 - row_fraction) + lower * row_fraction


def sample_map(image: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return (..., channels) samples of a map along (..., 3) vectors of any length."""
    azimuth, elevation = direction_to_angles(vectors)
    pixels_per_radian = image.shape[1] / (2 * np.pi)
    return sample_bilinear(image, (np.pi / 2 - elevation) * pixels_per_radian, (azimuth + np.pi) * pixels_per_radian)
