"""RGB primaries, and the matrices between them."""

import numpy as np

from ..errors import ImageReadError

Primaries = tuple[float, ...]
"""CIE xy of red, green, blue and white: eight numbers, as in an EXR's `chromaticities`."""

_D65 = (0.3127, 0.329)
_ACES_WHITE = (0.32168, 0.33767)
REC709: Primaries = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, *_D65)
REC601_PAL: Primaries = (0.64, 0.33, 0.29, 0.6, 0.15, 0.06, *_D65)
REC601_NTSC: Primaries = (0.63, 0.34, 0.31, 0.595, 0.155, 0.07, *_D65)
REC2020: Primaries = (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, *_D65)
DISPLAY_P3: Primaries = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06, *_D65)
DCI_P3: Primaries = (*DISPLAY_P3[:6], 0.314, 0.351)
ADOBE_RGB: Primaries = (0.64, 0.33, 0.21, 0.71, 0.15, 0.06, *_D65)
ACES_AP0: Primaries = (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.077, *_ACES_WHITE)
ACES_AP1: Primaries = (0.713, 0.293, 0.165, 0.83, 0.128, 0.044, *_ACES_WHITE)
XYZ_D65: Primaries = (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, *_D65)

_STANDARD_PRIMARIES = (REC709, DISPLAY_P3, ADOBE_RGB, REC2020, ACES_AP1, ACES_AP0)
_MATRIX_TOLERANCE = 0.002
"""Covers the rounding in ICC colourants and PNG chromaticities."""
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


def compute_xyz_matrix(primaries: Primaries) -> np.ndarray:
    """Return the (3, 3) matrix from linear RGB to XYZ, with white at Y = 1."""
    xy = np.reshape(primaries, (4, 2))
    xyz = np.column_stack([xy, 1 - xy.sum(1)]).T
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3] / xyz[1, 3])


def compute_adaptation_matrix(source_white: np.ndarray, target_white: np.ndarray) -> np.ndarray:
    """Return the (3, 3) Bradford adaptation between two XYZ white points."""
    cone_gains = np.diag(_BRADFORD @ target_white / (_BRADFORD @ source_white))
    return np.linalg.solve(_BRADFORD, cone_gains @ _BRADFORD)


def compute_rec709_matrix(primaries: Primaries) -> np.ndarray:
    """Return the (3, 3) matrix from linear RGB to linear Rec.709. White maps to white."""
    source = compute_xyz_matrix(primaries)
    target = compute_xyz_matrix(REC709)
    return np.linalg.solve(target, compute_adaptation_matrix(source.sum(1), target.sum(1)) @ source)


def identify_primaries(chromaticities: Primaries) -> Primaries:
    """Validate a file's chromaticities, and return the standard primaries that they round, if any."""
    try:
        with np.errstate(all="raise"):
            matrix = compute_rec709_matrix(chromaticities)
            is_valid = bool(np.isfinite(np.linalg.inv(matrix)).all())
    except (FloatingPointError, TypeError, ValueError):
        is_valid = False
    if not is_valid:
        raise ImageReadError(f"its chromaticities {chromaticities} define no colour space. Export it again.")
    for primaries in _STANDARD_PRIMARIES:
        if np.abs(compute_rec709_matrix(primaries) - matrix).max() < _MATRIX_TOLERANCE:
            return primaries
    return tuple(float(value) for value in chromaticities)
