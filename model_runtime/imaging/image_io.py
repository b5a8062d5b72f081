"""Reading and writing of still images. Every plate is decoded here, whichever library supports its format.

The modules that use OpenImageIO are imported on first use, because it takes 27 MB and a JPEG does not need it.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms

from ..errors import ImageReadError, ValidationError
from ..limits import OUTPUT_SUFFIXES
from ..output_guard import write_output
from ..worker.dispatch import runs_in_worker
from .colour import linear_to_srgb
from .colour_encoding import SRGB, ColourEncoding, Transfer
from .heif import open_heif
from .image_header import MAX_PIXEL_COUNT, ImageHeader, OpenedImage, check_pixel_count
from .pillow_reader import open_avif, open_jpeg, open_webp
from .resampling import apply_orientation, quantize_pixels, resize_codes, resize_image, sample_tiles

__all__ = [
    "DETAIL_SIZE",
    "MAX_PIXEL_COUNT",
    "OUTPUT_SUFFIXES",
    "DecodedImage",
    "ImageHeader",
    "copy_exr",
    "decode_stored_pixels",
    "decode_upright",
    "read_header",
    "read_image",
    "read_linear_pixels",
    "read_stored_pixels",
    "read_tiles",
    "resize_upright",
    "write_image",
    "write_linear_image",
]

DETAIL_SIZE = 2000
"""No decoder reduces an image's long side below this, so that one decode serves every size up to it."""
_RAW_SUFFIXES = (".arw", ".cr2", ".cr3", ".dng", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw")
"""Most are TIFF files, in which a reader would find only the thumbnail."""
_SIGNATURE_SIZE = 64
_MIN_FINITE_FRACTION = 0.99
_BLOCK_PIXEL_COUNT = 2**18
_DECODER_ERRORS = (
    EOFError,
    ImageCms.PyCMSError,
    IndexError,
    OSError,
    RuntimeError,
    SyntaxError,
    ValueError,
    struct.error,
)


@dataclass(frozen=True)
class DecodedImage:
    """An image at the size at which it is analysed.

    Attributes:
        pixels: Upright, non-negative linear Rec.709 with square pixels, shaped (rows, columns, 3).
        header: The file's metadata.
        is_float: Whether the source stores floats.
        load_tiles: A picklable function that returns `sample_tiles` of the full-resolution image: linear if
            `is_float`, and otherwise sRGB-encoded. It may have to decode the file again.
    """

    pixels: np.ndarray
    header: ImageHeader
    is_float: bool
    load_tiles: Callable[[], np.ndarray]


@contextmanager
def _translate_decoder_errors(message: str) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise ImageReadError("permission to read it is denied. Check its access rights.") from error
    except Image.DecompressionBombError as error:
        raise ImageReadError(f"it is over {MAX_PIXEL_COUNT // 10**6} megapixels. Scale it down.") from error
    except _DECODER_ERRORS as error:
        raise ImageReadError(message) from error


def _select_reader(path: Path) -> Callable[[Path], OpenedImage]:
    """Choose by content, since downloads and phone exports often have another format's suffix."""
    with path.open("rb") as file:
        signature = file.read(_SIGNATURE_SIZE)
    if not signature:
        raise ImageReadError("the file is empty. Copy it again.")
    if signature.startswith(b"\xff\xd8\xff"):
        return open_jpeg
    if signature.startswith(b"RIFF") and signature[8:12] == b"WEBP":
        return open_webp
    if signature[4:8] == b"ftyp":
        brands = signature[8 : int.from_bytes(signature[:4])]
        return open_avif if b"avif" in brands or b"avis" in brands else open_heif
    if signature.startswith(b"\x89PNG") and signature[12:16] == b"IHDR":
        # OpenImageIO 3.2 reports a very large PNG as damaged.
        check_pixel_count(*struct.unpack_from(">II", signature, 16))
    from .oiio_reader import open_with_oiio

    return open_with_oiio


def _open_image(path: Path) -> OpenedImage:
    message = "it is damaged, or not an image that can be read. Save it as JPEG, PNG, TIFF or EXR."
    with _translate_decoder_errors(message):
        if path.is_dir():
            raise ImageReadError("it is a directory. Name the image files in it.")
        if not path.is_file():
            raise ImageReadError("there is no such file. Check the path.")
        if path.suffix.lower() in _RAW_SUFFIXES:
            raise ImageReadError("it is a camera RAW file. Develop it to JPEG, TIFF or EXR first.")
        image = _select_reader(path)(path)
    check_pixel_count(*image.header.stored_size)
    return image


@runs_in_worker
def read_header(path: Path) -> ImageHeader:
    """Read an image's metadata without decoding its pixels."""
    return _open_image(path).header


def _decode_checked(image: OpenedImage, decode: Callable[[], np.ndarray]) -> np.ndarray:
    with _translate_decoder_errors("the file is truncated or damaged. Copy it again."):
        stored = decode()
    if image.header.is_float and not (is_finite := np.isfinite(stored)).all():
        if is_finite.mean() < _MIN_FINITE_FRACTION:
            raise ImageReadError("its pixels are NaN or infinite. Export it again.")
        np.nan_to_num(stored, copy=False, posinf=stored.max(where=is_finite, initial=0), neginf=0)
    return stored


def _expand_grey(pixels: np.ndarray) -> np.ndarray:
    return pixels.repeat(3, 2) if pixels.shape[2] == 1 else pixels


@runs_in_worker
def read_stored_pixels(path: Path, min_size: int | None = None) -> tuple[np.ndarray, ImageHeader]:
    """Read pixels in the file's own type, encoding and orientation, shaped (rows, columns, 3).

    If `min_size` is given, the decoder may reduce the long side as far as that.
    """
    image = _open_image(path)
    decode = partial(image.decode_reduced, min_size) if min_size and image.decode_reduced else image.decode_pixels
    return _expand_grey(_decode_checked(image, decode)), image.header


def _decode_tiles(stored_tiles: np.ndarray, header: ImageHeader) -> np.ndarray:
    tiles = _expand_grey(stored_tiles)
    if header.is_float:
        return header.encoding.decode(tiles)
    return tiles if header.encoding.transfer is Transfer.SRGB else linear_to_srgb(header.encoding.decode(tiles))


@runs_in_worker
def read_tiles(path: Path) -> np.ndarray:
    """Return what `DecodedImage.load_tiles` does. They may be grey, since only their luma is measured."""
    image = _open_image(path)
    return _decode_tiles(sample_tiles(_decode_checked(image, image.decode_luma or image.decode_pixels)), image.header)


def _convert_in_blocks(
    convert: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray, result_type: type
) -> np.ndarray:
    """Apply a per-pixel conversion to a few rows at a time, which bounds the size of its temporary arrays."""
    result: np.ndarray = np.empty(pixels.shape, result_type)
    block_row_count = max(1, _BLOCK_PIXEL_COUNT // pixels.shape[1])
    for top in range(0, len(pixels), block_row_count):
        result[top : top + block_row_count] = convert(pixels[top : top + block_row_count])
    return result


def decode_upright(stored: np.ndarray, header: ImageHeader) -> np.ndarray:
    """Convert stored pixels to upright float32 linear Rec.709 at full size. Nothing is clipped."""
    return _convert_in_blocks(header.encoding.decode, apply_orientation(stored, header.orientation), np.float32)


def read_linear_pixels(path: Path) -> tuple[np.ndarray, ImageHeader]:
    """Read upright float32 linear Rec.709 at `header.size`, shaped (rows, columns, 3). Nothing is clipped."""
    stored, header = read_stored_pixels(path)
    return decode_upright(stored, header), header


def resize_upright(stored: np.ndarray, header: ImageHeader, max_size: int) -> np.ndarray:
    """Return stored pixels upright and square, with at most `max_size` on a side.

    The result holds float32 signals. At `DETAIL_SIZE`, which serves to find edges, 8-bit codes stay codes.
    """
    shape = np.multiply(header.size[::-1], (1, header.pixel_aspect))
    row_count, column_count = np.maximum(np.round(shape * min(1, max_size / shape.max())), 1).astype(int).tolist()
    stored_shape = (column_count, row_count) if header.is_transposed else (row_count, column_count)
    resize = resize_codes if stored.dtype == np.uint8 and max_size == DETAIL_SIZE else resize_image
    return np.ascontiguousarray(apply_orientation(resize(stored, *stored_shape), header.orientation))


def decode_stored_pixels(
    stored: np.ndarray, header: ImageHeader, max_size: int, load_tiles: Callable[[], np.ndarray] | None = None
) -> DecodedImage:
    """Reduce a still's or a video frame's stored RGB pixels to at most `max_size` on a side, and decode them.

    `load_tiles` is used if the decoder has already reduced `stored`.
    """
    encoding = header.encoding
    is_standard_range = not header.is_float and not encoding.is_high_dynamic_range
    signal = resize_upright(stored, header, max_size)
    if encoding.icc_profile and is_standard_range and not header.is_high_bit_depth:
        # At 8 bits LittleCMS loses nothing, and it also applies a profile's gamut mapping tables.
        pixels = SRGB.decode(encoding.convert_codes_with_profile(quantize_pixels(signal, np.uint8)))
    else:
        pixels = encoding.decode(signal)
        # A saturated colour above 1 would make the estimator take a clipped photo for an HDR one.
        pixels.clip(0, 1 if is_standard_range else None, out=pixels)
    if load_tiles is None or stored.shape[1::-1] == header.stored_size:
        load_tiles = partial(_decode_tiles, sample_tiles(stored), header)
    return DecodedImage(pixels, header, header.is_float, load_tiles)


@runs_in_worker
def read_image(path: Path, max_size: int) -> DecodedImage:
    """Read an image for analysis, reduced to at most `max_size` pixels on a side."""
    stored, header = read_stored_pixels(path, max(max_size, DETAIL_SIZE))
    return decode_stored_pixels(stored, header, max_size, partial(read_tiles, path))


def write_image(
    path: Path,
    pixels: np.ndarray,
    encoding: ColourEncoding | None = None,
    *,
    pixel_aspect: float = 1.0,
    channel_names: Sequence[str] = (),
    overwrite: bool = False,
) -> None:
    """Write pixel values unconverted, in the format that the suffix names, subject to the output guard.

    Args:
        path: Ends in one of `OUTPUT_SUFFIXES`.
        pixels: Shaped (rows, columns) or (rows, columns, channels).
        encoding: The colour space to declare, as far as the format can. None declares nothing.
        pixel_aspect: A pixel's width over its height.
        channel_names: For an EXR whose channels are not RGBA.
        overwrite: Replace any existing file. For caches, and for paths that the caller has checked.
    """
    from .image_encoders import encode_image_file

    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise ValidationError(f"an image is written as one of {', '.join(OUTPUT_SUFFIXES)}.", path)
    with write_output(path, lambda _: overwrite) as temporary_path:
        encode_image_file(temporary_path, np.atleast_3d(pixels), encoding, pixel_aspect, channel_names)


def write_linear_image(path: Path, linear: np.ndarray, header: ImageHeader) -> None:
    """Write upright linear Rec.709, shaped (rows, columns, 3), in the colour space and depth of `header`'s file."""
    from .image_encoders import select_output_encoding

    encoding, pixel_type = select_output_encoding(header, path.suffix)

    def encode_block(block: np.ndarray) -> np.ndarray:
        signal = encoding.encode(block)
        return signal if pixel_type is np.float32 else quantize_pixels(signal, pixel_type)

    write_image(path, _convert_in_blocks(encode_block, linear, pixel_type), encoding, pixel_aspect=header.pixel_aspect)


def copy_exr(source_path: Path, path: Path) -> None:
    """Copy an EXR that Blender wrote, with all its layers, subject to the output guard."""
    from .image_encoders import copy_exr_with_marker

    with write_output(path) as temporary_path:
        copy_exr_with_marker(source_path, temporary_path)
