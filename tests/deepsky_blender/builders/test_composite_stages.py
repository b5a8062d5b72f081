"""Each stage runs alone, and each control runs only its own stages."""

import bpy
import pytest
from deepsky.deepsky_blender.builders.composite_setup import run_stages
from deepsky.deepsky_blender.builders.compositor_backend import DATA_LAYER_PASSES
from deepsky.deepsky_blender.data.addon_state import Stage, suppress_property_updates
from fixtures.user_edits import add_placed_cube

CONTROL_VALUES = {"gloss": 0.5, "eye_height": 3.0, "use_shade": False, "use_finish": False, "layers_path": "//layers"}


def disconnect_compositor(scene):
    if bpy.app.version >= (5, 0):
        scene.compositor_effects["Deep Sky"].node_group = None
    else:
        scene.node_tree.links.clear()


def is_compositor_connected(scene):
    if bpy.app.version >= (5, 0):
        return scene.compositor_effects["Deep Sky"].node_group == scene.deepsky.compositor
    # Layers links the depth and Cryptomatte passes, which only its file uses.
    return any(link.from_socket.name not in DATA_LAYER_PASSES.values() for link in scene.node_tree.links)


def get_user_settings(scene):
    return {
        "resolution": scene.render.resolution_x,
        "lens": scene.camera.data.lens,
        "view_transform": scene.view_settings.view_transform,
        "engine": scene.render.engine,
        "is_compositor_connected": is_compositor_connected(scene),
    }


def test_controls_keep_user_settings(composite_scene):
    scene = composite_scene
    scene.render.resolution_x = 320
    scene.camera.data.lens = 35
    scene.view_settings.view_transform = "AgX"
    scene.render.engine = "BLENDER_WORKBENCH"
    disconnect_compositor(scene)
    expected = get_user_settings(scene)

    for name, value in CONTROL_VALUES.items():
        setattr(scene.deepsky, name, value)
        assert get_user_settings(scene) == expected, name
    bpy.ops.deepsky.set_scale(first=(0.3, 0.9), second=(0.7, 0.9), length=2)
    bpy.ops.deepsky.set_horizon(first=(0.1, 0.3), second=(0.9, 0.34))
    expected_rotation = scene.camera.rotation_euler[:]
    bpy.ops.deepsky.estimate_lighting()
    assert get_user_settings(scene) == expected
    assert scene.camera.rotation_euler[:] == pytest.approx(expected_rotation, abs=1e-5)

    settings = scene.deepsky
    shader = settings.ground.active_material.node_tree.nodes["Principled BSDF"]
    assert shader.inputs["Specular IOR Level"].default_value == 0.5
    assert scene.camera.location.z == pytest.approx(settings.eye_height)
    assert settings.canopy.hide_render
    assert settings.compositor.nodes["Match Finish"].inputs[0].default_value == 0
    assert not settings.compositor.nodes["Layers"].mute

    bpy.ops.deepsky.setup_composite()
    assert is_compositor_connected(scene)


def test_controls_do_not_read_plate(composite_scene, small_plate_path):
    settings = composite_scene.deepsky
    small_plate_path.unlink()
    expected_images = set(bpy.data.images)
    with suppress_property_updates():
        for name, value in CONTROL_VALUES.items():
            setattr(settings, name, value)
    stages = Stage.SCALE | Stage.GLOSS | Stage.SHADE_VISIBILITY | Stage.FINISH | Stage.MATTE | Stage.LAYERS
    run_stages(composite_scene, stages)
    assert composite_scene.camera.location.z == pytest.approx(3)
    assert set(bpy.data.images) == expected_images


def test_layers_are_written_only_with_path(composite_scene, render_scene, tmp_path, monkeypatch):
    composite_scene.cycles.samples = 1
    monkeypatch.chdir(tmp_path)
    composite_scene.deepsky.layers_path = str(tmp_path / "layers")
    render_scene()
    (tmp_path / "layers0001.exr").unlink()
    composite_scene.deepsky.layers_path = ""
    render_scene()
    assert [path.name for path in tmp_path.glob("*.exr")] == ["render.exr"]


def test_shadow_survives_turning_off_denoising_after_set_up(composite_scene, render_scene):
    composite_scene.cycles.samples = 2
    add_placed_cube()
    expected = render_scene()
    composite_scene.cycles.use_denoising = True
    bpy.ops.deepsky.setup_composite()
    composite_scene.cycles.use_denoising = False
    assert abs(render_scene() - expected).max() < 0.01
    bpy.ops.deepsky.setup_composite()
    assert abs(render_scene() - expected).max() < 0.01


def test_each_stage_builds_only_its_own_part(scene, small_plate_path):
    bpy.ops.deepsky.choose_plate(filepath=str(small_plate_path))
    bpy.ops.deepsky.estimate_lighting()
    settings = scene.deepsky
    is_built = {
        Stage.COMPOSITOR: lambda: settings.compositor is not None,
        Stage.SHADE: lambda: settings.canopy is not None,
        Stage.GROUND: lambda: settings.ground is not None,
        Stage.RENDER_SETTINGS: lambda: scene.render.film_transparent,
        Stage.REFLECTIONS: lambda: "Projected" in settings.world.node_tree.nodes,
        Stage.CAMERA: lambda: scene.camera == settings.camera,
    }
    expected = set()
    for stage in is_built:
        run_stages(scene, stage)
        expected.add(stage)
        assert {candidate for candidate, check in is_built.items() if check()} == expected
