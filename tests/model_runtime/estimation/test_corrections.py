from dataclasses import replace

import deepsky
import numpy as np
import pytest
from deepsky import Camera, DeepSkyError, Plate
from deepsky.model_runtime.estimation.corrections import match_camera
from deepsky.model_runtime.estimation.lighting_estimate import SceneKind
from deepsky.model_runtime.geometry.calibration import change_fov
from deepsky.model_runtime.geometry.equirectangular import (
    angles_to_direction,
    compute_angular_distance,
    compute_irradiance,
)
from deepsky.model_runtime.lighting.sun_distribution import SunDistribution
from hypothesis import given
from hypothesis import strategies as st


@given(st.floats(-3, 3), st.floats(0.3, 1.3))
def test_match_shadow_recovers_sun_and_preserves_irradiance(estimate, azimuth, elevation):
    camera = Camera(1.2, -0.2, 0.05)
    sun_direction = angles_to_direction(azimuth, elevation)
    foot = np.array([0.5, 6, -1.6])
    top = foot + (0, 0, 1)
    points = camera.project_directions(np.array([foot, top, top - sun_direction / sun_direction[2]]), 1.5)
    matched = deepsky.match_shadow(replace(estimate, camera=camera), *points, 1.5).lighting()
    assert np.degrees(compute_angular_distance(matched.sun.direction, sun_direction)) < 0.1
    assert matched.irradiance() == pytest.approx(estimate.lighting().irradiance(), rel=1e-3)


@given(st.floats(0.03, 0.6))
def test_match_shade_reproduces_shade_ratio(estimate, mean_ratio):
    expected = mean_ratio * np.array([0.8, 1, 1.35])
    pixels = np.full((64, 64, 3), 0.4)
    pixels[:, 32:] *= expected
    lighting = deepsky.match_shade(estimate, Plate(pixels), (0.2, 0.8), (0.8, 0.8)).lighting()
    assert compute_irradiance(lighting.sky) / lighting.irradiance() == pytest.approx(expected, rel=0.02)


def test_inconsistent_points_are_rejected(estimate, plate):
    with pytest.raises(DeepSkyError, match="above the horizon"):
        deepsky.match_shadow(estimate, (0.5, 0.02), (0.5, 0.01), (0.6, 0.9), 1.5)
    with pytest.raises(DeepSkyError, match="no darker"):
        deepsky.match_shade(estimate, plate, (0.5, 0.9), (0.5, 0.9))


def test_other_sun_alternates_between_modes(estimate):
    uniform = SunDistribution.create_uniform()
    major, minor = (uniform.apply_measurement(azimuth, 0.5, (0.2, 0.1), 0) for azimuth in (1, -2))
    bimodal = estimate.with_sun_distribution(SunDistribution(0.7 * major.probabilities + 0.3 * minor.probabilities))
    assert deepsky.other_sun(bimodal) == pytest.approx((-2, 0.5), abs=0.03)
    assert deepsky.other_sun(bimodal.corrected(*deepsky.other_sun(bimodal))) == pytest.approx((1, 0.5), abs=0.03)
    assert deepsky.other_sun(replace(bimodal, kind=SceneKind.INDOOR)) is None
    assert deepsky.other_sun(estimate.with_sun_distribution(major)) is None


@pytest.mark.parametrize("azimuth", [0.5, -2.5])
def test_match_camera_moves_the_sun_as_picked_shadow_points_would(estimate, azimuth):
    camera = Camera(1.2, 0, 0.05)
    sun_direction = angles_to_direction(azimuth, 0.6)
    foot = np.array([0.5, 6, -1.6])
    top = foot + (0, 0, 1)
    points = camera.project_directions(np.array([foot, top, top - sun_direction / sun_direction[2]]), 1.5)
    zoomed = change_fov(camera, 0.7)
    expected = deepsky.match_shadow(replace(estimate, camera=zoomed), *points, 1.5)
    actual = match_camera(deepsky.match_shadow(replace(estimate, camera=camera), *points, 1.5), zoomed, 1.5)
    assert (actual.azimuth, actual.elevation) == pytest.approx((expected.azimuth, expected.elevation), abs=2e-3)
    assert actual.lighting().irradiance() == pytest.approx(estimate.lighting().irradiance(), rel=1e-3)
    assert np.degrees(actual.uncertainty) < 4
