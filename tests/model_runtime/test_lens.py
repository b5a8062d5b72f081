import numpy as np
import pytest
from deepsky.model_runtime.geometry.camera import get_pixel_centres
from deepsky.model_runtime.lens import fit_lens_distortion
from hypothesis import given
from hypothesis import strategies as st


@given(st.floats(-0.15, 0.15).filter(lambda coefficient: abs(coefficient) > 0.02), st.floats(0.97, 1.03))
def test_fitted_distortion_reproduces_rays_and_covers_plate(coefficient, stretch):
    points = np.stack(np.meshgrid(*[np.linspace(0, 1, 17)] * 2), -1).reshape(-1, 2)
    principal_point = (0.52, 0.47)
    offsets = (points - principal_point) / (1, 1.5) * 1.2
    tangents = offsets * (1 + coefficient * (offsets**2).sum(1, keepdims=True)) * (1, stretch)
    camera, distortion = fit_lens_distortion(points, tangents, principal_point, 1.5)
    undistorted = distortion.undistort_points(points, camera, 1.5)
    assert camera.get_rays(undistorted, 1.5)[:, ::2] * (1, -1) == pytest.approx(tangents, abs=1e-4)
    assert np.abs(undistorted - 0.5).max() == pytest.approx(0.5, abs=1e-6)
    centres = get_pixel_centres(60, 90)
    resampled = distortion.undistort_image(distortion.undistort_points(centres, camera, 1.5), camera)
    assert resampled[10:-10, 10:-10] == pytest.approx(centres[10:-10, 10:-10], abs=1e-3)
