"""Linear Rec.709 and its sRGB encoding."""

import numpy as np

LUMA = np.array([0.2126, 0.7152, 0.0722], np.float32)
"""Luminance weights of linear Rec.709 red, green and blue."""


def srgb_to_linear(encoded: np.ndarray) -> np.ndarray:
    """Decode sRGB values of any shape to float32. Values outside [0, 1] are extrapolated."""
    power_segment = ((np.maximum(encoded, 0.04045) + 0.055) / 1.055) ** 2.4
    return np.where(encoded <= 0.04045, encoded / 12.92, power_segment).astype(np.float32)


def linear_to_extended_srgb(linear: np.ndarray) -> np.ndarray:
    """Encode linear values of any shape as float32 sRGB, without clipping: the inverse of `srgb_to_linear`."""
    power_segment = 1.055 * np.maximum(linear, 0) ** (1 / 2.4) - 0.055
    return np.where(linear <= 0.0031308, linear * 12.92, power_segment).astype(np.float32)


def linear_to_srgb(linear: np.ndarray) -> np.ndarray:
    """Clip linear values of any shape to [0, 1] and encode them as float32 sRGB."""
    return linear_to_extended_srgb(np.clip(linear, 0, 1))


def normalize_luminance(rgb: np.ndarray) -> np.ndarray:
    """Scale linear colours, shaped (..., 3), to luminance 1."""
    return rgb / np.maximum(rgb @ LUMA, 1e-20)[..., None]
