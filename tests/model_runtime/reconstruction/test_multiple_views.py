import numpy as np
import pytest
from deepsky.model_runtime.geometry.camera import Viewpoint
from deepsky.model_runtime.reconstruction.multiple_views import (
    PosedReconstruction,
    align_to_points,
    fuse_proxies,
    reconcile_views,
    remove_transients,
)
from deepsky.model_runtime.reconstruction.proxy_mesh import build_proxy
from fixtures.box_scenes import ASPECT, WALL, BoxScene
from hypothesis import given, settings
from hypothesis import strategies as st

BALCONY = ((-2, 4, 0.1), (2, 4.5, 1))
POSITION = np.array([5.0, -3, 2])


def create_view(scene, **distortions):
    viewpoint = Viewpoint(scene.camera, ASPECT, POSITION, scene.heading, 0)
    return PosedReconstruction(scene.reconstruct(**distortions), viewpoint)


@settings(max_examples=4)
@given(st.floats(0.82, 1.2), st.floats(-0.3, 0.3))
def test_alignment_reaches_points_and_ignores_hidden_ones(box_scale, heading):
    scene = BoxScene((BALCONY, WALL), heading=heading)
    view = create_view(scene, box_scale=box_scale)
    expected = scene.trace_image()
    rays = view.reconstruction.grid.rays
    points = view.to_world(rays * expected.depth[..., None])[expected.box_index >= 0][::97]
    hidden_points = POSITION + 3 * (points[::5] - POSITION)
    aligned = align_to_points(view, np.concatenate([points, hidden_points])).reconstruction.grid
    for index in (0, 1):
        assert np.median(np.abs(aligned.log_depth - np.log(expected.depth))[expected.box_index == index]) < 0.02
    assert align_to_points(view, points[:3]) is view


def test_fused_pan_agrees_in_overlap_and_covers_both_frames():
    scenes = [BoxScene((BALCONY,), heading=heading) for heading in (-0.35, 0.35)]
    views = reconcile_views([create_view(scene, box_scale=scale) for scene, scale in zip(scenes, (0.9, 1.1))])
    first, second = (np.median(view.get_standing_points()[:, 1]) - POSITION[1] for view in views)
    assert first == pytest.approx(second, rel=0.05)
    proxies = [build_proxy(view.reconstruction, scene.trace_image().pixels) for view, scene in zip(views, scenes)]
    fused = fuse_proxies(views, proxies)
    extent = views[0].to_world(fused.surface.positions)[:, 0] - POSITION[0]
    assert extent.min() < -3.5
    assert extent.max() > 3.5
    assert len(fused.surface.faces) < 0.85 * sum(len(proxy.surface.faces) for proxy in proxies)
    assert np.array_equal(fused.matte, np.vstack([proxy.matte for proxy in proxies]))


def test_passing_object_is_removed_unless_most_of_frame_changes():
    background = BoxScene().trace_image(96).pixels
    frames = [background.copy() for _ in range(3)]
    for index, frame in enumerate(frames):
        frame[50:70, 30 * index : 30 * index + 10] = 1
    assert np.array_equal(remove_transients(frames[0], frames), background)
    assert np.array_equal(remove_transients(background[::-1], frames), background[::-1])
