import bpy
import numpy as np
from deepsky.model_runtime.reconstruction import scene_geometry
from fixtures.blender_scenes import PANNING_CAMERA, PANNING_HEADINGS
from fixtures.box_scenes import WALL, BoxScene


def test_tracked_pan_has_proxy_and_shade_outside_key_frame(panning_scene, monkeypatch):
    maps = BoxScene((WALL,), PANNING_CAMERA).predict_maps()
    monkeypatch.setattr(scene_geometry, "predict_dense_maps", lambda *_: maps)
    settings = panning_scene.deepsky
    settings.use_scene_camera = True
    settings.frames_sampled = 2
    bpy.ops.deepsky.setup_composite()
    x, y, _ = np.array([vertex.co for vertex in settings.proxy.data.vertices]).T
    assert np.abs(np.arctan2(x, y) - PANNING_HEADINGS[-1]).min() < 0.05
    assert sum(node.type == "TEX_IMAGE" for node in settings.canopy_material.node_tree.nodes) == 2
