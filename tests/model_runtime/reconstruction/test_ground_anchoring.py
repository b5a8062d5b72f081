from dataclasses import replace

import numpy as np
import pytest
from deepsky.model_runtime.reconstruction.scene_geometry import refine_maps
from fixtures.box_scenes import ASPECT, BoxScene

POST = ((-0.07, 3, -1), (0.07, 3.05, -0.45))
BOARD = ((-0.6, 3, -0.45), (0.6, 3.05, -0.1))
BODY = ((-0.2, 3, -1), (0.2, 3.05, -0.2))
HEAD = ((-0.08, 3, -0.2), (0.08, 3.05, 0.05))


def measure_distance(scene, maps, box_index):
    """Return the 10% and 90% quantiles of a box's reconstructed distance along the heading."""
    expected = scene.trace_image()
    grid = refine_maps(maps, expected.pixels, scene.camera, ASPECT).grid
    return np.quantile((grid.rays[..., 1] * np.exp(grid.log_depth))[expected.box_index == box_index], (0.1, 0.9))


def test_lower_edge_of_sign_is_no_contact():
    scene = BoxScene((POST, BOARD))
    assert measure_distance(scene, scene.predict_maps(), 1) == pytest.approx([3, 3], rel=0.12)


def test_head_takes_distance_of_body():
    scene = BoxScene((HEAD, BODY))
    assert measure_distance(scene, scene.predict_maps(box_scale=1.2), 0) == pytest.approx([3, 3], rel=0.1)


@pytest.mark.parametrize("lean", [-0.2, 0.2])
def test_leaning_body_is_made_upright(lean):
    scene = BoxScene((BODY,))
    maps = scene.predict_maps()
    is_body = scene.trace_image(96).box_index == 0
    rows = np.nonzero(is_body)[0]
    log_depth = maps.log_depth.copy()
    log_depth[is_body] += lean * (rows.max() - rows) / np.ptp(rows)
    assert measure_distance(scene, replace(maps, log_depth=log_depth), 0) == pytest.approx([3, 3], rel=0.08)
