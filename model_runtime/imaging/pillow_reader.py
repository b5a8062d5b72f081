"""JPEG, WebP and AVIF through Pillow.

OpenImageIO either refuses JPEGs with harmless defects or accepts truncated ones, and omits WebP metadata.
The plugin classes are used directly, because `Image.open` applies a pixel limit of its own.
"""

import io
import math
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageCms
from PIL.AvifImagePlugin import AvifImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.WebPImagePlugin import WebPImageFile

from .colour_profiles import detect_encoding
from .exif import read_exif_tags
from .image_header import ImageHeader, OpenedImage
from .iso_boxes import read_primary_colour_tags

_END_OF_IMAGE = b"\xff\xd9"
_SCAN_FILLER = bytes(range(1, 255))
_MISSING_BLOCK_CODE = 128
_STRIP_ROW_COUNT = 64


def _build_header(image: Image.Image, file_format: str, format_tags: dict[str, Any]) -> ImageHeader:
    tags = read_exif_tags(image.getexif) | format_tags
    if profile := image.info.get("icc_profile"):
        tags["ICCProfile"] = profile
    return ImageHeader(
        image.size,
        tags,
        is_blender_readable=file_format != "heif",
        encoding=detect_encoding(tags, file_format, is_float=False),
        file_format=file_format,
        has_alpha=image.mode == "RGBA",
        has_layers=image.mode not in ("L", "RGB", "RGBA"),
    )


def _copy_to_array(image: Image.Image) -> np.ndarray:
    """Copy an 8-bit image in strips. `np.asarray` would hold two more copies of the whole at its peak."""
    pixels = np.empty((image.height, image.width, len(image.getbands())), np.uint8)
    for top in range(0, image.height, _STRIP_ROW_COUNT):
        strip = image.crop((0, top, image.width, min(top + _STRIP_ROW_COUNT, image.height)))
        pixels[top : top + _STRIP_ROW_COUNT] = np.atleast_3d(np.asarray(strip))
    return pixels


def _decode_rgb(image: Image.Image) -> np.ndarray:
    profile = image.info.get("icc_profile") or b""
    if image.mode == "CMYK" and profile[16:20] == b"CMYK":
        srgb_profile = ImageCms.createProfile("sRGB")
        return np.asarray(ImageCms.profileToProfile(image, io.BytesIO(profile), srgb_profile, outputMode="RGB"))
    return _copy_to_array(image if image.mode == "RGB" else image.convert("RGB"))


def _parse_jpeg(file: Any) -> JpegImageFile:
    with warnings.catch_warnings(action="ignore"):
        return JpegImageFile(file)


def _decode_reduced_rgb(image: Image.Image, min_size: int) -> np.ndarray:
    """libjpeg scales by a half, a quarter or an eighth in its inverse DCT."""
    scale = min(min_size / max(image.size), 1)
    image.draft(None, (math.ceil(image.width * scale), math.ceil(image.height * scale)))
    return _decode_rgb(image)


def _decode_luma(image: Image.Image) -> np.ndarray:
    image.draft("L", None)
    return _copy_to_array(image if image.mode == "L" else image.convert("L"))


def _decode_jpeg(
    path: Path, scan_offset: int, is_progressive: bool, decode: Callable[[Image.Image], np.ndarray]
) -> np.ndarray:
    """Apply `decode` to a JPEG, raising `EOFError` if its scan data ends early.

    libjpeg only warns of that, and fills the missing blocks with grey. A complete scan is recognised by decoding
    to the same pixels when other bytes follow it.
    """
    data = path.read_bytes()
    end_offset = data.find(_END_OF_IMAGE, scan_offset)
    has_end_marker = end_offset >= 0
    if is_progressive and not has_end_marker:
        raise EOFError("the last scans are missing")
    # An interrupted copy can leave a file at its full size, with zeros for the missing part.
    data = data[:end_offset] if has_end_marker else data.rstrip(b"\0")
    pixels = decode(_parse_jpeg(io.BytesIO(data + _END_OF_IMAGE)))
    ends_in_grey = (pixels[-1, -1] == _MISSING_BLOCK_CODE).all()
    if has_end_marker and not ends_in_grey:
        return pixels
    if not np.array_equal(pixels, decode(_parse_jpeg(io.BytesIO(data + _SCAN_FILLER + _END_OF_IMAGE)))):
        raise EOFError("the scan is incomplete")
    return pixels


def open_jpeg(path: Path) -> OpenedImage:
    with path.open("rb") as file:
        image = _parse_jpeg(file)
        scan_offset = file.tell()
    x_density, y_density = image.info.get("jfif_density", (1, 1))
    # Nuke, Photoshop and OpenImageIO store the aspect this way round. A density of 1 is a placeholder.
    tags = {"PixelAspectRatio": x_density / y_density} if min(x_density, y_density) > 1 else {}
    decode_with = partial(_decode_jpeg, path, scan_offset, "progressive" in image.info)
    return OpenedImage(
        _build_header(image, "jpeg", tags),
        decode_pixels=lambda: decode_with(_decode_rgb),
        decode_reduced=lambda min_size: decode_with(partial(_decode_reduced_rgb, min_size=min_size)),
        decode_luma=lambda: decode_with(_decode_luma),
    )


def open_webp(path: Path) -> OpenedImage:
    image = WebPImageFile(io.BytesIO(path.read_bytes()))
    return OpenedImage(_build_header(image, "webp", {}), partial(_decode_rgb, image))


def open_avif(path: Path) -> OpenedImage:
    data = path.read_bytes()
    with warnings.catch_warnings(action="ignore"):
        image = AvifImageFile(io.BytesIO(data))
    header = _build_header(image, "heif", read_primary_colour_tags(memoryview(data)))
    return OpenedImage(header, partial(_decode_rgb, image))
