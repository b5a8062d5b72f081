import bpy
import numpy as np
import pytest
from fixtures.blender_scenes import get_default_position, project_to_plate, sample_colour


def test_place_object_moves_base_to_image_point(composite_scene):
    bpy.ops.mesh.primitive_cube_add(location=(9, 9, 9))
    bpy.ops.deepsky.place_object(first=(0.7, 0.8))
    base = np.subtract(bpy.context.object.location, (0, 0, 1))
    assert project_to_plate(composite_scene, base) == pytest.approx((0.7, 0.8), abs=1e-4)


def test_reference_balls_rest_on_ground_inside_frame(composite_scene):
    bpy.ops.deepsky.add_reference_balls()
    for name in ("Grey Ball", "Chrome Ball"):
        ball = bpy.data.objects[name]
        assert project_to_plate(composite_scene, ball.location) == pytest.approx((0.5, 0.8), abs=0.2)
        assert min((ball.matrix_world @ vertex.co).z for vertex in ball.data.vertices) == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize(("tilt", "step_count", "face_count"), [(np.pi / 2, 0, 1), (0.5, 4, 8)])
def test_drawn_catcher_passes_through_image_points(composite_scene, tilt, step_count, face_count):
    bpy.ops.deepsky.draw_catcher(first=(0.3, 0.9), second=(0.6, 0.9), third=(0.45, 0.6), tilt=tilt, steps=step_count)
    catcher = composite_scene.objects["Catcher"]
    assert catcher.is_shadow_catcher
    assert len(catcher.data.polygons) == face_count
    corners = np.array([project_to_plate(composite_scene, catcher.matrix_world @ v.co) for v in catcher.data.vertices])
    assert corners[0] == pytest.approx((0.3, 0.9), abs=1e-3)
    assert corners[-2:, 1].mean() == pytest.approx(0.6, abs=0.01)


def test_set_role_changes_how_mesh_renders(composite_scene, render_scene):
    composite_scene.cycles.samples = 4
    position = get_default_position(composite_scene) + (0, 0, 0.5)
    image_point = project_to_plate(composite_scene, position)
    plate_colour = sample_colour(render_scene(), image_point)
    bpy.ops.mesh.primitive_cube_add(size=1, location=position)
    cube = bpy.context.object
    object_colour = sample_colour(render_scene(), image_point)
    assert np.abs(object_colour - plate_colour).max() > 0.1

    bpy.ops.deepsky.set_role(role="HOLDOUT")
    assert (cube.is_holdout, cube.is_shadow_catcher) == (True, False)
    assert sample_colour(render_scene(), image_point) == pytest.approx(plate_colour, rel=0.05)

    bpy.ops.deepsky.set_role(role="OBJECT")
    assert (cube.is_holdout, cube.is_shadow_catcher) == (False, False)
    assert sample_colour(render_scene(), image_point) == pytest.approx(object_colour, rel=0.05)

    bpy.ops.deepsky.set_role(role="CATCHER")
    assert (cube.is_holdout, cube.is_shadow_catcher) == (False, True)
    assert cube.data.materials[0] == composite_scene.deepsky.ground.data.materials[0]
    assert sample_colour(render_scene(), image_point) == pytest.approx(plate_colour, rel=0.05)


def test_set_role_requires_selected_mesh(composite_scene):
    bpy.ops.object.select_all(action="DESELECT")
    with pytest.raises(RuntimeError, match="mesh"):
        bpy.ops.deepsky.set_role(role="HOLDOUT")
