import subprocess
import sys
from types import SimpleNamespace

import bpy
import deepsky
import numpy as np
import pytest
from deepsky.deepsky_blender.bpy_utils.stdout_redirect import suppress_stdout
from deepsky.model_runtime.geometry.camera import get_pixel_centres
from deepsky.model_runtime.imaging.colour import srgb_to_linear
from deepsky.model_runtime.worker.dispatch import replace_worker
from deepsky.model_runtime.worker.process import WorkerProcess
from fixtures.blender_scenes import (
    FRAME_COUNT,
    FRAME_GAINS,
    PANNING_CAMERA,
    PANNING_HEADINGS,
    PANNING_POSITION,
    PLATE_SIZE,
    apply_clear_sun,
    run_collection_command,
    set_up_sunny_composite,
    to_8_bit,
)
from mathutils import Matrix
from PIL import Image

RENDER_SCRIPT = """
import bpy, os, sys
bpy.ops.wm.open_mainfile(filepath=os.path.abspath("scene.blend"))
scene = bpy.context.scene
scene.render.image_settings.file_format = "OPEN_EXR"
for frame in sys.argv[1:]:
    scene.frame_set(int(frame))
    scene.render.filepath = f"//{frame}.exr"
    bpy.ops.render.render(write_still=True)
"""
BLACK_FRAME_INDEX = 4


@pytest.fixture(scope="session")
def worker():
    """One worker process for all tests, so that the models load once."""
    with WorkerProcess() as worker:
        yield worker


@pytest.fixture
def scene(sample, worker, request):
    """A camera with the sample as its plate, and a user's world named "Mine".

    A patch does not reach another process, so a test that uses `monkeypatch` runs without the worker.
    """
    bpy.ops.wm.read_factory_settings(use_empty=True)
    deepsky.register()
    replace_worker(None if "monkeypatch" in request.fixturenames else worker)
    scene = bpy.context.scene
    scene.world = bpy.data.worlds.new("Mine")
    scene.render.engine = "CYCLES"
    scene.cycles.samples = 16
    scene.cycles.use_denoising = False
    bpy.ops.object.camera_add(location=(0, -6, 1.6), rotation=(np.pi / 2, 0, 0))
    scene.camera = bpy.context.object
    scene.camera.data.background_images.new().image = bpy.data.images.load(str(sample))
    yield scene
    replace_worker(None)
    deepsky.unregister()


@pytest.fixture
def estimated_scene(scene):
    assert bpy.ops.deepsky.estimate_lighting() == {"FINISHED"}
    return scene


@pytest.fixture
def sunny_scene(estimated_scene):
    apply_clear_sun(estimated_scene)
    return estimated_scene


@pytest.fixture
def small_plate_path(sample, tmp_path):
    Image.open(sample).resize(PLATE_SIZE, Image.LANCZOS).save(tmp_path / "small.png")
    return tmp_path / "small.png"


@pytest.fixture
def composite_scene(scene, small_plate_path):
    set_up_sunny_composite(scene, small_plate_path)
    return scene


@pytest.fixture
def render_scene(tmp_path, read_pixels):
    """A function that renders the current scene and returns linear pixels."""

    def render_scene(size=None, file_format="OPEN_EXR"):
        settings = bpy.context.scene.render
        if size:
            settings.resolution_x, settings.resolution_y = size
        settings.image_settings.file_format = file_format
        settings.filepath = str(tmp_path / "render")
        with suppress_stdout():
            bpy.ops.render.render(write_still=True)
        return read_pixels(tmp_path / f"render.{file_format[-3:].lower()}")

    return render_scene


@pytest.fixture
def render_without_addon(tmp_path, read_pixels):
    """A function that saves the scene and renders frames of it in a process that has no add-on."""

    def render_without_addon(frames):
        directory = tmp_path / "farm"
        directory.mkdir()
        bpy.ops.wm.save_as_mainfile(filepath=str(directory / "scene.blend"), copy=True)
        command = [sys.executable, "-c", RENDER_SCRIPT, *map(str, frames)]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
        return [read_pixels(directory / f"{frame}.exr") for frame in frames]

    return render_without_addon


@pytest.fixture(scope="session")
def sequence_paths(sample, tmp_path_factory):
    """A static camera's frames, numbered from 101 and scaled by `FRAME_GAINS`. The fifth is black."""
    directory = tmp_path_factory.mktemp("take 2")
    linear_pixels = srgb_to_linear(np.asarray(Image.open(sample).resize(PLATE_SIZE)) / 255)
    for index, gain in enumerate(FRAME_GAINS):
        pixels = to_8_bit(linear_pixels * (0 if index == BLACK_FRAME_INDEX else gain))
        Image.fromarray(pixels.astype(np.uint8)).save(directory / f"v2_{101 + index:04}.png")
    return sorted(directory.iterdir())


@pytest.fixture(scope="session")
def movie_path(sequence_paths):
    """The same frames as a lossless movie at 30 frames per second."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    path = sequence_paths[0].with_name("take.mkv")
    strip = scene.sequence_editor_create().strips.new_image("Take", str(sequence_paths[0]), 1, 1)
    for frame_path in sequence_paths[1:]:
        strip.elements.append(frame_path.name)
    scene.frame_end = FRAME_COUNT
    scene.view_settings.view_transform = "Standard"
    settings = scene.render
    if bpy.app.version >= (5, 0):
        settings.image_settings.media_type = "VIDEO"
    settings.image_settings.file_format = "FFMPEG"
    settings.ffmpeg.format = "MKV"
    settings.ffmpeg.codec = "FFV1"
    settings.resolution_x, settings.resolution_y = PLATE_SIZE
    settings.fps = 30
    settings.dither_intensity = 0
    settings.filepath = str(path)
    with suppress_stdout():
        bpy.ops.render.render(animation=True)
    return path


@pytest.fixture
def panning_scene(scene, render_photo, tmp_path):
    """A keyframed camera that pans through `PANNING_HEADINGS`, with its clip `pan1.png`, `pan2.png` and so on."""
    for frame, heading in enumerate(PANNING_HEADINGS, 1):
        rays = PANNING_CAMERA.get_rays(get_pixel_centres(*PLATE_SIZE[::-1]), 1.5, heading)
        Image.fromarray(render_photo(PANNING_POSITION, rays)).save(tmp_path / f"pan{frame}.png")
        scene.camera.matrix_world = Matrix(PANNING_CAMERA.get_pose(PANNING_POSITION, heading).tolist())
        scene.camera.keyframe_insert("rotation_euler", frame=frame)
    scene.camera.data.angle_x = PANNING_CAMERA.fov
    scene.frame_set(1)
    bpy.ops.deepsky.choose_plate(filepath=str(tmp_path / "pan1.png"), is_sequence=True)
    return scene


@pytest.fixture(scope="session")
def collection_output(colmap_site, tmp_path_factory):
    """The output directory and standard error of one run of `deepsky collection`."""
    directory = tmp_path_factory.mktemp("collection")
    result = run_collection_command(colmap_site, directory)
    assert not result.returncode, result.stderr
    return SimpleNamespace(directory=directory, stderr=result.stderr)


@pytest.fixture
def collection_scene(collection_output, scene):
    """The command's .blend file, open at the editable scene."""
    bpy.ops.wm.open_mainfile(filepath=str(collection_output.directory / "scene.blend"))
    bpy.ops.deepsky.leave_farm_scene()
    bpy.context.scene.cycles.use_denoising = False
    return bpy.context.scene
