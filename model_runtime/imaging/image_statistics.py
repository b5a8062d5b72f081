"""The properties of a plate that a rendered object must match: grain, softness and black level."""

from dataclasses import dataclass

import numpy as np

from .colour import LUMA, linear_to_srgb
from .image_io import DecodedImage
from .resampling import TILE_SIZE

_MAD_TO_STANDARD_DEVIATION = 1.4826
_BLACK_PERCENTILE = 0.03
_MAX_BLACK_LEVEL = 0.012
"""A plate whose darkest value is above this has no black surface, so it gives no black level."""
_CLIPPING_MARGIN = 0.05
_NOISE_PERCENTILE = 5
_EDGE_WINDOW_SIZE = 11
_EDGE_HEIGHT_PERCENTILE = 98
_MIN_EDGE_HEIGHT = 0.1
_EDGE_WIDTH_PERCENTILE = 35
_MAX_SOFTNESS = 3


@dataclass(frozen=True)
class ImageStatistics:
    """Measured image properties.

    Attributes:
        grain: Standard deviation of the noise, in sRGB values from 0 to 1.
        softness: Standard deviation of a Gaussian blur, in pixels.
        black_level: Linear value of the darkest channel.
    """

    grain: float
    softness: float
    black_level: float


def measure_image_statistics(image: DecodedImage) -> ImageStatistics:
    """Measure grain and softness on the full-resolution tiles, and the black level on the whole image."""
    tiles = image.load_tiles()
    luma = (linear_to_srgb(tiles) if image.is_float else tiles) @ LUMA
    # Channels are ranked separately: a dark coloured surface reaches the black level in only some of them.
    black_level = min(float(np.percentile(image.pixels, _BLACK_PERCENTILE)), _MAX_BLACK_LEVEL)
    return ImageStatistics(_measure_grain(luma.reshape(-1, TILE_SIZE, TILE_SIZE)), _measure_softness(luma), black_level)


def _measure_grain(tiles: np.ndarray) -> float:
    """Return the noise level of the smoothest unclipped tiles, given luma shaped (tiles, rows, columns)."""
    high_pass = np.diff(np.diff(tiles, 2, 1), 2, 2) / 6
    is_unclipped = np.abs(tiles.mean((1, 2)) - 0.5) < 0.5 - _CLIPPING_MARGIN
    deviations = np.median(np.abs(high_pass), (1, 2))[is_unclipped]
    if not len(deviations):
        return 0.0
    return float(np.percentile(deviations, _NOISE_PERCENTILE) * _MAD_TO_STANDARD_DEVIATION)


def _measure_softness(luma: np.ndarray) -> float:
    """Return the blur σ of the strongest edges. A step blurred by σ has a peak slope of its height over σ√(2π)."""
    height = np.abs(luma[:, _EDGE_WINDOW_SIZE:] - luma[:, :-_EDGE_WINDOW_SIZE])
    window_slopes = np.lib.stride_tricks.sliding_window_view(np.abs(np.diff(luma)), _EDGE_WINDOW_SIZE, 1)
    slope = window_slopes[..., _EDGE_WINDOW_SIZE // 2]
    min_height = max(np.percentile(height, _EDGE_HEIGHT_PERCENTILE), _MIN_EDGE_HEIGHT)
    is_edge = (slope == window_slopes.max(-1)) & (height > min_height)
    if not is_edge.any():
        return 0.0
    edge_width = np.percentile(height[is_edge] / slope[is_edge], _EDGE_WIDTH_PERCENTILE)
    return float(np.clip(edge_width / np.sqrt(2 * np.pi), 0, _MAX_SOFTNESS))
