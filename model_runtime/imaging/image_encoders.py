"""Encoding of pixels as files whose only metadata is their colour space, pixel aspect and output marker."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio
from PIL import Image

from ..output_guard import OUTPUT_MARKER
from .cicp import encode_cicp
from .colour_encoding import LINEAR_REC709, SRGB, ColourEncoding, Transfer
from .icc import build_icc_profile
from .image_header import ImageHeader
from .oiio_reader import alias_as_utf8, open_input, read_part_specs
from .png_chunks import replace_png_metadata
from .primaries import REC709
from .resampling import quantize_pixels

JPEG_SUFFIXES = (".jpg", ".jpeg")
TIFF_SUFFIXES = (".tif", ".tiff")
_JPEG_QUALITY = 95
_PNG_FILTER_SUB = 0x10
_DENSITY_SCALE = 1000
_PARAMETRIC_TRANSFERS = (Transfer.LINEAR, Transfer.GAMMA, Transfer.SRGB)
_XMP_PACKET = (
    '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    f'<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:CreatorTool="{OUTPUT_MARKER}"/>'
    "</rdf:RDF></x:xmpmeta>"
).encode()


def select_output_encoding(header: ImageHeader, suffix: str) -> tuple[ColourEncoding, type]:
    """Return the encoding and NumPy type, closest to those in `header`, that a file with `suffix` can declare."""
    encoding = header.encoding
    suffix = suffix.lower()
    linear = ColourEncoding(encoding.primaries, Transfer.LINEAR)
    is_hdr_signal = encoding.transfer in (Transfer.PQ, Transfer.HLG)
    if suffix == ".exr":
        return linear, np.float32
    if suffix == ".hdr":
        return LINEAR_REC709, np.float32
    if suffix == ".dpx":
        is_log = encoding.is_high_dynamic_range or header.is_float
        return ColourEncoding(transfer=Transfer.CINEON) if is_log else SRGB, np.uint16
    if suffix in TIFF_SUFFIXES and header.is_float and header.file_format == "tiff":
        return encoding, np.float32
    if suffix in TIFF_SUFFIXES and is_hdr_signal and not encoding.icc_profile:
        return linear, np.float32
    if suffix == ".png" and is_hdr_signal and encode_cicp(encoding):
        return encoding, np.uint16
    has_16_bits = header.is_high_bit_depth and suffix in (".png", *TIFF_SUFFIXES)
    pixel_type = np.uint16 if has_16_bits else np.uint8
    has_profile = bool(encoding.icc_profile) or encoding.transfer in _PARAMETRIC_TRANSFERS
    # 8 bits of a linear or HDR signal would show banding.
    needs_16_bits = header.is_high_bit_depth and (is_hdr_signal or encoding.transfer is Transfer.LINEAR)
    would_band = needs_16_bits and not has_16_bits
    if header.is_float or would_band or not has_profile or encoding.transfer is Transfer.ICC_LUT:
        return SRGB, pixel_type
    return encoding if suffix == ".png" else replace(encoding, is_full_range=True), pixel_type


def _get_icc_profile(encoding: ColourEncoding | None, untagged_encoding: ColourEncoding) -> bytes | None:
    """Return the profile to embed, or None if a reader assumes `encoding` without one."""
    if encoding is None:
        return None
    if encoding.icc_profile or encoding == untagged_encoding or encoding.transfer not in _PARAMETRIC_TRANSFERS:
        return encoding.icc_profile
    return build_icc_profile(encoding)


def _write_with_pillow(path: Path, pixels: np.ndarray, profile: bytes | None, pixel_aspect: float) -> None:
    codes = quantize_pixels(pixels, np.uint8)
    image = Image.fromarray(codes[..., 0] if codes.shape[2] == 1 else codes)
    if path.suffix.lower() == ".webp":
        image.save(path, lossless=True, icc_profile=profile, xmp=_XMP_PACKET)
        return
    density = (0, 0) if pixel_aspect == 1 else (round(_DENSITY_SCALE * pixel_aspect), _DENSITY_SCALE)
    image.convert("RGB").save(
        path, quality=_JPEG_QUALITY, subsampling="4:4:4", icc_profile=profile, comment=OUTPUT_MARKER, dpi=density
    )


def _build_png_chunks(encoding: ColourEncoding | None, pixel_aspect: float) -> dict[bytes, bytes]:
    chunks = {b"tEXt": b"Software\0" + OUTPUT_MARKER.encode()}
    needs_cicp = encoding is not None and (encoding.is_high_dynamic_range or not encoding.is_full_range)
    if encoding and needs_cicp and (code_points := encode_cicp(encoding)):
        chunks[b"cICP"] = code_points
    elif profile := _get_icc_profile(encoding, SRGB):
        chunks[b"iCCP"] = b"ICC profile\0\0" + zlib.compress(profile)
    if pixel_aspect != 1:
        chunks[b"pHYs"] = struct.pack(">IIx", _DENSITY_SCALE, round(_DENSITY_SCALE * pixel_aspect))
    return chunks


def encode_image_file(
    path: Path, pixels: np.ndarray, encoding: ColourEncoding | None, pixel_aspect: float, channel_names: Sequence[str]
) -> None:
    """Write pixels, shaped (rows, columns, channels), in the format of `path`'s suffix. Failure raises `OSError`."""
    suffix = path.suffix.lower()
    if suffix in (*JPEG_SUFFIXES, ".webp"):
        _write_with_pillow(path, pixels, _get_icc_profile(encoding, SRGB), pixel_aspect)
        return
    buffer = oiio.ImageBuf(np.ascontiguousarray(pixels))
    spec = buffer.specmod()
    spec.attribute("compression", "zip:1")
    if suffix == ".png":
        # The default level, which also tries every filter on each row, takes eight times as long on a photo.
        spec.attribute("png:compressionLevel", 1)
        spec.attribute("png:filter", _PNG_FILTER_SUB)
    spec.attribute("Software", OUTPUT_MARKER)
    if pixel_aspect != 1:
        spec.attribute("PixelAspectRatio", float(pixel_aspect))
    if channel_names:
        spec.channelnames = tuple(channel_names)
        spec.alpha_channel = -1
    if suffix == ".exr" and encoding and encoding.primaries != REC709:
        spec.attribute("chromaticities", "float[8]", encoding.primaries)
    if suffix == ".dpx" and encoding and encoding.transfer is Transfer.CINEON:
        spec.attribute("dpx:Transfer", "Printing density")
        spec.attribute("oiio:ColorSpace", "KodakLog")
    untagged_encoding = LINEAR_REC709 if pixels.dtype.kind == "f" else SRGB
    if suffix in TIFF_SUFFIXES and (profile := _get_icc_profile(encoding, untagged_encoding)):
        spec.attribute("ICCProfile", f"uint8[{len(profile)}]", np.frombuffer(profile, np.uint8))
    with alias_as_utf8(path) as name:
        is_written = buffer.write(name)
    if not is_written:
        raise OSError(buffer.geterror().partition("\n")[0])
    if suffix == ".png":
        replace_png_metadata(path, _build_png_chunks(encoding, pixel_aspect))
    elif suffix == ".hdr":
        path.write_bytes(path.read_bytes().replace(b"\n", f"\nSOFTWARE={OUTPUT_MARKER}\n".encode(), 1))


def copy_exr_with_marker(source_path: Path, path: Path) -> None:
    """Copy every part of an EXR, and add the output marker. Failure raises `OSError`."""
    with open_input(source_path) as source, alias_as_utf8(path) as name:
        specs = read_part_specs(source)
        specs[0].attribute("Software", OUTPUT_MARKER)
        output: Any = oiio.ImageOutput.create("openexr")
        is_written = output.open(name, tuple(specs))
        for index, spec in enumerate(specs):
            if index:
                is_written = is_written and output.open(name, spec, "AppendSubimage")
            is_written = is_written and source.seek_subimage(index, 0) and output.copy_image(source)
        if not (output.close() and is_written):
            raise OSError(output.geterror().partition("\n")[0])
