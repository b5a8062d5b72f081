"""Exceptions that are reported to the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def escape_unprintable(text: str) -> str:
    """Return `text` as one line of valid Unicode. Undecodable bytes of a file name appear as `\\xNN`."""
    decoded = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return decoded.replace("\n", "\\n").replace("\r", "\\r")


class DeepSkyError(Exception):
    """An error that the user can correct. Its string form is one line: `path: message`.

    Attributes:
        message: The cause, without the path.
        path: The file or data-block that the error concerns, if known.
    """

    def __init__(self, message: str, path: str | Path | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.path = path

    def __str__(self) -> str:
        return escape_unprintable(self.message if self.path is None else f"{self.path}: {self.message}")


class ImageReadError(DeepSkyError):
    """An image or video file is missing, damaged or unsupported."""


class ModelLoadError(DeepSkyError):
    """A model file or the inference library cannot be loaded."""


class ValidationError(DeepSkyError):
    """An argument is out of range, or an input is readable but unusable."""


class OutputError(DeepSkyError):
    """An output cannot be written, or would replace a file that must be kept."""


class WorkerError(DeepSkyError):
    """A worker process could not start, exited during a call, or exceeded a timeout."""


@contextmanager
def prefix_errors(path: str | Path | None, replaces: str | Path | None = None) -> Iterator[None]:
    """Set `path` on any `DeepSkyError` raised in the block.

    Args:
        path: The file that the block processes. None leaves errors unchanged.
        replaces: Another name of the same file, which is dropped. Any other earlier path moves into the message.
    """
    try:
        yield
    except DeepSkyError as error:
        if path is not None:
            aliases = {Path(alias) for alias in (path, replaces) if alias is not None}
            if error.path is not None and Path(error.path) not in aliases:
                error.message = f"{error.path}: {error.message}"
            error.path = path
        raise
