"""Projects saved by release 0.1.0 keep their appearance and stay editable, whichever weights are installed."""

import shutil
from pathlib import Path

import bpy
import deepsky
import numpy as np
import pytest
from deepsky.deepsky_blender.bpy_utils.node_updater import has_user_nodes
from deepsky.deepsky_blender.collection.farm_scenes import get_farm_scenes
from deepsky.model_runtime.geometry.equirectangular import angles_to_direction
from fixtures.blender_scenes import count_datablocks, get_lamp_direction, get_lamp_energy, to_8_bit
from fixtures.user_edits import change_every_control, get_neighbours, insert_node

SAVED_SCENES = Path(__file__).parents[1] / "fixtures" / "saved_scenes" / "format-1"
RENDER_TOLERANCE = 3
"""In 8-bit levels, for the mean of any 8×8 block. It covers sampling noise across Blender versions."""


@pytest.fixture
def open_saved_scene(scene, tmp_path):
    """A function that opens a copy of a saved project, in a directory other than the one that it was saved in."""

    def open_saved_scene(name):
        shutil.copytree(SAVED_SCENES / name, tmp_path / name)
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / name / "scene.blend"))
        return bpy.context.scene

    return open_saved_scene


@pytest.fixture
def measure_render_error(render_scene, read_pixels):
    """A function that returns the largest block difference between a new render and a project's reference."""

    def measure_render_error(name, frame=1):
        bpy.context.scene.frame_set(frame)
        reference = read_pixels(SAVED_SCENES / name / f"reference-{frame}.png")
        difference = to_8_bit(render_scene(file_format="PNG")) - to_8_bit(reference)
        return np.abs(difference.reshape(10, 8, 15, 8, 3).mean((1, 3))).max()

    return measure_render_error


def test_still_renders_reference_before_and_after_slider_round_trip(open_saved_scene, measure_render_error):
    settings = open_saved_scene("still").deepsky
    assert (settings.sun_intensity, settings.warmth, settings.gloss) == pytest.approx((1.5, 0.2, 0.3))
    assert measure_render_error("still") < RENDER_TOLERANCE
    settings.sun_azimuth += 1
    assert measure_render_error("still") > 10 * RENDER_TOLERANCE
    settings.sun_azimuth -= 1
    assert measure_render_error("still") < RENDER_TOLERANCE


def test_still_keeps_painted_mask_when_composite_is_rebuilt(open_saved_scene):
    settings = open_saved_scene("still").deepsky
    expected = settings.shade_mask.pixels[:]
    settings.gloss = 0
    bpy.ops.deepsky.setup_composite()
    assert settings.shade_mask.pixels[:] == expected


def test_still_renders_reference_after_controls_round_trip(open_saved_scene, measure_render_error):
    scene = open_saved_scene("still")
    settings = scene.deepsky
    eye_height = settings.eye_height
    settings.eye_height *= 2
    assert scene.camera.location.z == pytest.approx(2 * eye_height)
    settings.eye_height = eye_height
    for name in ("use_finish", "use_shade") * 2:
        setattr(settings, name, not getattr(settings, name))
    assert measure_render_error("still") < RENDER_TOLERANCE


def test_migration_separates_user_copies_and_nodes_from_owned_data(scene, tmp_path):
    deepsky.unregister()
    shutil.copytree(SAVED_SCENES / "still", tmp_path / "still")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "still" / "scene.blend"))
    scene = bpy.context.scene
    world_copy = scene.world.copy()
    group = bpy.data.node_groups["Deep Sky"]
    invert = insert_node(group, group.nodes["Group Output"].inputs[0])
    deepsky.register()
    change_every_control(scene)
    settings = scene.deepsky
    assert (settings.format, get_neighbours(invert)) == (2, ("Over", "Group Output"))
    group.nodes.remove(invert)
    assert not any(map(has_user_nodes, (group, settings.world.node_tree, settings.ground_material.node_tree)))
    bpy.ops.deepsky.remove_lighting()
    assert set(bpy.data.worlds) == {world_copy, bpy.data.worlds["Mine"]}


def test_clip_renders_reference_and_rebakes_edited_keyframes(open_saved_scene, measure_render_error):
    scene = open_saved_scene("clip")
    for frame in (1, 3, 5):
        assert measure_render_error("clip", frame) < RENDER_TOLERANCE
    scene.deepsky.sun_azimuth = 2
    scene.deepsky.keyframe_insert("sun_azimuth", frame=5)
    assert measure_render_error("clip", 1) < RENDER_TOLERANCE
    assert measure_render_error("clip", 5) > 10 * RENDER_TOLERANCE
    assert get_lamp_direction(scene) == pytest.approx(angles_to_direction(2, 0.5), abs=1e-3)


def test_collection_farm_scene_renders_reference(open_saved_scene, measure_render_error):
    (bpy.context.window.scene,) = get_farm_scenes(open_saved_scene("collection"))
    for frame in (1, 2):
        assert measure_render_error("collection", frame) < RENDER_TOLERANCE


def test_collection_keeps_lighting_and_saves_new_edits(open_saved_scene):
    scene = open_saved_scene("collection")
    (farm_scene,) = get_farm_scenes(scene)
    bpy.context.window.scene = farm_scene
    # Blender 4.5 writes animated values back only once the scene's dependency graph is the active one.
    bpy.context.evaluated_depsgraph_get()
    farm_scene.frame_set(2)
    saved_energy = get_lamp_energy(farm_scene)
    bpy.ops.deepsky.leave_farm_scene()
    scene.deepsky.photo = 1
    assert scene.camera.name == "photo-2.png"
    assert (scene.deepsky.exposure, scene.deepsky.sun_elevation) == pytest.approx((0.5, 0.7))
    assert get_lamp_energy(scene) == pytest.approx(saved_energy, rel=0.02)
    scene.deepsky.exposure += 1
    bpy.ops.wm.save_mainfile()
    (farm_scene,) = get_farm_scenes(scene)
    bpy.context.window.scene = farm_scene
    bpy.context.evaluated_depsgraph_get()
    farm_scene.frame_set(2)
    assert get_lamp_energy(farm_scene) == pytest.approx(2 * saved_energy, rel=0.02)


@pytest.mark.parametrize("name", ["still", "clip", "collection"])
def test_remove_restores_user_scene(open_saved_scene, name):
    scene = open_saved_scene(name)
    bpy.ops.deepsky.remove_lighting()
    assert (scene.world.name, scene.view_settings.view_transform) == ("Mine", "AgX")
    assert {entry.name for entry in scene.objects if entry.type != "CAMERA"} == {"Ball"}
    assert list(bpy.data.scenes) == [scene]
    counts = count_datablocks()
    assert (counts["worlds"], counts["lights"], counts["meshes"]) == (1, 0, 1)
    assert not [tree for tree in bpy.data.node_groups if "Deep Sky" in tree.name]
    assert [image.name for image in bpy.data.images if "Deep Sky" in image.name and not image.use_fake_user] == []
