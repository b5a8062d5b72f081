import numpy as np
import pytest
from deepsky.model_runtime.imaging.colour import LUMA, srgb_to_linear
from deepsky.training.data.camera_simulation import simulate_camera, simulate_exposure
from hypothesis import given
from hypothesis import strategies as st


def create_radiance(rng):
    radiance = np.full((168, 224, 3), 10 ** rng.uniform(-2, 2), np.float32)
    radiance[:56] *= 2
    return radiance


@given(st.integers(0, 999))
def test_reported_gain_equals_linear_gain_of_ground(seed):
    rng = np.random.default_rng(seed)
    radiance = create_radiance(rng)
    image, gain = simulate_exposure(rng, radiance)
    # The absolute tolerance is the maximum veiling glare.
    assert np.median(image[112:], (0, 1)) == pytest.approx(radiance[-1, 0] * gain, rel=0.04, abs=0.015)


def test_tone_curve_leaves_ground_exposure_unbiased():
    errors_stops = []
    for rng in map(np.random.default_rng, range(60)):
        radiance = create_radiance(rng)
        encoded, gain = simulate_camera(rng, radiance)
        errors_stops.append(np.log2(np.median(srgb_to_linear(encoded[112:]) @ LUMA) / (radiance[-1, 0] * gain @ LUMA)))
    assert abs(np.median(errors_stops)) < 0.05
    assert np.percentile(np.abs(errors_stops), 90) < 0.25
