import os
import signal
import subprocess
import sys
import threading
import time
import venv
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from deepsky.model_runtime.errors import ImageReadError, ModelLoadError, WorkerError
from deepsky.model_runtime.imaging.image_io import read_header
from deepsky.model_runtime.inference.model_registry import get_default_registry
from deepsky.model_runtime.worker.process import WorkerProcess, call_by_name

ENDLESS_CALL = partial(time.sleep, 1000)
PARENT_SCRIPT = """
import os, time
from functools import partial
from deepsky.model_runtime.worker.process import WorkerProcess
NESTED_CODE = '''
import os, time
from functools import partial
from deepsky.model_runtime.worker.process import WorkerProcess
child = WorkerProcess()
child.submit_call(os.getpid).get_result()
call = child.submit_call(partial(time.sleep, 1000))
print("both are busy", flush=True)
call.get_result()
'''
WorkerProcess().submit_call(partial(exec, NESTED_CODE, {})).get_result()
"""


@pytest.fixture
def worker():
    with WorkerProcess() as worker:
        yield worker


def run_call(worker, function, *arguments):
    return worker.submit_call(partial(function, *arguments)).get_result()


def test_calls_share_one_other_process(worker):
    assert run_call(worker, os.getpid) == run_call(worker, call_by_name, "os:getpid") != os.getpid()
    assert run_call(worker, os.getenv, "OPENBLAS_NUM_THREADS") == "1"


def test_large_arrays_cross_in_both_directions_at_once(worker):
    pixels = np.random.default_rng(0).random((1000, 1500, 3), np.float32)
    views = [pixels, pixels[::-1, ::2], pixels.T, pixels[:0]]
    calls = [worker.submit_call(partial(np.negative, view)) for view in views]
    for call, view in reversed(list(zip(calls, views))):
        assert np.array_equal(call.get_result(), -view)
        assert call.get_result().flags.writeable


def test_error_keeps_its_type_and_path(worker, tmp_path):
    with pytest.raises(ImageReadError, match=r"plate\.jpg: there is no such file"):
        run_call(worker, call_by_name, "deepsky.model_runtime.estimation.plate:load_plate", tmp_path / "plate.jpg")
    with pytest.raises(ZeroDivisionError, match="In the worker process"):
        run_call(worker, divmod, 1, 0)


def test_unpicklable_call_or_result_leaves_the_worker_usable(worker):
    process_id = run_call(worker, os.getpid)
    with pytest.raises(TypeError, match="pickle"):
        run_call(worker, print, threading.Lock())
    with pytest.raises(TypeError, match="pickle"):
        run_call(worker, call_by_name, "threading:Lock")
    assert run_call(worker, os.getpid) == process_id


def test_standard_streams_do_not_reach_the_protocol(worker, capfd):
    run_call(worker, os.write, 1, b"from a library")
    run_call(worker, partial(print, flush=True), " and from Python")
    assert run_call(worker, os.read, 0, 100) == b""
    assert capfd.readouterr() == ("", "from a library and from Python\n")


def test_output_of_a_start_up_file_is_skipped(worker, tmp_path, monkeypatch):
    venv.create(tmp_path, symlinks=True)
    next(tmp_path.glob("lib/*/site-packages")).joinpath("banner.pth").write_text("import os; os.write(1, b'Welcome')")
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bin" / "python"))
    assert run_call(worker, abs, -2) == 2


def test_missing_interpreter_is_named(worker, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    with pytest.raises(WorkerError, match=f"Cannot start the worker process with '{tmp_path}"):
        run_call(worker, os.getpid)


def test_crash_fails_every_pending_call_and_the_next_call_succeeds(worker):
    process_id = run_call(worker, os.getpid)
    calls = [worker.submit_call(ENDLESS_CALL), worker.submit_call(os.getpid)]
    os.kill(process_id, signal.SIGTERM)
    for call in calls:
        with pytest.raises(WorkerError, match=f"exit status -{signal.SIGTERM:d}"):
            call.get_result()
    assert run_call(worker, os.getpid) != process_id


def test_foreground_call_overtakes_a_background_call(worker):
    background_call = worker.submit_call(ENDLESS_CALL)
    assert worker.submit_call(partial(abs, -2), is_foreground=True).get_result() == 2
    assert not background_call.is_done()


def test_cancel_kills_the_worker_only_during_the_call(worker):
    finished_call = worker.submit_call(os.getpid)
    process_id = finished_call.get_result()
    finished_call.cancel()
    assert run_call(worker, os.getpid) == process_id
    worker.submit_call(ENDLESS_CALL).cancel()
    with pytest.raises(ProcessLookupError):
        os.kill(process_id, 0)
    assert run_call(worker, abs, -2) == 2


def test_timeout_kills_the_worker(worker):
    with pytest.raises(WorkerError, match=r"timeout of 0\.05 s"):
        worker.submit_call(ENDLESS_CALL).get_result(timeout_seconds=0.05)
    assert run_call(worker, abs, -2) == 2


def test_worker_follows_the_working_directory_and_models_variable(worker, sample, monkeypatch):
    run_call(worker, get_default_registry)
    monkeypatch.chdir(sample.parent)
    assert run_call(worker, read_header, Path(sample.name)).size == read_header(sample).size
    monkeypatch.setenv("DEEPSKY_MODELS", "mistyped")
    with pytest.raises(ModelLoadError, match="mistyped"):
        run_call(worker, get_default_registry)


def test_busy_worker_and_its_child_exit_when_the_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", PARENT_SCRIPT], stderr=subprocess.PIPE, text=True) as parent:
        assert parent.stderr.readline() == "both are busy\n"
        parent.kill()
        # All three processes hold this pipe, so it closes only once all have exited.
        assert parent.communicate(timeout=60)[1] == ""
