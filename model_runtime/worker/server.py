"""The worker's main loop. Only the worker imports this module, so its threads never run in Blender's process."""

import io
import os
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NoReturn

from ..errors import DeepSkyError
from .protocol import READY_MARKER, Message, Request, read_message, write_message

_SWITCH_INTERVAL_SECONDS = 2e-4
"""How long a foreground call waits for the interpreter lock each time, while a background call is running."""


def _run_request(message: Message) -> Message:
    """Return a message of (result, None) or (None, exception)."""
    try:
        request: Request = message.load_value()
        request.apply_environment()
        return Message.from_value(message.call_id, (request.function(), None))
    except BaseException as error:
        if not isinstance(error, DeepSkyError):
            error.add_note(f"In the worker process:\n{traceback.format_exc()}")
        with suppress(Exception):
            return Message.from_value(message.call_id, (None, error))
        return Message.from_value(message.call_id, (None, RuntimeError(traceback.format_exc())))


def serve_calls(requests: io.FileIO, responses: io.FileIO) -> NoReturn:
    """Run calls until the parent closes `requests`, as the system does for it when it is killed.

    This thread only reads, so it notices that during a call, and the parent never blocks on a full pipe.
    """
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    write_lock = threading.Lock()
    foreground_executor = ThreadPoolExecutor(1)
    background_executor = ThreadPoolExecutor(1)

    def answer_request(message: Message) -> None:
        response = _run_request(message)
        with write_lock:
            write_message(responses, response)

    try:
        responses.write(READY_MARKER)
        while True:
            message = read_message(requests)
            (foreground_executor if message.is_foreground else background_executor).submit(answer_request, message)
    finally:
        # A normal exit would wait for the running call.
        os._exit(0)
