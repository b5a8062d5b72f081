"""The overwrite rule: an output replaces only a file that Deep Sky wrote and that nobody has changed since.

A writer puts `OUTPUT_MARKER` in an uncompressed text field of its file. `write_output` then replaces the marker's
zeros with a checksum of the file, so an edited copy that keeps the field no longer counts as an output.
"""

import hashlib
import mmap
import os
import re
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .atomic_write import write_atomically
from .errors import OutputError

_MARKER_PREFIX = "DeepSky-output-"
_CHECKSUM_LENGTH = 32
OUTPUT_MARKER = _MARKER_PREFIX + "0" * _CHECKSUM_LENGTH
_MARKER_PATTERN = re.compile(f"{_MARKER_PREFIX}([0-9a-f]{{{_CHECKSUM_LENGTH}}})".encode())
_PNG_CRC_SIZE = 4


def get_path_key(path: Path) -> str:
    """Return a string that is equal for any two paths that some file system treats as one file."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()


def _compute_checksum(data: mmap.mmap, marker_ends: list[int]) -> bytes:
    """Hash `data`, except each marker's checksum and the bytes after it, where a PNG has that chunk's CRC."""
    digest = hashlib.sha256()
    start = 0
    with memoryview(data) as view:
        for end in marker_ends:
            digest.update(view[start : end - _CHECKSUM_LENGTH])
            start = end + _PNG_CRC_SIZE
        digest.update(view[start:])
    return digest.hexdigest()[:_CHECKSUM_LENGTH].encode()


def is_own_output(path: Path) -> bool:
    """Return whether `path` is a file that `write_output` wrote, with unchanged content."""
    if not path.is_file() or path.stat().st_size == 0:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        checksums = {match.end(): match[1] for match in _MARKER_PATTERN.finditer(data)}
        return bool(checksums) and _compute_checksum(data, list(checksums)) in checksums.values()


def _store_checksum(path: Path) -> None:
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        markers = {match.end(): match[0] for match in _MARKER_PATTERN.finditer(data)}
        checksum = _compute_checksum(data, list(markers))
        for end, marker in markers.items():
            # A marker that has a checksum belongs to a packed file.
            if marker != OUTPUT_MARKER.encode():
                continue
            data[end - _CHECKSUM_LENGTH : end] = checksum
            if data[:4] == b"\x89PNG":
                chunk = data[data.rfind(b"tEXt", 0, end) : end]
                data[end : end + _PNG_CRC_SIZE] = zlib.crc32(chunk).to_bytes(_PNG_CRC_SIZE)


def check_replaceable(path: Path, is_replaceable: Callable[[Path], bool] | None = None) -> None:
    """Raise `OutputError` if something exists at `path` that an output must not replace.

    Args:
        path: The output path.
        is_replaceable: Recognises further files that may be replaced, such as unmarked outputs of release 0.1.
    """
    try:
        if not os.path.lexists(path) or is_own_output(path):
            return
        if is_replaceable and path.is_file() and is_replaceable(path):
            return
    except OSError as error:
        raise OutputError(f"cannot read the existing file ({error.strerror}). Choose another name.", path) from error
    raise OutputError(
        "it exists and is not an unchanged Deep Sky output, so it is not overwritten. Move it or choose another name.",
        path,
    )


def check_outputs(output_paths: Iterable[Path], input_paths: Iterable[Path] = ()) -> None:
    """Raise `OutputError` unless a run's outputs are distinct, differ from its inputs, and are replaceable."""
    input_keys = {get_path_key(path) for path in input_paths}
    output_keys = set()
    for path in output_paths:
        key = get_path_key(path)
        if key in input_keys:
            raise OutputError("it is an input, so it is not overwritten. Choose another name.", path)
        if key in output_keys:
            raise OutputError("two outputs have this path. Give each its own name.", path)
        output_keys.add(key)
        check_replaceable(path)


@contextmanager
def write_output(path: Path, is_replaceable: Callable[[Path], bool] | None = None) -> Iterator[Path]:
    """Yield a temporary path that atomically replaces `path`, if `check_replaceable` permits it.

    The block must write `OUTPUT_MARKER` into the file, or a later run will refuse to replace it.
    """
    check_replaceable(path, is_replaceable)
    with write_atomically(path.resolve() if os.path.islink(path) else path) as temporary_path:  # noqa: PTH114
        yield temporary_path
        _store_checksum(temporary_path)
        # A render can take minutes, during which the user may save a file under this name.
        check_replaceable(path, is_replaceable)
