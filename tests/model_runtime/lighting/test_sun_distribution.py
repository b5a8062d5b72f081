import numpy as np
import pytest
from deepsky.model_runtime.geometry.equirectangular import angles_to_direction, compute_angular_distance
from deepsky.model_runtime.lighting.sun_distribution import SunDistribution
from hypothesis import given
from hypothesis import strategies as st

UNIFORM = SunDistribution.create_uniform()


@given(st.floats(-3.1, 3.1), st.floats(0.3, 1.0))
def test_gaussian_measurement_gives_its_mode_and_credible_radius(azimuth, elevation):
    distribution = UNIFORM.apply_measurement(azimuth, elevation, (0.1 / np.cos(elevation), 0.1), 0)
    mode = angles_to_direction(*distribution.find_modes()[0])
    assert np.degrees(compute_angular_distance(mode, angles_to_direction(azimuth, elevation))) < 1.5
    assert distribution.compute_uncertainty(azimuth, elevation) == pytest.approx(
        0.1 * np.sqrt(-2 * np.log(0.2)), rel=0.1
    )


def test_bimodal_distribution_returns_modes_by_mass():
    major, minor = (UNIFORM.apply_measurement(azimuth, 0.5, (0.2, 0.1), 0).probabilities for azimuth in (1, -2))
    modes = SunDistribution(0.7 * major + 0.3 * minor).find_modes()
    assert np.array(modes) == pytest.approx(np.array([(1, 0.5), (-2, 0.5)]), abs=0.03)
