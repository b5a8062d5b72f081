import numpy as np
import pytest
from deepsky import Lighting, Sun
from deepsky.model_runtime.geometry.equirectangular import compute_angular_distance, integrate_radiance
from hypothesis import given
from hypothesis import strategies as st

azimuths = st.floats(-3.1, 3.1)
elevations = st.floats(0.1, 1.45)


@given(azimuths, elevations, st.sampled_from([32, 128, 512]), st.floats(0.009, 0.1))
def test_sun_energy_is_independent_of_map_size(azimuth, elevation, row_count, width):
    lighting = Lighting(np.zeros((64, 128, 3), np.float32), Sun(azimuth, elevation, np.array([3.0, 2, 1]), width))
    assert integrate_radiance(lighting.to_map(row_count)) == pytest.approx([3, 2, 1], rel=1e-3)


@given(azimuths, elevations)
def test_sun_round_trips_through_map(azimuth, elevation):
    expected = Sun(azimuth, elevation, np.array([30.0, 20, 10]))
    actual = Lighting.from_map(Lighting(np.ones((128, 256, 3), np.float32), expected).to_map(128)).sun
    assert np.degrees(compute_angular_distance(actual.direction, expected.direction)) < 0.2
    assert actual.energy == pytest.approx(expected.energy, rel=0.01)
