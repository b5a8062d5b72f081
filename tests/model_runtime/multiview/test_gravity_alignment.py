import numpy as np
import pytest
from deepsky.model_runtime.geometry.camera import Camera, Viewpoint
from deepsky.model_runtime.geometry.equirectangular import angles_to_direction
from deepsky.model_runtime.multiview.gravity_alignment import compute_gravity_rotation, compute_ground_alignment
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation


@given(st.integers(0, 999))
def test_alignment_inverts_similarity_transform_despite_outlier_horizon(seed):
    rng = np.random.default_rng(seed)
    viewpoints = []
    for heading in np.linspace(0, 3, 7):
        position = (0, 0, 1.6) - 8 * angles_to_direction(heading, 0.0)
        viewpoints.append(Viewpoint(Camera(1.0, *rng.normal(0, 0.1, 2)), 1.5, position, heading, 0.0))
    points = np.column_stack([rng.uniform(-5, 5, (400, 2)), np.maximum(rng.uniform(-1, 4, 400), 0)])
    model_from_world = np.eye(4)
    model_from_world[:3, :3] = Rotation.random(random_state=seed).as_matrix() * rng.uniform(0.1, 9)
    model_from_world[:3, 3] = rng.normal(size=3)
    model_viewpoints = [viewpoint.apply_transform(model_from_world) for viewpoint in viewpoints]
    model_points = points @ model_from_world[:3, :3].T + model_from_world[:3, 3]
    estimated_cameras = [Camera(1.0, 0.9), *(viewpoint.camera for viewpoint in viewpoints[1:])]
    rotation = compute_gravity_rotation(model_viewpoints, estimated_cameras)
    round_trip = (
        compute_ground_alignment(model_viewpoints, rotation, model_points, 1.6, rescale=True) @ model_from_world
    )
    assert round_trip[2] == pytest.approx((0, 0, 1, 0), abs=0.03)
    assert np.abs(round_trip[:2, 3]).max() < 0.2
