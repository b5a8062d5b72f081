"""Orientation, scaling and quantisation of pixel arrays shaped (rows, columns, channels)."""

import numpy as np
from PIL import Image, ImageTransform

from ..errors import ValidationError

TILE_SIZE = 32
_TILES_PER_SIDE = 12
_QUARTER_TURNS = {3: 2, 4: 2, 5: -1, 6: -1, 7: 1, 8: 1}
_MIRRORED_ORIENTATIONS = (2, 4, 5, 7)


def apply_orientation(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Return an upright view of pixels that are stored with EXIF `orientation` (1 to 8)."""
    rotated = np.rot90(pixels, _QUARTER_TURNS.get(orientation, 0))
    return rotated[:, ::-1] if orientation in _MIRRORED_ORIENTATIONS else rotated


def get_quarter_turns(orientation: int) -> int:
    """Return the anticlockwise quarter turns that make a stored image upright. A camera pose cannot be mirrored."""
    if orientation in _MIRRORED_ORIENTATIONS:
        raise ValidationError(
            f"it is stored mirrored (EXIF orientation {orientation}). Save it upright, and match its camera again."
        )
    return _QUARTER_TURNS.get(orientation, 0)


def normalize_pixels(pixels: np.ndarray) -> np.ndarray:
    """Return float32 pixels. Integer codes are scaled to [0, 1]."""
    return pixels.astype(np.float32) / _get_white_level(pixels)


def quantize_pixels(pixels: np.ndarray, integer_type: type[np.unsignedinteger]) -> np.ndarray:
    """Clip pixels to their nominal range and round them to the codes of `integer_type`."""
    if pixels.dtype == integer_type:
        return pixels
    return np.round(normalize_pixels(pixels).clip(0, 1) * np.iinfo(integer_type).max).astype(integer_type)


def _get_white_level(pixels: np.ndarray) -> np.float32:
    return np.float32(1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max)


def downscale_image(pixels: np.ndarray, max_size: int) -> np.ndarray:
    """Return float32 pixels with at most `max_size` on a side. Integer codes are scaled to [0, 1]."""
    scale = min(1, max_size / max(pixels.shape[:2]))
    return resize_image(pixels, *(max(1, round(size * scale)) for size in pixels.shape[:2]))


def sample_tiles(pixels: np.ndarray) -> np.ndarray:
    """Return a grid of full-resolution float32 tiles, stacked as (tile count * TILE_SIZE, TILE_SIZE, channels)."""
    tops, lefts = (np.linspace(0, max(size - TILE_SIZE, 0), _TILES_PER_SIDE).astype(int) for size in pixels.shape[:2])
    tiles = [pixels[top : top + TILE_SIZE, left : left + TILE_SIZE] for top in tops for left in lefts]
    return normalize_pixels(np.concatenate(tiles))


def resize_image(pixels: np.ndarray, row_count: int, column_count: int) -> np.ndarray:
    """Return float32 pixels shaped (row_count, column_count, channels). Integer codes are scaled to [0, 1]."""
    if pixels.shape[:2] == (row_count, column_count):
        return normalize_pixels(pixels)
    reduction_factor = min(pixels.shape[0] // row_count, pixels.shape[1] // column_count) // 2
    if reduction_factor > 1 and pixels.dtype == np.uint8:
        pixels = np.asarray(Image.fromarray(pixels).reduce(reduction_factor))
    planes = (Image.fromarray(plane.astype(np.float32)) for plane in np.moveaxis(pixels, -1, 0))
    resized = [np.asarray(plane.resize((column_count, row_count), Image.Resampling.BILINEAR)) for plane in planes]
    return np.dstack(resized) / _get_white_level(pixels)


def resize_codes(codes: np.ndarray, row_count: int, column_count: int) -> np.ndarray:
    """Return uint8 RGB pixels at another size. It is several times faster than `resize_image`, and rounds."""
    if codes.shape[:2] == (row_count, column_count):
        return codes
    return np.asarray(Image.fromarray(codes).resize((column_count, row_count), Image.Resampling.BILINEAR))


def warp_image(pixels: np.ndarray, source_from_target: np.ndarray, row_count: int, column_count: int) -> np.ndarray:
    """Return float32 pixels shaped (row_count, column_count, channels), with 0 outside the source.

    Args:
        pixels: The source image.
        source_from_target: Shape (3, 3). An affine map of (u, v, 1), in [0, 1] from the first column and first row.
        row_count: The target's height.
        column_count: The target's width.
    """
    matrix = np.diag([*pixels.shape[1::-1], 1]) @ source_from_target @ np.diag([1 / column_count, 1 / row_count, 1])
    transform = ImageTransform.AffineTransform(matrix[:2].ravel().tolist())
    planes = (Image.fromarray(plane) for plane in np.moveaxis(normalize_pixels(pixels), -1, 0))
    size = (column_count, row_count)
    return np.dstack(
        [np.asarray(plane.transform(size, transform, resample=Image.Resampling.BILINEAR)) for plane in planes]
    )
