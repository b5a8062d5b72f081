"""EXR, PNG, TIFF, DPX and Radiance files through OpenImageIO 3.0 or later.

No global OpenImageIO attribute is set: inside Blender, the library is shared with Blender's own readers.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio
from PIL import Image

from .colour_profiles import detect_encoding
from .exif import read_exif_tags
from .image_header import ImageHeader, OpenedImage, check_pixel_count
from .png_chunks import read_png_tags

_BEAUTY_LAYER_PATTERNS = ("", "rgba", "rgb", "beauty", "composite.combined", "*combined", "*.rgba", "*combined.*", "*")
"""Lower-case layer names, in order of preference."""
_RGB_CHANNEL_NAMES = (("r", "g", "b"), ("red", "green", "blue"))
_DPX_FILE_SIZE_FIELD = slice(16, 20)
_DPX_UNDEFINED = 0xFFFFFFFF


@dataclass(frozen=True)
class _Layer:
    """The channels of one grey or RGB image within a file."""

    name: str
    part_index: int
    channel_indices: list[int]


@contextmanager
def alias_as_utf8(path: Path) -> Iterator[str]:
    """Yield a name for `path` that OpenImageIO accepts: its own if that is valid UTF-8, or a temporary link."""
    name = str(path)
    if name.encode(errors="replace").decode() == name:
        yield name
        return
    with tempfile.TemporaryDirectory() as temporary_directory:
        link = Path(temporary_directory) / f"image{path.suffix.encode(errors='ignore').decode()}"
        link.symlink_to(path.absolute())
        yield str(link)


@contextmanager
def open_input(path: Path) -> Iterator[Any]:
    """Yield an `ImageInput`, or raise `ValueError` if no plugin recognises the file."""
    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)
    with alias_as_utf8(path) as name:
        file = oiio.ImageInput.open(name, config)
        if file is None:
            raise ValueError(oiio.geterror())
        try:
            yield file
        finally:
            file.close()


def read_part_specs(file: Any) -> list[Any]:
    """Return the `ImageSpec` of each part of an EXR, or of the first image in any other file."""
    specs = [oiio.ImageSpec(file.spec())]
    while file.format_name() == "openexr" and file.seek_subimage(len(specs), 0):
        specs.append(oiio.ImageSpec(file.spec()))
    return specs


def _read_tags(spec: Any) -> dict[str, Any]:
    tags = {}
    for attribute in spec.extra_attribs:
        # Text in another character set, such as a Latin-1 copyright, is never needed.
        with suppress(UnicodeDecodeError):
            # In OpenImageIO 3.0 and 3.1, `value` crashes on the null string of an unknown ICC platform.
            is_text = attribute.type.basetype == oiio.STRING
            tags[attribute.name] = spec.get_string_attribute(attribute.name) if is_text else attribute.value
    return tags


def _list_rgb_layers(specs: list[Any]) -> Iterator[_Layer]:
    for part_index, spec in enumerate(specs):
        names = [name.lower() for name in spec.channelnames]
        part_name = spec.get_string_attribute("name").lower() if len(specs) > 1 else ""
        for layer_name in dict.fromkeys(name.rpartition(".")[0] for name in names):
            for suffixes in _RGB_CHANNEL_NAMES:
                rgb_names = [f"{layer_name}.{suffix}" if layer_name else suffix for suffix in suffixes]
                if set(rgb_names) <= set(names):
                    yield _Layer(layer_name or part_name, part_index, [names.index(name) for name in rgb_names])


def _select_beauty_layer(specs: list[Any]) -> _Layer:
    """Return the finished image among a file's parts and passes."""
    layers = list(_list_rgb_layers(specs))
    matches = (layer for pattern in _BEAUTY_LAYER_PATTERNS for layer in layers if fnmatchcase(layer.name, pattern))
    return next(matches, _Layer("", 0, [0, 1, 2] if specs[0].nchannels >= 3 else [0]))


def _read_tiff_exif(path: Path) -> dict[str, Any]:
    """OpenImageIO 3.0 does not read a TIFF's GPS directory."""
    with path.open("rb") as file:

        def load_exif() -> Image.Exif:
            exif = Image.Exif()
            exif.load_from_fp(file)
            return exif

        return read_exif_tags(load_exif)


def _check_dpx_size(path: Path) -> None:
    """OpenImageIO 3.0 and 3.1 read a truncated DPX without an error."""
    with path.open("rb") as file:
        header = file.read(_DPX_FILE_SIZE_FIELD.stop)
    declared_size = int.from_bytes(header[_DPX_FILE_SIZE_FIELD], "big" if header.startswith(b"SDPX") else "little")
    if path.stat().st_size < declared_size < _DPX_UNDEFINED:
        raise EOFError(f"the header declares {declared_size} bytes")


def _decode_layer(path: Path, layer: _Layer, spec: Any, window: Any) -> np.ndarray:
    """Return the layer's pixels within `window`. Those outside the data window are 0."""
    first_channel = min(layer.channel_indices)
    pixel_type = spec.channelformat(first_channel)
    with open_input(path) as file:
        if file.format_name() == "dpx":
            _check_dpx_size(path)
        pixels = file.read_image(layer.part_index, 0, first_channel, max(layer.channel_indices) + 1, pixel_type)
        if pixels is None or file.has_error:
            raise OSError(file.geterror())
    channel_offsets = [index - first_channel for index in layer.channel_indices]
    if channel_offsets != list(range(pixels.shape[2])):
        pixels = np.ascontiguousarray(pixels[..., channel_offsets])
    if window == spec.roi:
        return pixels
    display = oiio.ImageBuf(oiio.ImageSpec(window.width, window.height, pixels.shape[2], pixel_type))
    oiio.ImageBufAlgo.paste(display, spec.x - window.xbegin, spec.y - window.ybegin, 0, 0, oiio.ImageBuf(pixels))
    return np.asarray(display.get_pixels(pixel_type))


def open_with_oiio(path: Path) -> OpenedImage:
    with open_input(path) as file:
        file_format = file.format_name()
        specs = read_part_specs(file)
    layer = _select_beauty_layer(specs)
    spec = specs[layer.part_index]
    check_pixel_count(spec.width, spec.height)
    # Writers often put the colour tags of a multi-part file only in its first part.
    tags = _read_tags(specs[0]) | _read_tags(spec)
    tags.pop("CICP", None)
    if file_format == "png":
        tags |= read_png_tags(path)
    elif file_format == "tiff":
        tags |= _read_tiff_exif(path)
    window = spec.roi_full if file_format == "openexr" else spec.roi
    pixel_type = spec.channelformat(layer.channel_indices[0])
    is_float = pixel_type.basetype in (oiio.HALF, oiio.FLOAT, oiio.DOUBLE)
    has_alpha = spec.alpha_channel >= 0
    colour_channel_count = spec.nchannels - 1 if has_alpha else spec.nchannels
    header = ImageHeader(
        (window.width, window.height),
        tags,
        is_blender_readable=window == spec.roi,
        is_high_bit_depth=pixel_type.size() > 1,
        encoding=detect_encoding(tags, file_format, is_float),
        file_format=file_format,
        is_float=is_float,
        has_alpha=has_alpha,
        has_layers=len(specs) > 1 or bool(layer.name) or colour_channel_count > len(layer.channel_indices),
    )
    return OpenedImage(header, partial(_decode_layer, path, layer, spec, window))
