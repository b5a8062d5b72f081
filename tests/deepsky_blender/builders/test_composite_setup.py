import bpy
import numpy as np
import pytest
from deepsky.deepsky_blender.bpy_utils.compat import IS_BLENDER_5
from deepsky.model_runtime.imaging.image_io import write_image
from fixtures.blender_scenes import count_datablocks, to_8_bit


def capture_scene_state(scene):
    owners = (scene.render, scene.view_settings, scene.display_settings, scene.view_layers[0].cycles, scene.camera.data)
    values = [
        str(getattr(owner, definition.identifier))
        for owner in owners
        for definition in owner.bl_rna.properties
        if definition.type in ("BOOLEAN", "INT", "FLOAT", "ENUM") and not definition.is_readonly
    ]
    return count_datablocks(), values, scene.camera.name, scene.world.name, str(scene.camera.matrix_world)


def test_8_bit_plate_is_unchanged_in_agx_scene(composite_scene, small_plate_path, render_scene, read_pixels):
    assert np.abs(to_8_bit(render_scene(file_format="PNG")) - to_8_bit(read_pixels(small_plate_path))).max() <= 1


def test_exr_plate_keeps_dynamic_range(scene, small_plate_path, tmp_path, render_scene, read_pixels):
    write_image(tmp_path / "plate.exr", read_pixels(small_plate_path).astype(np.float32) * 40)
    bpy.ops.deepsky.choose_plate(filepath=str(tmp_path / "plate.exr"))
    bpy.ops.deepsky.setup_composite()
    assert render_scene() == pytest.approx(read_pixels(tmp_path / "plate.exr"), rel=2e-3, abs=1e-4)


def test_set_up_is_idempotent_and_remove_restores_scene(scene):
    if IS_BLENDER_5:
        tree = bpy.data.node_groups.new("Grade", "CompositorNodeTree")
        scene.compositing_node_group = tree
    else:
        scene.use_nodes = True
        tree = scene.node_tree
    tree.nodes.new("CompositorNodeInvert")
    scene.view_settings.look = "AgX - Punchy"
    scene.view_settings.exposure = 1.5
    scene.render.engine = "BLENDER_WORKBENCH"
    initial_state = capture_scene_state(scene)
    initial_nodes = [(node.name, node.mute) for node in tree.nodes]
    bpy.ops.deepsky.setup_composite()
    composite_state = capture_scene_state(scene)
    bpy.ops.deepsky.setup_composite()
    assert capture_scene_state(scene) == composite_state != initial_state
    bpy.ops.deepsky.remove_lighting()
    assert capture_scene_state(scene) == initial_state
    assert [(node.name, node.mute) for node in tree.nodes] == initial_nodes
    if IS_BLENDER_5:
        assert scene.compositing_node_group == tree


def test_set_up_preserves_edit_mode(scene):
    bpy.ops.mesh.primitive_cube_add(enter_editmode=True)
    bpy.ops.deepsky.setup_composite()
    assert bpy.context.mode == "EDIT_MESH"


def test_tracked_shot_keeps_projection_when_frame_changes(panning_scene):
    settings = panning_scene.deepsky
    settings.frames_sampled = 3
    panning_scene.frame_set(4)
    bpy.ops.deepsky.setup_composite()
    mask_pixels = settings.shade_mask.pixels[:]
    ground_location = settings.ground.location.copy()
    panning_scene.frame_set(6)
    settings.gloss = 0.5
    assert settings.shade_mask.pixels[:] == mask_pixels
    assert (settings.ground.location, panning_scene.frame_current) == (ground_location, 6)
