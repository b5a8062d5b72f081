import numpy as np
import pytest
from deepsky.model_runtime.geometry.equirectangular import (
    angles_to_direction,
    compute_irradiance,
    get_pixel_directions,
    integrate_radiance,
    resize_map,
    rotate_map,
)
from hypothesis import given
from hypothesis import strategies as st


def test_azimuth_increases_to_the_right_of_the_centre_column():
    assert angles_to_direction(np.pi / 2, 0) == pytest.approx([1, 0, 0])
    assert get_pixel_directions(8, 16)[3, 12, 0] > 0.9


def test_uniform_radiance_irradiance_equals_pi():
    assert compute_irradiance(np.ones((64, 128, 3))) == pytest.approx([np.pi] * 3, rel=1e-3)


@given(st.integers(0, 999), st.sampled_from([4, 10, 16, 50]), st.floats(-3.1, 3.1))
def test_resize_and_rotation_preserve_integral(seed, row_count, azimuth):
    image = np.random.default_rng(seed).random((32, 64, 3), np.float32)
    actual = integrate_radiance(rotate_map(resize_map(image, row_count), azimuth))
    assert actual == pytest.approx(integrate_radiance(image), rel=1e-4)
