"""What an image file declares about its pixels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import ImageReadError
from .colour_encoding import SRGB, ColourEncoding

MAX_PIXEL_COUNT = 140_000_000
"""Enough for a 100-megapixel plate and a 16K panorama."""
_MAX_PIXEL_ASPECT = 4
_PLAIN_FORMATS = ("jpeg", "png", "tiff", "webp", "bmp", "targa", "openexr", "hdr")
"""The formats whose stored values every supported Blender reads without a conversion of its own."""


@dataclass(frozen=True)
class ImageHeader:
    """An image file's metadata. Sizes are (width, height) in pixels.

    Attributes:
        stored_size: The size before orientation. For an EXR, that of the display window.
        tags: Metadata under OpenImageIO's names. It may hold a GPS position, so it is never written out.
        is_blender_readable: False if Blender cannot load these pixels: HEIF, AVIF, or an EXR with distinct windows.
        is_high_bit_depth: Whether a channel has more than 8 bits.
        encoding: The colour space of the stored values.
        file_format: OpenImageIO's name of the format, found from the file's content.
        is_float: Whether the stored values are floats.
        has_alpha: Whether there is an alpha channel, which is never applied.
        has_layers: Whether there is more than one grey or RGB image and its alpha: CMYK, layers or parts.
    """

    stored_size: tuple[int, int]
    tags: dict[str, Any]
    is_blender_readable: bool = True
    is_high_bit_depth: bool = False
    encoding: ColourEncoding = SRGB
    file_format: str = ""
    is_float: bool = False
    has_alpha: bool = False
    has_layers: bool = False

    @property
    def orientation(self) -> int:
        """The EXIF orientation, from 1 to 8."""
        orientation = self.tags.get("Orientation")
        return orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1

    @property
    def is_transposed(self) -> bool:
        """Whether the orientation exchanges rows and columns."""
        return self.orientation in (5, 6, 7, 8)

    @property
    def size(self) -> tuple[int, int]:
        """The upright size."""
        return self.stored_size[::-1] if self.is_transposed else self.stored_size

    @property
    def aspect(self) -> float:
        """The upright image's displayed width over its height."""
        return self.size[0] / self.size[1] * self.pixel_aspect

    @property
    def pixel_aspect(self) -> float:
        """An upright pixel's width over its height."""
        stored_aspect = self.tags.get("PixelAspectRatio", 1.0)
        if not 1 / _MAX_PIXEL_ASPECT <= stored_aspect <= _MAX_PIXEL_ASPECT:
            return 1.0
        return float(1 / stored_aspect if self.is_transposed else stored_aspect)

    @property
    def has_plain_layout(self) -> bool:
        """Whether Blender's reader gives the stored RGB values, and these are upright."""
        is_plain_image = self.file_format in _PLAIN_FORMATS and self.is_blender_readable and not self.has_layers
        return is_plain_image and self.orientation == 1


@dataclass(frozen=True)
class OpenedImage:
    """A header, and functions that decode the stored pixels, shaped (rows, columns, 1 or 3).

    Attributes:
        decode_reduced: If the format has one, a faster decoder whose result has at least the given long side.
        decode_luma: If the format has one, a faster decoder of one grey channel at full size.
    """

    header: ImageHeader
    decode_pixels: Callable[[], np.ndarray]
    decode_reduced: Callable[[int], np.ndarray] | None = None
    decode_luma: Callable[[], np.ndarray] | None = None


def check_pixel_count(width: int, height: int) -> None:
    """Refuse an image that is too large to decode, before its pixels are allocated."""
    if width * height > MAX_PIXEL_COUNT:
        raise ImageReadError(f"{width}×{height} is over {MAX_PIXEL_COUNT // 10**6} megapixels. Scale it down.")
