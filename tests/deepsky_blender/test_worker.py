import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import bpy
import deepsky
import pillow_heif
import pytest
from deepsky.deepsky_blender.workflows.estimation_jobs import estimate_lighting_job
from deepsky.model_runtime.errors import WorkerError
from deepsky.model_runtime.jobs import resume_job
from deepsky.model_runtime.worker.dispatch import submit_call
from fixtures.blender_scenes import count_datablocks
from PIL import Image

ENDLESS_CALL = partial(time.sleep, 1000)
PANEL_SCRIPT = """
import json, os, sys, threading
import bpy, deepsky
from deepsky.deepsky_blender.ui.previews import get_summary
from deepsky.model_runtime.worker.dispatch import submit_call
thread_starts = []
sys.addaudithook(lambda event, _: event.startswith("_thread.start_") and thread_starts.append(event))
phone_path, frame_path, plate_path, panorama_path, export_path = sys.argv[1:]
deepsky.register()
operators = bpy.ops.deepsky
scene = bpy.context.scene
operators.choose_plate(filepath=phone_path)
operators.setup_composite()
scene.deepsky.sun_elevation = 0.3
scene.deepsky.sun_intensity = 2
scene.deepsky.sun_reveal = 0.5
get_summary(scene)
operators.make_overcast()
operators.export_hdri(filepath=export_path)
operators.remove_lighting()
operators.choose_plate(filepath=frame_path, is_sequence=True)
scene.deepsky.frames_sampled = 2
operators.estimate_lighting()
operators.choose_plate(filepath=plate_path)
operators.estimate_all()
operators.remove_lighting()
operators.fit_hdri(filepath=panorama_path)
libraries = [name for name in ("onnxruntime", "pillow_heif") if name in sys.modules]
print("result:", json.dumps([libraries, thread_starts]), file=sys.stderr, flush=True)
import functools, time
submit_call(functools.partial(time.sleep, 1000)).get_result()
"""


def wait_until(condition):
    while not condition():
        time.sleep(0.01)


def test_panel_loads_no_runtime_or_thread_and_its_worker_dies_with_it(
    small_plate_path, sequence_paths, hdris, tmp_path
):
    pillow_heif.from_pillow(Image.open(small_plate_path)).save(tmp_path / "phone.heic")
    paths = (tmp_path / "phone.heic", sequence_paths[0], small_plate_path, hdris / "sunrise.exr", tmp_path / "sky.exr")
    command = [sys.executable, "-c", PANEL_SCRIPT, *paths]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as blender:
        output = ""
        while "result:" not in output and (line := blender.stderr.readline()):
            output += line
        blender.kill()
        # The worker also holds this pipe, so it closes only once the worker has exited.
        blender.communicate(timeout=60)
    assert "result:" in output, output
    assert json.loads(output.partition("result:")[2]) == [[], []]


def test_killed_worker_gives_a_message_and_the_next_estimate_succeeds(scene, worker, estimate):
    process_id = submit_call(os.getpid).get_result()
    submit_call(ENDLESS_CALL)

    def kill_during_estimate():
        wait_until(lambda: len(worker._connection._unanswered_calls) > 1)
        os.kill(process_id, signal.SIGKILL)

    initial_counts = count_datablocks()
    with ThreadPoolExecutor(1) as executor, pytest.raises(RuntimeError, match=r"exit status -9 .* Try again"):
        executor.submit(kill_during_estimate)
        bpy.ops.deepsky.estimate_lighting()
    assert count_datablocks() == initial_counts
    assert bpy.ops.deepsky.estimate_lighting() == {"FINISHED"}
    assert scene.deepsky.sun_azimuth == pytest.approx(estimate.azimuth, abs=1e-3)


def test_killed_worker_is_not_taken_for_an_unreadable_frame(scene, sequence_paths):
    bpy.ops.deepsky.choose_plate(filepath=str(sequence_paths[0]), is_sequence=True)
    job = estimate_lighting_job(scene)
    step = next(job)
    submit_call(ENDLESS_CALL)
    call = step.submit_work()
    call.cancel()
    with pytest.raises(WorkerError):
        resume_job(job, call)
    assert not scene.deepsky.token


def test_unregister_stops_the_worker():
    deepsky.register()
    process_id = submit_call(os.getpid).get_result()
    deepsky.unregister()
    with pytest.raises(ProcessLookupError):
        os.kill(process_id, 0)
    assert submit_call(os.getpid).get_result() == os.getpid()
