import numpy as np
import pytest
from deepsky import Camera, ValidationError
from deepsky.model_runtime.geometry.calibration import (
    change_fov,
    compute_reprojection,
    solve_eye_height,
    solve_vanishing_lines,
)
from deepsky.model_runtime.geometry.equirectangular import angles_to_direction
from hypothesis import given
from hypothesis import strategies as st

FOVS = st.floats(0.3, 2)
ASPECTS = st.floats(0.5, 2.4)
PITCHES = st.floats(0.1, 0.6) | st.floats(-0.6, -0.1)
HEADINGS = st.floats(0.2, 1.37) | st.floats(-1.37, -0.2)
CAMERAS = st.builds(Camera, FOVS, PITCHES, st.floats(-0.4, 0.4), st.tuples(st.floats(0.4, 0.6), st.floats(0.3, 0.7)))


def project_segments(camera, aspect, heading, axis_names):
    centres = 10 * camera.get_rays(np.array([(0.1, 0.2), (0.8, 0.1), (0.6, 0.9)]), aspect, heading)
    return {
        f"{name}_segments": camera.project_directions(centres[:, None] + [[-1], [1]] * axis, aspect, heading)
        for name, axis in zip("xyz", np.eye(3), strict=True)
        if name in axis_names
    }


@given(CAMERAS, FOVS, ASPECTS)
def test_change_fov_keeps_the_horizon(camera, fov, aspect):
    horizon = camera.project_directions(angles_to_direction(np.array([-0.3, 0.3]), 0.0), aspect)
    changed = change_fov(camera, fov)
    assert changed.fov == fov
    assert changed.get_rays(horizon, aspect)[:, 2] == pytest.approx([0, 0], abs=1e-9)


@given(CAMERAS, CAMERAS, ASPECTS)
def test_reprojection_keeps_image_points(source, target, aspect):
    direction = compute_reprojection(source, target, aspect) @ source.get_rays(np.array([0.2, 0.7]), aspect)
    assert target.project_directions(direction, aspect) == pytest.approx([0.2, 0.7])


@given(CAMERAS, ASPECTS, st.floats(0.3, 5), st.floats(0.5, 4))
def test_known_height_recovers_eye_height(camera, aspect, eye_height, height):
    foot, top = camera.project_directions(np.array([(1, 12, -eye_height), (1, 12, height - eye_height)]), aspect)
    assert solve_eye_height(camera, aspect, foot, top, height) == pytest.approx(eye_height)


@pytest.mark.parametrize(
    ("foot_v", "top_v", "height", "message"),
    [(0.8, 0.9, 2, "not above the foot"), (0.4, 0.2, 2, "above the horizon"), (0.8, 0.6, 0, "not 0")],
)
def test_inconsistent_known_height_is_rejected(foot_v, top_v, height, message):
    with pytest.raises(ValidationError, match=message):
        solve_eye_height(Camera(1.0), 1.5, (0.5, foot_v), (0.5, top_v), height)


@pytest.mark.parametrize("axis_names", ["xy", "xz", "yz", "xyz"])
@given(camera=CAMERAS, aspect=ASPECTS, heading=HEADINGS)
def test_exact_lines_recover_the_camera(axis_names, camera, aspect, heading):
    initial = Camera(1.0, principal_point=camera.principal_point)
    solution = solve_vanishing_lines(initial, aspect, **project_segments(camera, aspect, heading, axis_names))
    actual = (solution.camera.fov, solution.camera.pitch, solution.camera.roll, solution.heading, solution.residual)
    assert actual == pytest.approx((camera.fov, camera.pitch, camera.roll, heading, 0), abs=1e-6)


@given(st.integers(0, 99))
def test_pixel_noise_at_1080p_keeps_fov_within_2_degrees(seed):
    rng = np.random.default_rng(seed)
    groups = project_segments(Camera(1.1, -0.2), 16 / 9, 0.6, "xyz")
    noisy = {name: points + rng.normal(0, 0.5, points.shape) / (1920, 1080) for name, points in groups.items()}
    solution = solve_vanishing_lines(Camera(0.5), 16 / 9, **noisy)
    assert solution.camera.fov == pytest.approx(1.1, abs=np.radians(2))
    assert 0 < np.degrees(solution.residual) < 1.5


def test_one_point_perspective_needs_a_known_fov():
    groups = project_segments(Camera(1.1, -0.2), 1.5, 0.0, "xy")
    with pytest.raises(ValidationError, match="must converge"):
        solve_vanishing_lines(Camera(1.1), 1.5, **groups)
    assert solve_vanishing_lines(Camera(1.1), 1.5, **groups, keep_fov=True).camera.pitch == pytest.approx(-0.2)


CONVERGING = [[(0, 0.9), (0.5, 0.7)], [(0, 0.1), (0.5, 0.3)]]


@pytest.mark.parametrize(
    ("y_segments", "keep_fov", "message"),
    [
        (None, False, "2 or 3 axes, not 1"),
        (CONVERGING[:1], False, "y axis needs at least 2 lines"),
        (np.full((2, 2, 2), np.nan), False, "finite"),
        ([CONVERGING[0], [(0.2, 0.2), (0.2, 0.2)]], False, "no length"),
        ([[(0, 0), (0.1, 0.1)], [(0.5, 0.5), (0.7, 0.7)]], False, "collinear"),
        (CONVERGING, False, "No focal length"),
        (CONVERGING, True, "0° apart"),
    ],
)
def test_degenerate_lines_are_rejected(y_segments, keep_fov, message):
    with pytest.raises(ValidationError, match=message):
        solve_vanishing_lines(Camera(1.0), 1.5, CONVERGING, y_segments, keep_fov=keep_fov)
