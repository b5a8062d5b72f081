import numpy as np
import pytest
from deepsky.model_runtime.estimation.surroundings import estimate_surroundings
from deepsky.model_runtime.geometry.camera import Camera, Viewpoint, get_pixel_centres
from deepsky.model_runtime.geometry.equirectangular import direction_to_angles


def test_skyline_height_and_reflectance_are_measured_above_the_horizon(estimate):
    viewpoint = Viewpoint(Camera(1.0), 1.5, np.array([0, 0, 1.6]), 0.0, 0.0)
    elevations = direction_to_angles(viewpoint.get_rays(get_pixel_centres(100, 150)))[1]
    sky_mask = (elevations > 0.15).astype(float)
    reflectances = np.full((100, 150, 3), 0.9)
    reflectances[(elevations > 0) & (sky_mask == 0)] = (0.1, 0.2, 0.05)
    surroundings = estimate_surroundings(estimate, viewpoint, reflectances, sky_mask)
    assert surroundings.skyline_height == pytest.approx(0.15, abs=0.01)
    assert surroundings.skyline_reflectance == pytest.approx((0.1, 0.2, 0.05), rel=0.01)
