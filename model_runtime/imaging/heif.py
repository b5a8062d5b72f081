"""HEIC through pillow-heif, at the file's bit depth."""

from pathlib import Path

import numpy as np

from .colour_profiles import detect_encoding
from .exif import parse_exif_block
from .image_header import ImageHeader, OpenedImage
from .iso_boxes import read_primary_colour_tags


def open_heif(path: Path) -> OpenedImage:
    # Its codec libraries are large, and most plates do not need them.
    import pillow_heif

    data = path.read_bytes()
    image = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    bit_depth = image.info["bit_depth"]
    # libheif applies the container's rotation, of which the EXIF orientation is only a copy.
    tags = parse_exif_block(image.info.get("exif") or b"") | {"Orientation": 1}
    # A tiled image may have its colour tags only on the tiles, where libheif finds them.
    if nclx := image.info.get("nclx_profile"):
        tags["CICP"] = (nclx["color_primaries"], nclx["transfer_characteristics"])
    if profile := image.info.get("icc_profile"):
        tags["ICCProfile"] = profile
    tags |= read_primary_colour_tags(memoryview(data))

    def decode_pixels() -> np.ndarray:
        codes = np.atleast_3d(np.array(image))
        codes = codes[..., :3] if codes.shape[2] >= 3 else codes[..., :1]
        if bit_depth <= 8:
            return codes
        # Repeating the top bits maps the highest code to 65535.
        return (codes << (16 - bit_depth)) | (codes >> (2 * bit_depth - 16))

    header = ImageHeader(
        image.size,
        tags,
        is_blender_readable=False,
        is_high_bit_depth=bit_depth > 8,
        encoding=detect_encoding(tags, "heif", is_float=False),
        file_format="heif",
        has_alpha=image.has_alpha,
    )
    return OpenedImage(header, decode_pixels)
