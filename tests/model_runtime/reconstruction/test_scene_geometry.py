from dataclasses import replace

import numpy as np
import pytest
from deepsky.model_runtime.errors import ValidationError
from deepsky.model_runtime.geometry.camera import Camera
from deepsky.model_runtime.inference.estimator import DenseMaps
from deepsky.model_runtime.reconstruction.grid_filters import dilate_grid
from deepsky.model_runtime.reconstruction.proxy_mesh import build_proxy
from deepsky.model_runtime.reconstruction.scene_geometry import refine_maps
from fixtures.box_scenes import ASPECT, GROUND, SIGN, WALL, BoxScene
from hypothesis import given, settings
from hypothesis import strategies as st

CAMERAS = st.builds(Camera, st.floats(0.9, 1.3), st.floats(-0.25, -0.1), st.floats(-0.1, 0.1))


def compute_iou(first, second):
    return (first & second).sum() / (first | second).sum()


@settings(max_examples=5)
@given(CAMERAS, st.floats(0.6, 1.6), st.floats(0.5, 20))
def test_ground_lies_exactly_on_plane(camera, scale, eye_height):
    scene = BoxScene(camera=camera)
    expected = scene.trace_image()
    actual = scene.reconstruct(scale=scale).to_geometry(expected.pixels, eye_height)
    is_ground = ~dilate_grid(expected.box_index != GROUND, 5)
    assert np.allclose(actual.depth[is_ground], eye_height * expected.depth[is_ground], rtol=1e-4)
    assert (actual.normal[is_ground] == (0, 0, 1)).all()
    assert (actual.depth <= 1.001 * eye_height * BoxScene((), camera).trace_image().depth).all()


@settings(max_examples=5)
@given(CAMERAS, st.floats(0.82, 1.2))
def test_standing_object_takes_depth_of_ground_contact(camera, box_scale):
    scene = BoxScene(camera=camera)
    expected = scene.trace_image()
    actual = scene.reconstruct(box_scale=box_scale).to_geometry(expected.pixels, 1)
    error = np.median(np.abs(actual.depth / expected.depth - 1)[expected.box_index == 0])
    assert error < 0.025 + 0.3 * abs(box_scale - 1)


def test_depth_edges_follow_plate_at_full_resolution():
    scene = BoxScene(camera=Camera(1.1, -0.12, 0.07))
    expected = scene.trace_image(960)
    actual = scene.reconstruct().to_geometry(expected.pixels, 1)
    is_upper = BoxScene((), scene.camera).trace_image(960).depth > 6
    assert compute_iou((actual.depth < 4.5) & is_upper, (expected.box_index == 0) & is_upper) > 0.985
    assert ((actual.depth > 4) & (actual.depth < 5.5) & is_upper).mean() < 1e-3


@settings(max_examples=4)
@given(st.floats(-0.6, 0.6))
def test_wall_becomes_plane_and_gives_heading(heading):
    scene = BoxScene((WALL,), heading=heading)
    maps = scene.predict_maps()
    maps = replace(maps, log_depth=maps.log_depth + 0.03 * np.sin(np.arange(128) / 5) * (1 - maps.ground))
    expected = scene.trace_image()
    actual = refine_maps(maps, expected.pixels, scene.camera, ASPECT).to_geometry(expected.pixels, 1)
    assert actual.wall_heading == pytest.approx(-heading, abs=0.05)
    is_wall = ~dilate_grid(expected.box_index != 0, 8)
    disparity = 1 / actual.depth[is_wall]
    coordinates = np.column_stack([*np.nonzero(is_wall), np.ones_like(disparity)])
    fitted = coordinates @ np.linalg.lstsq(coordinates, disparity, rcond=None)[0]
    assert np.median(np.abs(fitted / disparity - 1)) < 0.004


def test_open_ground_has_no_walls_and_mislabelled_patch_stays_flat():
    scene = BoxScene(())
    maps = scene.predict_maps()
    maps.ground[70:80, 50:70] = 0
    reconstruction = refine_maps(maps, scene.trace_image().pixels, scene.camera, ASPECT)
    assert not reconstruction.grid.is_standing[120:].any()
    assert reconstruction.to_geometry(scene.trace_image().pixels, 1).wall_heading is None


def test_picked_point_lies_on_raised_surface():
    scene = BoxScene((((-1, 2.5, -1), (1, 4, -0.6)),))
    geometry = scene.reconstruct().to_geometry(scene.trace_image().pixels, 2)
    image_point = scene.camera.project_directions(np.array([0.2, 3, -0.6]), ASPECT)
    assert geometry.pick_point(image_point) == pytest.approx([0.4, 6, 0.8], rel=0.1)
    for invalid_point, message in (((0.5, 0.02), "sky"), ((1.5, 0.5), "1.5")):
        with pytest.raises(ValidationError, match=message):
            geometry.pick_point(invalid_point)


def test_selected_region_is_one_object():
    scene = BoxScene()
    expected = scene.trace_image(480)
    reconstruction = scene.reconstruct()
    image_point = scene.camera.project_directions(np.mean(SIGN, 0), ASPECT)
    assert compute_iou(reconstruction.select_region(image_point, expected.pixels) > 0.5, expected.box_index == 0) > 0.9
    with pytest.raises(ValidationError, match="No object"):
        reconstruction.select_region((0.8, 0.9), expected.pixels)


@pytest.mark.parametrize(("ground", "sky"), [(1, 0), (0, 1), (0, 0)], ids=["ground", "sky", "wall"])
def test_plate_of_one_surface_gives_finite_proxy(ground, sky):
    camera = Camera(1.1, ground * -1.2 + sky * 1.2)
    ones = np.ones((24, 32), np.float32)
    normal = np.dstack([0 * ones, (ground - 1) * ones, ground * ones])
    maps = DenseMaps(-0.5 * ones, 0.1 * ones, normal, sky * ones, ones, ground * ones)
    pixels = np.full((48, 64, 3), 0.2, np.float32)
    reconstruction = refine_maps(maps, pixels, camera, ASPECT)
    proxy = build_proxy(reconstruction, pixels)
    assert np.isfinite(reconstruction.to_geometry(pixels, 1).depth).all()
    assert bool(len(proxy.surface.faces)) == (not ground and not sky)
    assert not len(proxy.rim.faces)
