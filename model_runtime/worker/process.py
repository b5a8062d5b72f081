"""A worker process that starts on its first call, and again after it has stopped."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from .connection import Connection, RemoteCall

T = TypeVar("T")


class WorkerProcess:
    """A `dispatch.Worker`. As a context manager, it stops at the end of the block. It also stops if its parent dies.

    Args:
        is_quiet: Discard what the process prints, which otherwise goes to standard error.
    """

    def __init__(self, is_quiet: bool = False) -> None:
        self._is_quiet = is_quiet
        self._connection: Connection | None = None

    def __enter__(self) -> "WorkerProcess":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.stop()

    def submit_call(self, function: Callable[[], T], is_foreground: bool = False) -> "RemoteCall[T]":
        """Send a picklable `function`. Foreground calls have a thread of their own, beside that of the others."""
        # Its imports take several milliseconds, which enabling the add-on should not pay.
        from .connection import Connection

        if self._connection is None or self._connection.process.poll() is not None:
            self.stop()
            self._connection = Connection(self._is_quiet)
        return self._connection.send_request(function, is_foreground)

    def stop(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def call_by_name(qualified_name: str, *arguments: object) -> Any:
    """Call the function `module:name`. Submitting this lets the parent avoid importing that module."""
    module_name, function_name = qualified_name.split(":")
    return getattr(import_module(module_name), function_name)(*arguments)
