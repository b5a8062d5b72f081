import json

import bpy
import numpy as np
import pytest
from deepsky.deepsky_blender.workflows.hdri_export import export_hdri
from deepsky.model_runtime.errors import OutputError
from deepsky.model_runtime.output_guard import is_own_output


def test_export_follows_user_changes_to_lamp_and_world(sunny_scene, tmp_path, read_pixels):
    assert export_hdri(sunny_scene, tmp_path / "before.exr", 32, with_sun=False) == []
    lamp = sunny_scene.deepsky.lamp
    lamp.data.driver_add("energy").driver.expression = "7"
    lamp.rotation_euler = (np.radians(-60), 0, np.radians(-40))
    sunny_scene.world.node_tree.nodes["Background"].inputs["Strength"].default_value = 2
    export_hdri(sunny_scene, tmp_path / "after.exr", 32, with_sun=False)
    report = json.loads((tmp_path / "after.json").read_text())
    actual = (report["lamp"]["strength"], report["sun"]["azimuth_deg"], report["sun"]["elevation_deg"])
    assert actual == pytest.approx((7, 40, 30), rel=1e-3)
    actual_map = read_pixels(tmp_path / "after.exr")
    expected_map = 2 * read_pixels(tmp_path / "before.exr")
    assert actual_map.mean() == pytest.approx(expected_map.mean(), rel=0.01)
    # The sky is resampled around the moved lamp, which blurs the sun's glow.
    assert actual_map == pytest.approx(expected_map, rel=0.1)
    sunny_scene.world = bpy.data.worlds["Mine"]
    assert "your own world" in export_hdri(sunny_scene, tmp_path / "after.exr", 32, with_sun=False)[0]


def test_only_confirmed_target_is_replaced(estimated_scene, tmp_path):
    map_path = tmp_path / "light.exr"
    report_path = tmp_path / "light.json"
    map_path.write_text("user map")
    with pytest.raises(RuntimeError, match=r"light\.exr"):
        bpy.ops.deepsky.export_hdri(filepath=str(map_path))
    report_path.write_text("user data")
    with pytest.raises(OutputError, match=r"light\.json"):
        export_hdri(estimated_scene, map_path, 32, with_sun=True, is_confirmed=True)
    assert (map_path.read_text(), report_path.read_text()) == ("user map", "user data")
    report_path.unlink()
    export_hdri(estimated_scene, map_path, 32, with_sun=True, is_confirmed=True)
    assert is_own_output(map_path)
    assert sorted(tmp_path.iterdir()) == [map_path, report_path]
