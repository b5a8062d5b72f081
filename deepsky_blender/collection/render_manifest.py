"""The record of what Render All has written in a directory. Blender writes those files, so they carry no marker."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ...model_runtime.atomic_write import write_atomically
from ...model_runtime.errors import OutputError
from ...model_runtime.output_guard import check_replaceable
from ..bpy_utils.file_digests import compute_file_digest

_FILENAME = "deepsky-renders.json"
_COPY_TOLERANCE_SECONDS = 1
"""How much later than its manifest a file may be, if both were copied without their modification times."""


@dataclass
class RenderManifest:
    """The renders in one directory.

    Attributes:
        path: The manifest's file.
        written: The filenames that Render All has ever written.
        completed: Those that an unfinished run has written.
        digests: The SHA-256 of each file as it was written.
        release_time: For a manifest of release 0.1, which has no digests, its modification time in seconds.
    """

    path: Path
    written: set[str] = field(default_factory=set)
    completed: set[str] = field(default_factory=set)
    digests: set[str] = field(default_factory=set)
    release_time: float | None = None

    def save(self) -> None:
        record = {"written": sorted(self.written), "done": sorted(self.completed), "sha256": sorted(self.digests)}
        with write_atomically(self.path) as temporary_path:
            temporary_path.write_text(json.dumps(record))

    def is_unchanged(self, path: Path) -> bool:
        """Return whether the file holds exactly what Render All wrote."""
        return compute_file_digest(path) in self.digests

    def adopt_release_file(self, path: Path) -> None:
        """Record a file as a render of release 0.1, if it was not modified after that release saved the manifest."""
        if self.release_time and path.is_file() and path.stat().st_mtime <= self.release_time + _COPY_TOLERANCE_SECONDS:
            self.digests.add(compute_file_digest(path))

    @contextmanager
    def write_render(self, path: Path) -> Iterator[Path]:
        """Yield a temporary path that replaces `path`, unless that is a file which Render All did not write."""
        with write_atomically(path) as temporary_path:
            yield temporary_path
            check_replaceable(path, self.is_unchanged)
            # The digest is recorded before the file exists, so that an interruption never leaves an unlisted file.
            self.written.add(path.name)
            self.digests.add(compute_file_digest(temporary_path))
            self.save()
        self.completed.add(path.name)
        self.save()


def read_manifest(output_directory: Path) -> RenderManifest:
    """Return the directory's manifest, which is empty if Render All has not run there."""
    path = output_directory / _FILENAME
    if not path.exists():
        return RenderManifest(path)
    try:
        record = json.loads(path.read_text())
        manifest = RenderManifest(path, set(record["written"]), set(record["done"]), set(record.get("sha256", ())))
        if "sha256" not in record:
            manifest.release_time = path.stat().st_mtime
            for filename in manifest.written:
                manifest.adopt_release_file(output_directory / filename)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise OutputError("The render manifest is damaged. Choose an empty directory.", path) from error
    return manifest
