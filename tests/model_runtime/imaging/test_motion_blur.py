import numpy as np
import pytest
from deepsky.model_runtime.imaging.motion_blur import measure_shutter


@pytest.mark.parametrize("displacement", [(0, 16), (-20, 0), (12, -16)])
@pytest.mark.parametrize("shutter", [0, 0.3, 0.5, 0.9])
def test_shutter_is_recovered_from_blurred_photo(sample, read_pixels, displacement, shutter):
    pixels = read_pixels(sample)[100:500, 100:600]
    offsets = np.round(np.linspace(0, shutter, 32)[:, None] * displacement).astype(int)
    blurred = np.mean([np.roll(pixels, tuple(offset), (0, 1)) for offset in offsets], 0)
    assert measure_shutter(blurred, np.array(displacement)) == pytest.approx(shutter, abs=0.1)


def test_static_camera_and_uniform_image_have_no_shutter():
    assert measure_shutter(np.random.default_rng(0).random((64, 64, 3)), np.zeros(2)) == 0
    assert measure_shutter(np.ones((64, 64, 3)), np.array([0, 10])) == 0
