"""Morphology, connected components and hole filling on (rows, columns) grids."""

import numpy as np

from ..imaging.resampling import resize_image


def dilate_grid(values: np.ndarray, radius: int) -> np.ndarray:
    """Return the maximum of each square window."""
    for _ in range(2):
        values = np.pad(values, [(radius, radius), (0, 0)], "edge")
        width = 1
        while shift := min(width, 2 * radius + 1 - width):
            values = np.maximum(values[:-shift], values[shift:])
            width += shift
        values = values.T
    return values


def erode_grid(values: np.ndarray, radius: int) -> np.ndarray:
    """Return the minimum of each square window of real `values`."""
    return -dilate_grid(-values, radius)


def open_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    """Return a boolean mask without the parts that a square window does not fit into."""
    return dilate_grid(~dilate_grid(~mask, radius), radius)


def resize_grid(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return float32 values, bilinearly resampled to the first two sizes of `shape`."""
    return resize_image(values.astype(np.float32)[..., None], *shape[:2])[..., 0]


def get_cell_corners(values: np.ndarray) -> np.ndarray:
    """Return the corners of each cell between four pixel centres, shaped (4, rows - 1, columns - 1, ...).

    Their order is top left, bottom left, bottom right, top right: anticlockwise as the camera sees them.
    """
    return np.stack([values[:-1, :-1], values[1:, :-1], values[1:, 1:], values[:-1, 1:]])


def get_corner_offsets(column_count: int) -> np.ndarray:
    """Return the (4,) flat-index offsets of a cell's corners from its first, in the order of `get_cell_corners`."""
    return np.array([0, column_count, column_count + 1, 1])


def get_neighbour_pairs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat indices of the upper or left pixels, and of the lower or right ones, of 4-adjacent pairs."""
    upper = np.flatnonzero(mask[:-1] & mask[1:])
    left = np.flatnonzero(np.pad(mask[:, :-1] & mask[:, 1:], [(0, 0), (0, 1)]))
    return np.concatenate([upper, left]), np.concatenate([upper + mask.shape[1], left + 1])


def label_components(mask: np.ndarray, values: np.ndarray | None = None, max_step: float = np.inf) -> np.ndarray:
    """Return each pixel's 4-connected component, as the flat index of its first pixel.

    Args:
        mask: Each pixel outside it is a component of its own.
        values: Neighbours whose values differ by over `max_step` are not connected.
        max_step: In the units of `values`.
    """
    first, second = get_neighbour_pairs(mask)
    if values is not None:
        is_linked = np.abs(values.take(first) - values.take(second)) <= max_step
        first = first[is_linked]
        second = second[is_linked]
    labels = np.arange(mask.size)
    while len(first):
        labels[np.maximum(first, second)] = np.minimum(first, second)
        while not np.array_equal(roots := labels[labels], labels):
            labels = roots
        is_separate = labels[first] != labels[second]
        first = labels[first[is_separate]]
        second = labels[second[is_separate]]
    return labels.reshape(mask.shape)


def fill_holes(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `values` where `weights` is 1, and their push-pull interpolation where it is 0."""
    if max(values.shape) == 1:
        return np.where(weights > 0, values, 0)
    shape = tuple((size + 1) // 2 for size in values.shape)
    coarse_weights = resize_grid(weights, shape)
    coarse_values = resize_grid(values * weights, shape) / np.maximum(coarse_weights, 1e-12)
    filled = resize_grid(fill_holes(coarse_values, np.minimum(4 * coarse_weights, 1)), values.shape)
    return weights * values + (1 - weights) * filled
