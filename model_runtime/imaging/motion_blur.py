"""The length of a linear motion blur whose direction is known."""

import numpy as np

from .colour import LUMA

MIN_BLUR_LENGTH = 3
"""In pixels. A shorter blur is indistinguishable from the softness of a lens."""
_MIN_DIP = 0.18
_MIN_ANISOTROPY = 0.05
_DIP_ONSET = 0.85
"""Of the deepest dip. Smooth content extends the dip to longer lags, so its onset is the better estimate."""


def _autocorrelate_derivative(luminance: np.ndarray, step: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Return the normalized autocorrelation of the derivative along a (row, column) `step`, at multiples of it."""

    def shift(image: np.ndarray, lag: int) -> np.ndarray:
        return np.roll(image, tuple(np.round(lag * step).astype(int)), (0, 1))

    derivative = shift(luminance, 1) - luminance
    margin = lags[-1] + 1
    interior = np.s_[margin:-margin, margin:-margin]
    products = [(derivative * shift(derivative, lag))[interior].mean() for lag in lags]
    return np.array(products) / max((derivative[interior] ** 2).mean(), 1e-12)


def measure_shutter(pixels: np.ndarray, displacement: np.ndarray) -> float:
    """Return the exposure time in frames, or 0 if the image is sharp.

    The derivative of a box blur is two opposite impulses, so its autocorrelation dips at the blur's length.

    Args:
        pixels: (H, W, 3) linear Rec.709.
        displacement: (2,) rows and columns that the image moves in one frame.
    """
    step_count = float(np.abs(displacement).max())
    lags = np.arange(1, min(round(step_count), min(pixels.shape[:2]) // 4) + 1)
    if len(lags) < MIN_BLUR_LENGTH:
        return 0.0
    step = displacement / step_count
    luminance = (pixels @ LUMA).astype(np.float32)
    # Softness and sharpening are the same across the motion as along it.
    along, across = (_autocorrelate_derivative(luminance, axis, lags) for axis in (step, step[::-1] * (1, -1)))
    index = int(np.argmax(along <= _DIP_ONSET * along.min()))
    is_blurred = along[index] < min(-_MIN_DIP, across[index] - _MIN_ANISOTROPY)
    return min(float(lags[index] / step_count), 1.0) if is_blurred and lags[index] >= MIN_BLUR_LENGTH else 0.0
