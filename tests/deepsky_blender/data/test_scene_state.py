import json

import bpy
import numpy as np
from deepsky.deepsky_blender.data import scene_state
from deepsky.model_runtime.multiview.exposure_drift import ExposureDrift
from fixtures.blender_scenes import get_lamp_energy


def test_exported_lamp_includes_drift(sunny_scene, tmp_path):
    gain = [0.5, 0.4, 0.3]
    expected = get_lamp_energy(sunny_scene) * gain
    scene_state.set_drift(sunny_scene, ExposureDrift([1, 5], [[1.0, 1.0, 1.0], gain]))
    sunny_scene.frame_set(5)

    bpy.ops.deepsky.export_hdri(filepath=str(tmp_path / "light.exr"), height="128")

    lamp = json.loads((tmp_path / "light.json").read_text())["lamp"]
    np.testing.assert_allclose(np.multiply(lamp["colour"], lamp["strength"]), expected, rtol=1e-3)
    np.testing.assert_allclose(get_lamp_energy(sunny_scene), expected, rtol=1e-3)
    assert json.loads(sunny_scene.deepsky.drift) == {"frames": [1, 5], "gains": [[1, 1, 1], gain]}
