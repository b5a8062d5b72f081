"""EXIF blocks as tag dictionaries with OpenImageIO's names. A damaged block never makes an image unreadable."""

import struct
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational

_PARSE_ERRORS = (KeyError, OSError, OverflowError, SyntaxError, TypeError, ValueError, struct.error)
_MAIN_NAMES = {tag.value: tag.name for tag in (ExifTags.Base.Orientation, ExifTags.Base.Make, ExifTags.Base.Model)}
_EXIF_NAMES = {tag: f"Exif:{name}" for tag, name in ExifTags.TAGS.items()} | {
    ExifTags.Base.ExifImageWidth: "Exif:PixelXDimension",
    ExifTags.Base.ExifImageHeight: "Exif:PixelYDimension",
}
_SUBDIRECTORY_NAMES: dict[int, dict[int, str]] = {
    ExifTags.IFD.Exif: _EXIF_NAMES,
    ExifTags.IFD.GPSInfo: {tag: f"GPS:{name.removeprefix('GPS')}" for tag, name in ExifTags.GPSTAGS.items()},
    ExifTags.IFD.Interop: {ExifTags.Interop.InteropIndex: "Exif:InteropIndex"},
}


def _convert_value(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_convert_value(element) for element in value)
    if isinstance(value, str):
        return value.rstrip("\0 ")
    return float(value) if isinstance(value, IFDRational) else value


def read_exif_tags(load_exif: Callable[[], Image.Exif]) -> dict[str, Any]:
    """Return the readable tags of the block that `load_exif` parses."""
    tags: dict[str, Any] = {}
    with warnings.catch_warnings(action="ignore"), suppress(*_PARSE_ERRORS):
        exif = load_exif()
        tags |= {name: exif[tag] for tag, name in _MAIN_NAMES.items() if tag in exif}
        for directory, names in _SUBDIRECTORY_NAMES.items():
            with suppress(*_PARSE_ERRORS):
                tags |= {names[tag]: value for tag, value in exif.get_ifd(directory).items() if tag in names}
    return {name: _convert_value(value) for name, value in tags.items()}


def parse_exif_block(block: bytes) -> dict[str, Any]:
    """Return the readable tags of an EXIF block."""

    def load_exif() -> Image.Exif:
        exif = Image.Exif()
        exif.load(block)
        return exif

    return read_exif_tags(load_exif)
