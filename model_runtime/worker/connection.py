"""One child process and its pipes. It needs no thread: responses are read when a caller asks for one."""

import io
import math
import os
import selectors
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Generic, TypeVar, cast

from ..errors import WorkerError
from .protocol import Message, Request, read_message, skip_ready_marker, write_message

T = TypeVar("T")

_ROOT_PACKAGE_NAME = __name__.removesuffix(".model_runtime.worker.connection")
_POLL_INTERVAL_SECONDS = 0.01
_EXIT_TIMEOUT_SECONDS = 1.0
_PIPE_SIZE_BYTES = 2**20
_WORKER_VARIABLES = {
    # OpenBLAS's idle threads spin, and take a core from the networks.
    "OPENBLAS_NUM_THREADS": "1",
    # glibc would keep each thread's freed memory apart, and raise its threshold until large arrays fragment the heap.
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(2**19),
    "MALLOC_TRIM_THRESHOLD_": str(2**24),
}

if sys.platform == "win32":
    import _winapi
    import msvcrt

    _CREATION_FLAGS = subprocess.CREATE_NO_WINDOW

    def _is_readable(pipe: io.FileIO) -> bool:
        return _winapi.PeekNamedPipe(msvcrt.get_osfhandle(pipe.fileno()))[0] != 0

else:
    _CREATION_FLAGS = 0

    def _is_readable(pipe: io.FileIO) -> bool:
        with selectors.DefaultSelector() as selector:
            selector.register(pipe, selectors.EVENT_READ)
            return bool(selector.select(0))


def _enlarge_pipe(pipe: io.FileIO) -> None:
    """An array crosses in fewer reads, each of which may wait for the worker's interpreter lock."""
    if sys.platform == "linux":
        import fcntl

        with suppress(PermissionError):  # The user's quota of pipe memory is used up.
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_SIZE_BYTES)


def _start_process(is_quiet: bool) -> "subprocess.Popen[bytes]":
    # Like Blender, the worker ignores PYTHONHOME and PYTHONPATH. It gets the parent's search path, with the wheels.
    command = [sys.executable or "", "-I", f"-Xutf8={sys.flags.utf8_mode}"]
    command += [str(Path(__file__).with_name("__main__.py")), _ROOT_PACKAGE_NAME]
    command += [str(Path(path).absolute()) for path in sys.path if path]
    try:
        return subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if is_quiet else None,
            env=os.environ | _WORKER_VARIABLES,
            creationflags=_CREATION_FLAGS,
            # Ctrl+C in the terminal is for the parent.
            process_group=0,
        )
    except OSError as error:
        raise WorkerError(f"Cannot start the worker process with '{command[0]}' ({error.strerror}).") from error


class RemoteCall(Generic[T]):
    """A `dispatch.PendingCall` in another process."""

    def __init__(self, connection: "Connection") -> None:
        self._connection = connection
        self.response: Message | None = None

    @cached_property
    def _outcome(self) -> tuple[T | None, BaseException | None]:
        return cast(Message, self.response).load_value()

    def _is_running(self) -> bool:
        return self.response is None and not self._connection.is_closed

    def is_done(self) -> bool:
        while self._is_running() and self._connection.has_response():
            self._connection.receive_response()
        return not self._is_running()

    def get_result(self, timeout_seconds: float | None = None) -> T:
        """Raises `WorkerError` if the process exits, or is killed because `timeout_seconds` have passed."""
        deadline = time.monotonic() + (math.inf if timeout_seconds is None else timeout_seconds)
        while deadline < math.inf and not self.is_done():
            if time.monotonic() > deadline:
                self._connection.close()
                raise WorkerError(f"The worker process gave no result within the timeout of {timeout_seconds:g} s.")
            time.sleep(_POLL_INTERVAL_SECONDS)
        while self._is_running():
            self._connection.receive_response()
        if self.response is None:
            status = self._connection.process.returncode
            raise WorkerError(f"The worker process stopped with exit status {status} before it finished. Try again.")
        result, error = self._outcome
        if error is not None:
            raise error
        return cast(T, result)

    def cancel(self) -> None:
        """Kill the process unless the call is done, since neither a decoder nor a network can be interrupted."""
        if not self.is_done():
            self._connection.close()


class Connection:
    """Starts the process. Once it has exited or been killed, every call without a response raises `WorkerError`."""

    def __init__(self, is_quiet: bool) -> None:
        self.process = _start_process(is_quiet)
        self._requests = cast(io.FileIO, self.process.stdin)
        self._responses = cast(io.FileIO, self.process.stdout)
        _enlarge_pipe(self._requests)
        _enlarge_pipe(self._responses)
        self._is_ready = False
        self._call_ids = count()
        self._unanswered_calls: dict[int, RemoteCall] = {}

    @property
    def is_closed(self) -> bool:
        return self._responses.closed

    def close(self) -> None:
        self.process.kill()
        self._requests.close()
        self._responses.close()
        self.process.wait()

    @contextmanager
    def _close_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            # The pipes close before the process ends, and a kill would replace its exit status.
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_EXIT_TIMEOUT_SECONDS)
            self.close()
        except BaseException:
            # An interrupt can leave part of a message in a pipe.
            self.close()
            raise

    def send_request(self, function: Callable[[], T], is_foreground: bool) -> RemoteCall[T]:
        message = Message.from_value(next(self._call_ids), Request.from_function(function), is_foreground)
        call: RemoteCall[T] = RemoteCall(self)
        self._unanswered_calls[message.call_id] = call
        with self._close_on_failure():
            write_message(self._requests, message)
        return call

    def has_response(self) -> bool:
        with self._close_on_failure():
            if not self._is_ready and _is_readable(self._responses):
                self._wait_until_ready()
            return self._is_ready and _is_readable(self._responses)
        return False

    def _wait_until_ready(self) -> None:
        if not self._is_ready:
            skip_ready_marker(self._responses)
            self._is_ready = True

    def receive_response(self) -> None:
        """Wait for the next response, and give it to its call."""
        with self._close_on_failure():
            self._wait_until_ready()
            message = read_message(self._responses)
            self._unanswered_calls.pop(message.call_id).response = message
