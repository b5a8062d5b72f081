import numpy as np
import pytest
from deepsky import DeepSkyError
from deepsky.model_runtime.geometry.camera import Camera, Viewpoint, get_pixel_centres, rotate_image_points
from deepsky.model_runtime.geometry.equirectangular import angles_to_direction
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

seeds = st.integers(0, 999)
headings = st.floats(-3.1, 3.1)
principal_points = st.tuples(st.floats(0.3, 0.7), st.floats(0.3, 0.7))
cameras = st.builds(Camera, st.floats(0.3, 2), st.floats(-1.5, 1.5), st.floats(-3, 3), principal_points)
upright_cameras = st.builds(Camera, st.floats(0.3, 2), st.floats(-1, 1), st.floats(-0.5, 0.5), principal_points)


@given(cameras, headings, seeds)
def test_projection_inverts_rays(camera, heading, seed):
    points = np.random.default_rng(seed).random((5, 2))
    assert camera.project_directions(camera.get_rays(points, 1.5, heading), 1.5, heading) == pytest.approx(points)


@given(upright_cameras)
def test_two_horizon_points_determine_tilt(expected):
    points = expected.project_directions(angles_to_direction(np.array([-0.2, 0.2]), 0.0), 1.5)
    actual = Camera(expected.fov, principal_point=expected.principal_point).with_horizon(points, 1.5)
    assert (actual.pitch, actual.roll) == pytest.approx((expected.pitch, expected.roll), abs=1e-6)


@given(cameras, st.floats(0.5, 2), headings, seeds, st.integers(-2, 3))
def test_quarter_turns_preserve_rays(camera, aspect, heading, seed, quarter_turns):
    viewpoint = Viewpoint(camera, aspect, np.zeros(3), heading, 0.0)
    points = np.random.default_rng(seed).random((5, 2))
    actual = viewpoint.rotate_quarter_turns(quarter_turns).get_rays(rotate_image_points(points, quarter_turns))
    assert actual == pytest.approx(viewpoint.get_rays(points))


@pytest.mark.parametrize("quarter_turns", range(-2, 4))
def test_image_point_rotation_matches_rot90(quarter_turns):
    expected = np.rot90(get_pixel_centres(3, 4), quarter_turns)
    assert rotate_image_points(get_pixel_centres(*expected.shape[:2]), -quarter_turns) == pytest.approx(expected)


@pytest.mark.parametrize("zenith_angle", [0, 1e-6, 1e-3, 1])
def test_pose_round_trips_near_zenith(zenith_angle):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("xzx", (np.pi, 0.7, zenith_angle)).as_matrix()
    assert Viewpoint.from_pose(Camera(1.0), 1.0, pose).pose == pytest.approx(pose, abs=1e-4)


@pytest.mark.parametrize(("name", "value"), [("fov", 60), ("fov", 0), ("fov", np.nan), ("pitch", -10), ("roll", 15)])
def test_out_of_range_angle_error_names_the_value(name, value):
    with pytest.raises(DeepSkyError, match=f"^Camera {name} must be in radians, .* not {value}.$"):
        Camera(**{"fov": 1.0, name: value})
