"""Depth edges that are sharp, and that follow the plate's colour edges."""

import numpy as np

from ..imaging.resampling import resize_image
from .grid_filters import dilate_grid, resize_grid
from .surface_grid import (
    DEPTH_EDGE_STEP,
    SurfaceGrid,
    compute_plane_log_depth,
    compute_unexplained_steps,
    create_surface_grid,
)

_COLOUR_SCALE = 0.07
"""The distance between encoded colours at which two pixels' affinity has fallen to a quarter."""
_CHROMA_GAIN = 2.0
_RAMP_STEP = 0.05
"""An unexplained change of log depth for each pixel, above which the pixel is part of a blurred edge."""
_MIN_RELIABILITY = 0.03
_GROUND_VOTE_FACTOR = 0.25
"""Of the ground's votes for a standing pixel. The ground mask is sharp, and a majority would erase thin posts."""
_SLIVER_STEP = 0.07


def encode_colours(linear_pixels: np.ndarray) -> np.ndarray:
    """Return (..., 3) roughly perceptual colours. Chroma is amplified, since shading changes it less than luminance."""
    encoded = np.sqrt(np.clip(linear_pixels, 0, 1), dtype=np.float32)
    mixing = _CHROMA_GAIN * np.eye(3, dtype=np.float32) - np.float32((_CHROMA_GAIN - 1) / 3)
    return encoded @ mixing


def _compute_affinity(colour_differences: np.ndarray) -> np.ndarray:
    squared_distance = np.einsum("...k,...k->...", colour_differences, colour_differences)
    return 1 / (1 + squared_distance / np.float32(_COLOUR_SCALE**2)) ** 2


def _measure_edges(grid: SurfaceGrid) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's largest unexplained step to a neighbour, and the steepness of the ramp that it lies on."""
    largest_step = np.zeros_like(grid.log_depth)
    ramp_step = np.zeros_like(grid.log_depth)
    for axis in range(2):
        steps = np.pad(np.moveaxis(compute_unexplained_steps(grid, axis), axis, 0), [(1, 1), (0, 0)])
        sizes = np.abs([steps[:-1], steps[1:]])
        is_monotonic = steps[:-1] * steps[1:] > 0
        largest_step = np.maximum(largest_step, np.moveaxis(sizes.max(0), 0, axis))
        ramp_step = np.maximum(ramp_step, np.moveaxis(np.where(is_monotonic, sizes.min(0), 0), 0, axis))
    return np.where(grid.is_standing, largest_step, 0), np.where(grid.is_standing, ramp_step, 0)


def snap_edges(grid: SurfaceGrid, pixels: np.ndarray, rays: np.ndarray, radius: int) -> SurfaceGrid:
    """Resample `grid`. Near a depth edge, a pixel takes the weighted median of the neighbours that share its colour.

    Args:
        grid: Its edges may be blurred.
        pixels: The (rows, columns, 3) linear plate at any size.
        rays: (rows, columns, 3) those of the result.
        radius: Of the neighbourhood, in pixels of `grid`.
    """
    shape = rays.shape[:2]
    source_shape = grid.log_depth.shape
    attributes = np.dstack([grid.error, grid.is_flat, grid.normal]).astype(np.float32)
    resampled = resize_image(attributes, *shape)
    log_depth = -np.log(resize_grid(np.exp(-grid.log_depth), shape))
    largest_step, ramp_step = _measure_edges(grid)
    rows, columns = np.nonzero(resize_grid(dilate_grid(largest_step > 2 * _RAMP_STEP, 1), shape) > 0.5)

    offsets = np.arange(-radius, radius + 1)
    neighbours = []
    falloffs = []
    for coordinates, size, source_size in zip((rows, columns), shape, source_shape):
        centres = ((coordinates + 0.5) * source_size / size - 0.5)[:, None]
        window = np.round(centres) + offsets
        neighbours.append(window.astype(int).clip(0, source_size - 1))
        falloffs.append(np.exp(-2 * ((window - centres) / radius) ** 2).astype(np.float32))
    window_size = len(offsets) ** 2
    indices = (neighbours[0][:, :, None] * source_shape[1] + neighbours[1][:, None]).reshape(-1, window_size)
    reliability = np.maximum(np.exp(-((ramp_step / _RAMP_STEP) ** 2)), _MIN_RELIABILITY)
    weights = (falloffs[0][:, :, None] * falloffs[1][:, None]).reshape(-1, window_size) * reliability.take(indices)
    is_flat_neighbour = grid.is_flat.take(indices)
    weights[(resampled[rows, columns, 1] < 0.5)[:, None] & is_flat_neighbour] *= _GROUND_VOTE_FACTOR
    source_colours = encode_colours(resize_image(pixels, *source_shape)).reshape(-1, 3)
    colours = encode_colours(resize_image(pixels, *shape)[rows, columns])
    votes = weights * _compute_affinity(source_colours.take(indices, 0) - colours[:, None])

    plane_log_depth = compute_plane_log_depth(rays[rows, columns])[:, None]
    candidates = np.where(is_flat_neighbour, plane_log_depth, grid.log_depth.take(indices))
    order = np.argsort(candidates, 1)
    cumulative_votes = np.take_along_axis(votes, order, 1).cumsum(1)
    median_ranks = (cumulative_votes < cumulative_votes[:, -1:] / 2).sum(1, keepdims=True)
    medians = np.take_along_axis(candidates, np.take_along_axis(order, median_ranks, 1), 1)
    weights = weights * (np.abs(candidates - medians) < DEPTH_EDGE_STEP)
    weights /= weights.sum(1, keepdims=True)
    log_depth[rows, columns] = (weights * candidates).sum(1)
    resampled[rows, columns] = (weights[:, None] @ attributes.reshape(-1, 5).take(indices, 0))[:, 0]
    return create_surface_grid(rays, log_depth, resampled[..., 0], resampled[..., 2:], resampled[..., 1] > 0.5)


def remove_slivers(grid: SurfaceGrid) -> SurfaceGrid:
    """Give each pixel that lies between a nearer and a farther neighbour the surface of the one closer in depth."""
    shape = grid.log_depth.shape
    indices = np.arange(grid.log_depth.size).reshape(shape)
    for axis in (0, 1):
        log_depth = np.moveaxis(grid.log_depth.take(indices), axis, 0)
        before = log_depth[1:-1] - log_depth[:-2]
        after = log_depth[2:] - log_depth[1:-1]
        is_sliver = (before * after > 0) & (np.minimum(np.abs(before), np.abs(after)) > _SLIVER_STEP)
        is_sliver &= np.moveaxis(grid.is_standing.take(indices), axis, 0)[1:-1]
        view = np.moveaxis(indices, axis, 0)
        view[1:-1] = np.where(is_sliver, np.where(np.abs(before) < np.abs(after), view[:-2], view[2:]), view[1:-1])
    log_depth, error, is_flat = (values.take(indices) for values in (grid.log_depth, grid.error, grid.is_flat))
    return create_surface_grid(grid.rays, log_depth, error, grid.normal.reshape(-1, 3).take(indices, 0), is_flat)
