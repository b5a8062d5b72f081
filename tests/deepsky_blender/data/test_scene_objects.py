import bpy
import pytest
from fixtures.user_edits import add_placed_cube, capture_node_tree, change_every_control


def count_lights(scene):
    return [scene_object.type for scene_object in scene.objects].count("LIGHT")


def test_deleted_lamp_is_recreated(estimated_scene):
    bpy.data.objects.remove(estimated_scene.deepsky.lamp)
    estimated_scene.deepsky.sun_intensity = 2
    assert count_lights(estimated_scene) == 1


def test_copied_scene_has_independent_lighting(sunny_scene):
    original_energy = sunny_scene.deepsky.lamp.data.energy
    copied_scene = sunny_scene.copy()
    copied_scene.deepsky.sun_intensity = 3
    assert sunny_scene.deepsky.lamp.data.energy == original_energy < copied_scene.deepsky.lamp.data.energy
    assert copied_scene.world != sunny_scene.world
    assert count_lights(copied_scene) == 1


def capture_composite(scene):
    settings = scene.deepsky
    trees = (scene.world.node_tree, settings.ground.active_material.node_tree, settings.compositor)
    return (
        [capture_node_tree(tree) for tree in trees],
        sorted(scene.objects.keys()),
        settings.lamp.data.color[:],
        scene.camera.location[:],
        settings.ground.data.vertices[0].co[:],
    )


@pytest.mark.parametrize("copy_type", ["LINK_COPY", "FULL_COPY"])
@pytest.mark.parametrize("is_copy_edited", [False, True])
def test_duplicated_scene_is_independent(composite_scene, copy_type, is_copy_edited):
    bpy.ops.scene.new(type=copy_type)
    scenes = [bpy.context.scene, composite_scene]
    edited_scene, other_scene = scenes if is_copy_edited else reversed(scenes)
    bpy.context.window.scene = edited_scene
    expected = capture_composite(other_scene)
    change_every_control(edited_scene)
    shader = edited_scene.deepsky.ground.active_material.node_tree.nodes["Principled BSDF"]
    assert shader.inputs["Specular IOR Level"].default_value == pytest.approx(0.7)
    assert capture_composite(other_scene) == expected
    bpy.ops.deepsky.remove_lighting()
    assert capture_composite(other_scene) == expected
    assert [member.type for member in edited_scene.objects] == ["CAMERA"]


@pytest.mark.parametrize("copy_type", ["LINK_COPY", "FULL_COPY"])
def test_duplicated_scene_renders_its_own_objects(composite_scene, render_scene, copy_type):
    composite_scene.cycles.samples = 1
    plate = render_scene()
    bpy.ops.scene.new(type=copy_type)
    add_placed_cube()
    assert 0.005 < (abs(render_scene() - plate).max(2) > 0.05).mean() < 0.2
