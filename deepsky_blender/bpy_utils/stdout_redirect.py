"""Suppression of Blender's log in a command's output."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_STDOUT_DESCRIPTOR = 1


@contextmanager
def suppress_stdout() -> Iterator[None]:
    """Redirect the process's standard output to the null device.

    Blender logs every render sample from C code, which `contextlib.redirect_stdout` does not intercept.
    """
    sys.stdout.flush()
    saved_descriptor = os.dup(_STDOUT_DESCRIPTOR)
    with Path(os.devnull).open("w") as null_device:
        os.dup2(null_device.fileno(), _STDOUT_DESCRIPTOR)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved_descriptor, _STDOUT_DESCRIPTOR)
        os.close(saved_descriptor)
