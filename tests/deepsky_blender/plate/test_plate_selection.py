import os
import shutil

import bpy
import pytest
from deepsky.deepsky_blender.plate.plate_reader import get_plate
from deepsky.deepsky_blender.workflows.estimation_jobs import estimate_lighting_job, get_plate_warnings
from deepsky.model_runtime.jobs import run_job
from fixtures.blender_scenes import FRAME_COUNT, PLATE_SIZE
from PIL import Image


@pytest.mark.parametrize(("frame", "expected"), [(120, FRAME_COUNT), (0, 1), (5, 5)])
def test_playhead_moves_into_clip(scene, sequence_paths, frame, expected):
    scene.frame_set(frame)
    bpy.ops.deepsky.choose_plate(filepath=str(sequence_paths[0]), is_sequence=True)
    assert scene.frame_current == expected


def test_gap_is_reported_until_frame_is_restored(scene, sequence_paths, tmp_path):
    paths = [shutil.copy(sequence_paths[index], tmp_path) for index in (0, 1, 3)]
    bpy.ops.deepsky.choose_plate(filepath=paths[0], is_sequence=True)
    (warning,) = run_job(estimate_lighting_job(scene))
    assert warning.startswith("v2_0103.png: this frame is missing")
    shutil.copy(sequence_paths[2], tmp_path)
    bpy.ops.deepsky.choose_plate(filepath=paths[0], is_sequence=True)
    assert (get_plate_warnings(scene), scene.frame_end) == ([], 4)


def test_unusable_plates_and_points_are_refused_by_value(composite_scene, small_plate_path, tmp_path):
    expected = get_plate(composite_scene)
    Image.open(small_plate_path).resize((8, 6)).save(tmp_path / "tiny_1.png")
    for is_sequence in (False, True):
        with pytest.raises(RuntimeError, match=r"^Error: tiny_1\.png: image size 8×6 is too small.*\n$"):
            bpy.ops.deepsky.choose_plate(filepath=str(tmp_path / "tiny_1.png"), is_sequence=is_sequence)
    latin_path = shutil.copy(small_plate_path, tmp_path / os.fsdecode(b"caf\xe9.png"))
    with pytest.raises(RuntimeError, match=r"caf\\xe9\.png: the filename is not valid UTF-8"):
        bpy.ops.deepsky.choose_plate(filepath=str(latin_path))
    assert get_plate(composite_scene) == expected
    assert (composite_scene.render.resolution_x, composite_scene.render.resolution_y) == PLATE_SIZE
    with pytest.raises(RuntimeError, match=r"second=\(80, 0\.5\) is off the plate"):
        bpy.ops.deepsky.match_shade(first=(0.5, 0.9), second=(80, 0.5))
    composite_scene.camera.data.background_images[0].image = bpy.data.images.load(str(tmp_path / "tiny_1.png"))
    with pytest.raises(RuntimeError, match=r"tiny_1\.png: image size 8×6 is too small"):
        bpy.ops.deepsky.setup_composite()


def test_linked_camera_is_refused_a_plate_and_uses_its_own(scene, small_plate_path, tmp_path):
    bpy.ops.deepsky.choose_plate(filepath=str(small_plate_path))
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {scene.camera})
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, linked):
        linked.objects = ["Camera"]
    scene.collection.objects.link(linked.objects[0])
    scene.camera = linked.objects[0]
    with pytest.raises(RuntimeError, match=r"'Camera' is linked from another file"):
        bpy.ops.deepsky.choose_plate(filepath=str(small_plate_path))
    bpy.ops.deepsky.setup_composite()
    assert (scene.camera, get_plate(scene).library) == (scene.deepsky.camera, linked.objects[0].library)
    bpy.ops.deepsky.remove_lighting()
    assert scene.camera == linked.objects[0]
