import bpy
import pytest
from deepsky.deepsky_blender.bpy_utils.compat import get_fcurves
from fixtures.user_edits import save_and_reopen


@pytest.fixture
def animated_scene(sunny_scene):
    sunny_scene.frame_end = 5
    for frame in (1, 8):
        sunny_scene.deepsky.sun_azimuth = frame / 10
        sunny_scene.keyframe_insert("deepsky.sun_azimuth", frame=frame)
    sunny_scene.frame_set(3)
    return sunny_scene


def test_user_keyframes_and_drivers_survive_baking_and_remove(animated_scene, tmp_path):
    lamp = animated_scene.deepsky.lamp
    for frame in (1, 5):
        lamp.location.z = frame
        lamp.keyframe_insert("location", frame=frame)
    lamp.data.energy = 77
    lamp.data.keyframe_insert("energy", frame=1)
    lamp.data.driver_add("angle").driver.expression = "0.25"
    animated_scene.deepsky.warmth = 0.2
    bpy.ops.deepsky.estimate_lighting()
    animated_scene.frame_set(1)
    assert (lamp.location.z, lamp.data.energy, lamp.data.angle) == pytest.approx((1, 77, 0.25))
    assert lamp.rotation_euler.z == pytest.approx(-0.1)
    bpy.ops.deepsky.remove_lighting()
    assert "Deep Sky Sun" not in save_and_reopen(tmp_path).objects
    lamp = bpy.data.objects["Deep Sky Sun"]
    assert {fcurve.data_path for fcurve in get_fcurves(lamp)} == {"location"}
    assert len(lamp.data.animation_data.drivers) == 1


def test_rebake_keeps_action_of_lamp_copy(animated_scene):
    lamp = animated_scene.deepsky.lamp
    lamp_copy = lamp.copy()
    lamp_copy.animation_data.action = lamp.animation_data.action
    animated_scene.deepsky.sun_azimuth = 2
    animated_scene.keyframe_insert("deepsky.sun_azimuth", frame=1)
    animated_scene.frame_set(1)
    assert lamp.rotation_euler.z == pytest.approx(-2)
    assert get_fcurves(lamp_copy).find("rotation_euler", index=2).evaluate(1) == pytest.approx(-0.1)


def test_frames_outside_range_do_not_rebake(animated_scene):
    sky_node = animated_scene.world.node_tree.nodes["Decoded Sky"]
    expected = sky_node.image.session_uid
    for frame, azimuth in ((8, 0.8), (30, 0.8), (31, 0.8), (-4, 0.1)):
        animated_scene.frame_set(frame)
        assert animated_scene.deepsky.lamp.rotation_euler.z == pytest.approx(-azimuth)
        assert sky_node.image.session_uid == expected
