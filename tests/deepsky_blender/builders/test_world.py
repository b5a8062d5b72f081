import bpy
import numpy as np
from fixtures.blender_scenes import get_lighting


def test_world_equals_map_without_sun(sunny_scene, render_scene):
    sunny_scene.deepsky.sun_azimuth = 1.0
    sunny_scene.camera.data.type = "PANO"
    sunny_scene.camera.data.panorama_type = "EQUIRECTANGULAR"
    expected = get_lighting(sunny_scene).to_map(64, with_sun=False)
    assert np.abs(render_scene((128, 64)) / expected - 1).mean() < 0.03


def test_user_world_survives_saving(estimated_scene, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "scene.blend"))
    bpy.ops.deepsky.remove_lighting()
    assert bpy.context.scene.world.name == "Mine"
