"""Atomic file replacement: a failed write leaves no partial file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import OutputError


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that is renamed to `path` if the block ends without an exception.

    This replaces any existing file. For a path that the user chose, use `output_guard.write_output`.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".deepsky-") as temporary_directory:
            temporary_path = Path(temporary_directory) / f"new{path.suffix}"
            yield temporary_path
            temporary_path.replace(path)
    except OSError as error:
        raise OutputError(f"cannot write the file ({error.strerror or error}). Choose another path.", path) from error
