from dataclasses import replace

import bpy
import numpy as np
import pytest
from deepsky.deepsky_blender.builders.composite_setup import apply_estimate, run_stages
from deepsky.deepsky_blender.data.addon_state import Stage
from deepsky.deepsky_blender.data.scene_state import get_estimate
from fixtures.blender_scenes import project_to_plate
from fixtures.user_edits import add_placed_cube, capture_node_tree


def project_vertices(scene, mesh_object):
    bpy.context.view_layer.update()
    return np.array([project_to_plate(scene, mesh_object.matrix_world @ v.co) for v in mesh_object.data.vertices])


def test_scale_keeps_placed_objects_and_catchers_on_their_image_points(composite_scene):
    scene = composite_scene
    cube = add_placed_cube((0.7, 0.8), size=1)
    keyed_cube = add_placed_cube((0.3, 0.8), size=1)
    keyed_cube.keyframe_insert("location")
    holdout = add_placed_cube((0.5, 0.9))
    bpy.ops.deepsky.set_role(role="HOLDOUT")
    bpy.ops.deepsky.draw_catcher(first=(0.3, 0.9), second=(0.6, 0.9), third=(0.45, 0.6))
    bpy.ops.mesh.primitive_cube_add(location=(1, 2, 3))
    expected = {member: project_vertices(scene, member) for member in (holdout, scene.objects["Catcher"])}

    scene.deepsky.eye_height = 4
    bpy.ops.deepsky.set_scale(first=(0.2, 0.9), second=(0.7, 0.8), length=3)
    scene.frame_set(2)
    for member, image_points in expected.items():
        assert project_vertices(scene, member) == pytest.approx(image_points, abs=1e-4)
    for member, image_point in ((cube, (0.7, 0.8)), (keyed_cube, (0.3, 0.8))):
        base = np.subtract(member.matrix_world.translation, (0, 0, 0.5))
        assert project_to_plate(scene, base) == pytest.approx(image_point, abs=1e-4)
        assert (*member.dimensions, base[2]) == pytest.approx((1, 1, 1, 0), abs=1e-5)
    assert bpy.context.object.location[:] == (1, 2, 3)


@pytest.mark.parametrize("use_scene_camera", [False, True])
def test_scaled_planes_equal_rebuilt_planes(composite_scene, use_scene_camera):
    settings = composite_scene.deepsky
    if use_scene_camera:
        settings.own_camera.location.z = -1
        settings.use_scene_camera = True
        bpy.ops.deepsky.setup_composite()

    def capture_planes():
        values = [*settings.ground.location, *settings.ground.data.vertices[0].co, *settings.canopy.data.vertices[0].co]
        for material in (settings.ground_material, settings.canopy_material):
            for _, inputs, _ in capture_node_tree(material.node_tree):
                values += [component for value in inputs for component in value]
        return values

    settings.eye_height = 5
    actual = capture_planes()
    run_stages(composite_scene, Stage.GROUND | Stage.SHADE)
    assert actual == pytest.approx(capture_planes(), rel=1e-5, abs=1e-5)


def test_default_eye_height_follows_estimate_and_unit_scale_until_user_sets_it(composite_scene):
    scene = composite_scene
    scene.unit_settings.scale_length = 0.01
    apply_estimate(scene, replace(get_estimate(scene), eye_height=7))
    assert (scene.deepsky.eye_height, scene.camera.location.z) == pytest.approx((700, 700))
    assert scene.camera.data.clip_end > scene.deepsky.ground.data.vertices[0].co.length
    scene.deepsky.use_scene_camera = True
    apply_estimate(scene, get_estimate(scene))
    assert scene.deepsky.eye_height == pytest.approx(160)
    scene.deepsky.use_scene_camera = False
    scene.deepsky.eye_height = 200
    apply_estimate(scene, replace(get_estimate(scene), eye_height=3))
    assert (scene.deepsky.eye_height, scene.camera.location.z) == pytest.approx((200, 200))
