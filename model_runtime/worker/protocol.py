"""The messages on the worker's pipes: a call identifier and a pickle.

Arrays are pickled out of band, so that their memory is written to the pipe, and read from it, without a further copy.
"""

import io
import os
import pickle
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

READY_MARKER = b"\0Deep Sky worker ready\n"
"""Precedes the first response. The interpreter's start-up files may have printed to the pipe before it."""
_MODELS_VARIABLE = "DEEPSKY_MODELS"
_HEADER = struct.Struct("<Q?I")
"""The call identifier, whether it is a foreground call, and the number of buffers. Their sizes follow."""


@dataclass(frozen=True)
class Request:
    """A call, with the state of the parent process that it depends on, which can change after the worker starts."""

    function: Callable[[], Any]
    working_directory: str
    models_variable: str

    @staticmethod
    def from_function(function: Callable[[], Any]) -> "Request":
        working_directory = os.curdir
        with suppress(FileNotFoundError):
            working_directory = os.getcwd()  # noqa: PTH109 (a string is pickled faster)
        return Request(function, working_directory, os.environ.get(_MODELS_VARIABLE, ""))

    def apply_environment(self) -> None:
        with suppress(OSError):
            os.chdir(self.working_directory)
        if os.environ.get(_MODELS_VARIABLE, "") != self.models_variable:
            os.environ[_MODELS_VARIABLE] = self.models_variable


@dataclass(frozen=True)
class Message:
    """`buffers` holds a pickle, followed by its out-of-band data."""

    call_id: int
    is_foreground: bool
    buffers: Sequence[bytes | bytearray | memoryview]

    @staticmethod
    def from_value(call_id: int, value: object, is_foreground: bool = False) -> "Message":
        array_buffers: list[pickle.PickleBuffer] = []
        data = pickle.dumps(value, 5, buffer_callback=array_buffers.append)
        return Message(call_id, is_foreground, [data, *(buffer.raw() for buffer in array_buffers)])

    def load_value(self) -> Any:
        return pickle.loads(self.buffers[0], buffers=self.buffers[1:])


def _read_exactly(pipe: io.FileIO, byte_count: int) -> bytearray:
    data = bytearray(byte_count)
    remainder = memoryview(data)
    while remainder:
        read_count = pipe.readinto(remainder)
        if not read_count:
            raise EOFError(f"The pipe closed with {len(remainder)} of {byte_count} bytes unread.")
        remainder = remainder[read_count:]
    return data


def skip_ready_marker(pipe: io.FileIO) -> None:
    data = _read_exactly(pipe, len(READY_MARKER))
    while data != READY_MARKER:
        data = data[1:] + _read_exactly(pipe, 1)


def read_message(pipe: io.FileIO) -> Message:
    """Read one message from an unbuffered pipe. Raises `EOFError` if the other process has closed it."""
    call_id, is_foreground, buffer_count = _HEADER.unpack(_read_exactly(pipe, _HEADER.size))
    sizes = struct.unpack(f"<{buffer_count}Q", _read_exactly(pipe, 8 * buffer_count))
    return Message(call_id, is_foreground, [_read_exactly(pipe, size) for size in sizes])


def write_message(pipe: io.FileIO, message: Message) -> None:
    """Write one message to an unbuffered pipe. Raises `OSError` if the other process has closed it."""
    sizes = [len(buffer) for buffer in message.buffers]
    header = _HEADER.pack(message.call_id, message.is_foreground, len(sizes)) + struct.pack(f"<{len(sizes)}Q", *sizes)
    for buffer in (header + message.buffers[0], *message.buffers[1:]):
        remainder = memoryview(buffer)
        while remainder:
            remainder = remainder[pipe.write(remainder) :]
