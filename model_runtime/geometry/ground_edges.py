"""The direction of the straight edges on level ground, such as kerbs, road markings and paving."""

import numpy as np

from .camera import Camera, get_pixel_centres

_LOG_OFFSET = 0.02
"""Relative to the mean luminance."""
_TENSOR_RADIUS = 3
_MIN_COHERENCE = 0.8
_MIN_GRADIENT = 0.02
"""In log luminance per pixel."""
_MIN_DEPRESSION_SINE = np.sin(np.radians(5))
"""Nearer the horizon, foreshortening makes all texture look like edges across the view."""
_BIN_COUNT = 180
_PEAK_RADIUS_BINS = 4
_MIN_PEAK_SHARE = 0.25
_MIN_PEAK_PIXEL_FRACTION = 0.004
_EXCLUDED_ANGLE = np.radians(12)
"""From the direction across the view, which foreshortening favours."""
_MAX_AZIMUTH = np.radians(65)
"""A peak beyond it may be the tail of the excluded directions."""


def _filter_binomial(values: np.ndarray, radius: int) -> np.ndarray:
    """Return (rows, columns, ...) `values` after a separable binomial filter, with the border replicated."""
    padded = np.pad(values, [(radius, radius)] * 2 + [(0, 0)] * (values.ndim - 2), "edge")
    for _ in range(2 * radius):
        padded = (padded[1:] + padded[:-1]) / 2
        padded = (padded[:, 1:] + padded[:, :-1]) / 2
    return padded


def _find_edge_pixels(luminance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where the structure tensor has one strong direction, and its angle from the +u axis towards +v."""
    log_luminance = np.log(np.maximum(luminance, 0) + _LOG_OFFSET * abs(luminance.mean()) + 1e-9)
    down, right = np.gradient(_filter_binomial(log_luminance, 2))
    gradient = right + 1j * down
    tensor = _filter_binomial(gradient**2, _TENSOR_RADIUS**2)
    energy = _filter_binomial(np.abs(gradient) ** 2, _TENSOR_RADIUS**2)
    is_edge = np.abs(tensor) > np.maximum(_MIN_COHERENCE * energy, _MIN_GRADIENT**2)
    return is_edge, np.angle(-tensor) / 2


def compute_edge_heading(luminance: np.ndarray, is_ground: np.ndarray, camera: Camera) -> float | None:
    """Return the azimuth, in radians, of the dominant edges that recede along the ground, or None if there are none.

    Args:
        luminance: (rows, columns) linear values.
        is_ground: (rows, columns) booleans.
        camera: Azimuths are relative to its heading.
    """
    row_count, column_count = luminance.shape
    aspect = column_count / row_count
    image_points = get_pixel_centres(row_count, column_count)
    rays = camera.get_rays(image_points, aspect)
    is_edge, angles = _find_edge_pixels(luminance)
    is_edge &= is_ground & (rays[..., 2] < -_MIN_DEPRESSION_SINE * np.linalg.norm(rays, axis=-1))
    tangents = np.stack([np.cos(angles[is_edge]) / column_count, np.sin(angles[is_edge]) / row_count], -1)
    # An edge on the ground is the horizontal direction in the plane through the camera and its image line.
    normals = np.cross(rays[is_edge], camera.get_rays(image_points[is_edge] + tangents, aspect))
    azimuths = np.arctan2(-normals[:, 1], normals[:, 0]) % np.pi
    azimuths = azimuths[np.abs(azimuths - np.pi / 2) > _EXCLUDED_ANGLE]
    counts = np.histogram(azimuths, _BIN_COUNT, (0, np.pi))[0]
    window_counts = np.sum([np.roll(counts, offset) for offset in range(-_PEAK_RADIUS_BINS, _PEAK_RADIUS_BINS + 1)], 0)
    peak_index = np.argmax(window_counts)
    if window_counts[peak_index] < max(_MIN_PEAK_SHARE * len(azimuths), _MIN_PEAK_PIXEL_FRACTION * luminance.size):
        return None
    phases = np.exp(2j * azimuths)
    peak_phase = np.exp(2j * np.pi * (peak_index + 0.5) / _BIN_COUNT)
    is_inlier = np.abs(np.angle(phases / peak_phase)) < 2 * np.pi * (_PEAK_RADIUS_BINS + 0.5) / _BIN_COUNT
    azimuth = float(np.angle(phases[is_inlier].sum()) / 2)
    return azimuth if abs(azimuth) < _MAX_AZIMUTH else None
