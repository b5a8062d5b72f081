import bpy
import pytest
from deepsky.deepsky_blender.plate.camera_conversion import get_plate_viewpoint
from fixtures.blender_scenes import project_to_plate


def test_scene_camera_is_kept_with_lens_shift(scene):
    user_camera = scene.camera
    user_camera.data.shift_x = 0.1
    user_camera.data.shift_y = -0.15
    user_camera.data.lens = 28
    user_camera.rotation_euler = (1.5, 0.04, 0.6)
    scene.deepsky.use_scene_camera = True
    bpy.ops.deepsky.setup_composite()
    assert (scene.camera, len(bpy.data.cameras)) == (user_camera, 1)
    ground_point = get_plate_viewpoint(scene).unproject_to_ground([(0.3, 0.8)])[0]
    assert project_to_plate(scene, ground_point) == pytest.approx((0.3, 0.8), abs=1e-4)


def test_tracked_camera_is_used_by_default(scene):
    assert not scene.deepsky.use_scene_camera
    scene.camera.constraints.new("CAMERA_SOLVER")
    assert scene.deepsky.use_scene_camera


def test_markers_follow_matched_camera_and_are_restored(scene, small_plate_path):
    bpy.ops.deepsky.choose_plate(filepath=str(small_plate_path))
    user_camera = scene.camera
    other_camera = bpy.data.objects.new("Other", bpy.data.cameras.new("Other"))
    scene.collection.objects.link(other_camera)
    marker = scene.timeline_markers.new("Shot", frame=1)
    marker.camera = other_camera
    with pytest.raises(RuntimeError, match=r"(?=.*marker 'Shot').*'Other'"):
        bpy.ops.deepsky.setup_composite()
    marker.camera = user_camera
    scene.camera = user_camera
    scene.timeline_markers.new("Next", frame=50).camera = other_camera
    bpy.ops.deepsky.setup_composite()
    scene.frame_set(2)
    assert scene.camera == scene.deepsky.camera
    bpy.ops.deepsky.remove_lighting()
    assert [marker.camera for marker in scene.timeline_markers] == [user_camera, other_camera]
