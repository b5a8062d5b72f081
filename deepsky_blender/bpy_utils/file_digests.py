"""Checksums of files that Blender writes, which cannot carry the output guard's marker."""

import hashlib
from pathlib import Path


def compute_file_digest(path: Path) -> str:
    """Return the file's SHA-256 as hexadecimal digits."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
