"""Curves between a file's signal and linear light, scaled so that diffuse white is 1."""

import numpy as np

PQ_M1 = 2610 / 16384
PQ_M2 = 2523 / 32
PQ_C1 = 3424 / 4096
PQ_C2 = 2413 / 128
PQ_C3 = 2392 / 128
PQ_PEAK = 10_000 / 203
"""ITU-R BT.2408 puts diffuse white at 203 cd/m² in PQ, and at a signal of 75% in HLG."""

HLG_A = 0.17883277
HLG_B = 0.28466892
HLG_C = 0.55991073
HLG_WHITE = 0.26496256

_CINEON_WHITE_CODE = 685 / 1023
_CINEON_CODES_PER_DECADE = 300 / 1023
_CINEON_BLACK = 10 ** ((95 - 685) / 300)


def apply_power(values: np.ndarray, exponent: float) -> np.ndarray:
    """Raise the magnitudes to `exponent`, keeping the signs."""
    return np.copysign(np.abs(values) ** exponent, values)


def pq_to_linear(signal: np.ndarray) -> np.ndarray:
    """Apply the SMPTE ST 2084 EOTF."""
    root = signal.astype(np.float64).clip(0, 1) ** (1 / PQ_M2)
    return (np.maximum(root - PQ_C1, 0) / (PQ_C2 - PQ_C3 * root)) ** (1 / PQ_M1) * PQ_PEAK


def linear_to_pq(linear: np.ndarray) -> np.ndarray:
    power = (linear.astype(np.float64) / PQ_PEAK).clip(0, 1) ** PQ_M1
    return ((PQ_C1 + PQ_C2 * power) / (1 + PQ_C3 * power)) ** PQ_M2


def hlg_to_linear(signal: np.ndarray) -> np.ndarray:
    """Invert the ITU-R BT.2100 HLG OETF. Lighting needs scene light, so no display OOTF is applied."""
    logarithmic_segment = (np.exp((signal - HLG_C) / HLG_A) + HLG_B) / 12
    return np.where(signal <= 0.5, apply_power(signal, 2) / 3, logarithmic_segment) / HLG_WHITE


def linear_to_hlg(linear: np.ndarray) -> np.ndarray:
    scene_light = linear * HLG_WHITE
    logarithmic_segment = HLG_A * np.log(np.maximum(12 * scene_light, 1) - HLG_B) + HLG_C
    return np.where(scene_light <= 1 / 12, apply_power(3 * scene_light, 0.5), logarithmic_segment)


def cineon_to_linear(signal: np.ndarray) -> np.ndarray:
    """Invert Kodak's Cineon curve, with black at code 95 and white at code 685 of 1023."""
    exposure = 10 ** ((signal - _CINEON_WHITE_CODE) / _CINEON_CODES_PER_DECADE)
    return (exposure - _CINEON_BLACK) / (1 - _CINEON_BLACK)


def linear_to_cineon(linear: np.ndarray) -> np.ndarray:
    exposure = np.maximum(linear * (1 - _CINEON_BLACK) + _CINEON_BLACK, 1e-10)
    return _CINEON_WHITE_CODE + _CINEON_CODES_PER_DECADE * np.log10(exposure)
