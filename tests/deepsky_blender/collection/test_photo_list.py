import bpy
import pytest
from fixtures.blender_scenes import PHOTO_NAMES


def test_per_photo_edits_survive_saving(collection_scene, tmp_path):
    settings = collection_scene.deepsky
    settings.sun_intensity = 2
    settings.shade_mask.pixels[0] = 0.5
    settings.shade_mask.pack()
    expected_energy = settings.lamp.data.energy
    mask_name = settings.shade_mask.name
    settings.photo = 3
    assert settings.sun_intensity == 1
    assert (collection_scene.render.resolution_x, collection_scene.render.resolution_y) == (160, 240)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "scene.blend"))
    settings = bpy.context.scene.deepsky
    settings.photo = 0
    assert (settings.sun_intensity, settings.shade_mask.name) == (2, mask_name)
    assert bpy.context.scene.camera.name == PHOTO_NAMES[0]
    assert settings.lamp.data.energy == pytest.approx(expected_energy)
