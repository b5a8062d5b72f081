"""Routing of calls: to the worker process while one is active, and otherwise to this process.

A call is a picklable function of no arguments, usually a `functools.partial` of a module-level function of
`model_runtime`. Its result or exception is pickled too. No worker is active in the worker, so nested calls are direct.
"""

from collections.abc import Callable
from functools import cached_property, partial, wraps
from typing import Generic, ParamSpec, Protocol, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class PendingCall(Protocol[T_co]):
    def is_done(self) -> bool:
        """Return whether `get_result` would not wait for another process."""

    def get_result(self) -> T_co:
        """Wait for the call, and return its result or raise its exception."""

    def cancel(self) -> None:
        """Abort the call, unless it is done."""


class Worker(Protocol):
    def submit_call(self, function: Callable[[], T], is_foreground: bool = False) -> PendingCall[T]: ...

    def stop(self) -> None: ...


class LocalCall(Generic[T]):
    """A call in this process. It runs when its result is first requested."""

    def __init__(self, function: Callable[[], T]) -> None:
        self._function = function

    @cached_property
    def _result(self) -> T:
        return self._function()

    def is_done(self) -> bool:
        return True

    def get_result(self) -> T:
        return self._result

    def cancel(self) -> None:
        pass


_active_worker: Worker | None = None


def replace_worker(worker: Worker | None) -> Worker | None:
    """Route all further calls to `worker`, or to this process if it is None. Return the previous worker."""
    global _active_worker
    previous_worker = _active_worker
    _active_worker = worker
    return previous_worker


def submit_call(function: Callable[[], T], is_foreground: bool = False) -> PendingCall[T]:
    """Start a call without waiting for it.

    Background calls run in order, so each finds what the earlier ones have cached. Foreground calls run in order
    beside them, and must be short, since sliders wait for them.
    """
    return LocalCall(function) if _active_worker is None else _active_worker.submit_call(function, is_foreground)


def await_earlier_calls() -> None:
    """Do nothing. As a background call, it is done once all earlier ones are."""


def runs_in_worker(function: Callable[P, T]) -> Callable[P, T]:
    """Route a module-level function or a method to the worker, as a foreground call whose result is awaited."""

    @wraps(function)
    def call_function(*arguments: P.args, **keywords: P.kwargs) -> T:
        if _active_worker is None:
            return function(*arguments, **keywords)
        call = partial(call_function, *arguments, **keywords)
        return _active_worker.submit_call(call, is_foreground=True).get_result()

    return call_function
