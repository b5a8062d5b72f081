import json

import bpy
import numpy as np
import pytest
from fixtures.blender_scenes import project_to_plate


@pytest.mark.parametrize(("suffix", "importer"), [(".abc", "alembic_import"), (".usdc", "usd_import")])
def test_exported_camera_and_proxies_round_trip(composite_scene, tmp_path, suffix, importer):
    scene = composite_scene
    bpy.ops.deepsky.draw_catcher(first=(0.6, 0.8), second=(0.9, 0.85), third=(0.7, 0.3))
    bpy.ops.mesh.primitive_monkey_add()
    expected = project_to_plate(scene, (1, 2, 0.5))
    path = tmp_path / f"shot{suffix}"
    collection_count = len(bpy.data.collections)
    bpy.ops.deepsky.export_camera(filepath=str(path))
    assert len(bpy.data.collections) == collection_count
    with pytest.raises(RuntimeError, match="not overwritten"):
        bpy.ops.deepsky.export_camera(filepath=str(path))
    with pytest.raises(RuntimeError, match=r"shot\.fbx"):
        bpy.ops.deepsky.export_camera(filepath=str(tmp_path / "shot.fbx"))

    for member in list(bpy.data.objects):
        bpy.data.objects.remove(member)
    getattr(bpy.ops.wm, importer)(filepath=str(path))
    names = " ".join(scene.objects.keys())
    assert "Ground" in names and "Catcher" in names and "Canopy" not in names and "Suzanne" not in names
    (scene.camera,) = (member for member in scene.objects if member.type == "CAMERA")
    assert project_to_plate(scene, (1, 2, 0.5)) == pytest.approx(expected, abs=1e-4)


def test_hdri_report_has_scene_heading(sunny_scene, tmp_path):
    sunny_scene.deepsky.heading = np.radians(35)
    bpy.ops.deepsky.export_hdri(filepath=str(tmp_path / "light.exr"), height="128")
    assert json.loads((tmp_path / "light.json").read_text())["camera"]["heading_deg"] == 35
