"""Edge-preserving upsampling by the fast guided filter (He and Sun, 2015)."""

import numpy as np

from .resampling import resize_image

_LOG_OFFSET = np.float32(0.004)


def apply_box_filter(maps: np.ndarray, radius: int) -> np.ndarray:
    """Return the mean of each square window over the first two axes, with the borders replicated."""
    for _ in range(2):
        padded = np.pad(maps, [(radius, radius)] + [(0, 0)] * (maps.ndim - 1), "edge")
        total = sum(padded[offset : offset + len(maps)] for offset in range(2 * radius + 1))
        maps = np.swapaxes(total / np.float32(2 * radius + 1), 0, 1)
    return maps


def upsample_guided(maps: np.ndarray, guide: np.ndarray, radius: int = 2, regularization: float = 0.01) -> np.ndarray:
    """Return (rows, columns, N) `maps` at the size of the linear RGB `guide`, with its edges.

    In each window, every map is fitted as a linear function of the guide's log colour.
    """
    log_guide = np.log(np.clip(guide, 0, 1) + _LOG_OFFSET)
    reduced = resize_image(log_guide, *maps.shape[:2])
    guide_mean = apply_box_filter(reduced, radius)
    map_mean = apply_box_filter(maps, radius)

    def compute_covariance(values: np.ndarray, mean: np.ndarray) -> np.ndarray:
        product_mean = apply_box_filter(reduced[..., None] * values[..., None, :], radius)
        return product_mean - guide_mean[..., None] * mean[..., None, :]

    guide_covariance = compute_covariance(reduced, guide_mean) + regularization * np.eye(3, dtype=np.float32)
    slopes = np.linalg.solve(guide_covariance, compute_covariance(maps, map_mean))
    offsets = map_mean - (guide_mean[..., None] * slopes).sum(2)
    result = resize_image(apply_box_filter(offsets, 1), *guide.shape[:2])
    for channel in range(3):
        slope = resize_image(apply_box_filter(slopes[:, :, channel], 1), *guide.shape[:2])
        result += slope * log_guide[..., channel, None]
    return result
