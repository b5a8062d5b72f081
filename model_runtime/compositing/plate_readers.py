"""Picklable functions that decode a plate. The worker caches recent plates, because every composite stage reads one."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from ..errors import prefix_errors
from ..estimation.plate import WORKING_SIZE
from ..imaging.image_io import (
    DETAIL_SIZE,
    DecodedImage,
    ImageHeader,
    decode_stored_pixels,
    read_header,
    read_stored_pixels,
    read_tiles,
)
from ..worker.dispatch import runs_in_worker

ImageSource = Path | bytes
"""A file's path, or the contents of a packed file."""
SourceVersion = tuple[int, int] | None
PlateReader = Callable[[], DecodedImage]

_CACHED_HEADER_COUNT = 4
_CACHED_IMAGE_COUNT = 2
_MAX_RETAINED_BYTES = 40_000_000


@contextmanager
def open_as_file(source: ImageSource) -> Iterator[Path]:
    if isinstance(source, Path):
        yield source
        return
    with tempfile.TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory) / "packed"
        path.write_bytes(source)
        yield path


def get_source_version(source: ImageSource | None) -> SourceVersion:
    """Return the modification time and size of a file on disk, which change when it is retouched."""
    if not isinstance(source, Path) or not source.is_file():
        return None
    status = source.stat()
    return status.st_mtime_ns, status.st_size


@lru_cache(_CACHED_HEADER_COUNT)
def _read_header_version(source: ImageSource, _version: SourceVersion) -> ImageHeader:
    with open_as_file(source) as path:
        return read_header(path)


def read_source_header(source: ImageSource) -> ImageHeader:
    """Return a file's header. The calling process caches it, and so need not ask the worker again."""
    return _read_header_version(source, get_source_version(source))


_retained_pixels: dict[tuple[ImageSource, SourceVersion], tuple[np.ndarray, ImageHeader]] = {}
"""The last file's stored pixels, so that reading it at `DETAIL_SIZE` needs no second decode."""


def _select_retained_pixels(stored: np.ndarray) -> np.ndarray:
    """Return `stored`, or if that is too large to keep, its nearest pixels at `DETAIL_SIZE`."""
    if stored.nbytes <= _MAX_RETAINED_BYTES:
        return stored
    scale = min(DETAIL_SIZE / max(stored.shape[:2]), 1)
    for axis, size in enumerate(stored.shape[:2]):
        count = max(round(size * scale), 1)
        stored = stored.take(((np.arange(count) + 0.5) * size / count).astype(int), axis)
    return stored


def _read_pixels(source: ImageSource, version: SourceVersion, size: int) -> tuple[np.ndarray, ImageHeader]:
    if size == DETAIL_SIZE and (retained := _retained_pixels.get((source, version))):
        return retained
    _retained_pixels.clear()
    with open_as_file(source) as path:
        stored, header = read_stored_pixels(path, max(size, DETAIL_SIZE))
    _retained_pixels[source, version] = _select_retained_pixels(stored), header
    return stored, header


@runs_in_worker
def _read_source_tiles(source: ImageSource) -> np.ndarray:
    with open_as_file(source) as path:
        return read_tiles(path)


def _decode_version(source: ImageSource, version: SourceVersion, pixel_aspect: float | None, size: int) -> DecodedImage:
    stored, header = _read_pixels(source, version, size)
    if pixel_aspect:
        header = replace(header, tags=header.tags | {"PixelAspectRatio": pixel_aspect})
    return decode_stored_pixels(stored, header, size, partial(_read_source_tiles, source))


_decode_cached_version = lru_cache(_CACHED_IMAGE_COUNT)(_decode_version)


@runs_in_worker
def read_source(
    source: ImageSource, name: str, stored_pixel_aspect: float | None = None, size: int = WORKING_SIZE
) -> DecodedImage:
    """Decode a file at up to `size` on a side. Errors name the file as `name`."""
    decode = _decode_cached_version if size <= WORKING_SIZE else _decode_version
    with prefix_errors(name):
        return decode(source, get_source_version(source), stored_pixel_aspect, size)


@dataclass(frozen=True)
class ConstantReader:
    """A `PlateReader` of an image that Blender has decoded."""

    image: DecodedImage

    def __call__(self) -> DecodedImage:
        return self.image
