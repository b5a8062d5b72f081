"""Decoded copies of photos for COLMAP, whose own reader lacks several formats and all colour management."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational

from ..imaging.colour import linear_to_srgb
from ..imaging.image_io import ImageHeader, read_image
from ..imaging.resampling import get_quarter_turns
from ..inference.preprocessing import normalize_exposure

_MAX_IMAGE_SIZE = 1600
_JPEG_QUALITY = 98


def read_feature_image(path: Path) -> tuple[np.ndarray, ImageHeader]:
    """Return a photo as (rows, columns, 3) 8-bit sRGB with square pixels, and its header.

    It is in the file's stored orientation, which is the convention of a COLMAP model.
    """
    image = read_image(path, _MAX_IMAGE_SIZE)
    pixels = np.rot90(normalize_exposure(image.pixels)[0], -get_quarter_turns(image.header.orientation))
    return np.round(linear_to_srgb(pixels) * 255).astype(np.uint8), image.header


def write_feature_image(path: Path, pixels: np.ndarray, header: ImageHeader) -> None:
    """Write the result of `read_feature_image` as a JPEG, with only the tags that COLMAP derives intrinsics from."""
    exif = Image.Exif()
    for name in ("Make", "Model"):
        if isinstance(value := header.tags.get(name), str):
            exif[ExifTags.Base[name]] = value
    exif[ExifTags.IFD.Exif] = _get_focal_length_tags(header, max(pixels.shape[:2]))
    Image.fromarray(pixels).save(path, "JPEG", quality=_JPEG_QUALITY, exif=exif)


def _get_focal_length_tags(header: ImageHeader, image_size: int) -> dict[int, int | IFDRational]:
    """Return the focal length tags of a copy with `image_size` pixels on its longer side."""
    values = {
        name.removeprefix("Exif:"): value
        for name, value in header.tags.items()
        if isinstance(value, int | float) and 0 < value < 2**16
    }
    tags: dict[int, int | IFDRational] = {}
    for name in ("FocalLengthIn35mmFilm", "FocalPlaneResolutionUnit"):
        if name in values:
            tags[ExifTags.Base[name]] = int(values[name])
    # Pillow would store a float with a type that EXIF readers ignore.
    if "FocalLength" in values:
        tags[ExifTags.Base.FocalLength] = IFDRational(values["FocalLength"])
    if "FocalPlaneXResolution" in values:
        capture_size = max(values.get("PixelXDimension", 0), values.get("PixelYDimension", 0), *header.stored_size)
        resolution = values["FocalPlaneXResolution"] * image_size / capture_size
        tags[ExifTags.Base.FocalPlaneXResolution] = IFDRational(resolution)
    return tags
