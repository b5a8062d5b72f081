"""Lossless copies of an image that are upright and have no metadata."""

from pathlib import Path

import numpy as np

from ..worker.dispatch import runs_in_worker
from .image_io import decode_upright, read_stored_pixels, write_image
from .resampling import apply_orientation

_MAX_HALF_FLOAT_BIT_DEPTH = 10
"""A half float has 11 significant bits, which tell apart all codes of this depth."""


def write_lossless_image(path_stem: Path, pixels: np.ndarray) -> Path:
    """Write floats as EXR and integers as PNG, and return the path."""
    path = path_stem.with_suffix(".exr" if pixels.dtype.kind == "f" else ".png")
    write_image(path, pixels)
    return path


@runs_in_worker
def write_upright_copy(source_path: Path, path_stem: Path, target_from_rec709: np.ndarray | None) -> Path:
    """Write the stored values, or linear ones in the primaries that a (3, 3) matrix gives. Return the path."""
    stored, header = read_stored_pixels(source_path)
    if target_from_rec709 is None:
        return write_lossless_image(path_stem, apply_orientation(stored, header.orientation))
    pixels = decode_upright(stored, header) @ target_from_rec709.T
    if header.tags.get("oiio:BitsPerSample", 8 * stored.itemsize) <= _MAX_HALF_FLOAT_BIT_DEPTH:
        pixels = pixels.astype(np.float16)
    return write_lossless_image(path_stem, pixels)
