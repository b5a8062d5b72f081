import deepsky
import numpy as np
import pytest
from deepsky import DeepSkyError, Lighting
from deepsky.model_runtime.estimation.panorama import decompose_panorama
from deepsky.model_runtime.geometry.equirectangular import compute_angular_distance, resize_map
from deepsky.model_runtime.imaging.resampling import resize_image


@pytest.fixture(scope="module")
def pixels(hdris, read_pixels):
    return read_pixels(hdris / "sunrise.exr").astype(np.float32)


def test_odd_height_panorama_keeps_its_size_ground_and_lighting(pixels):
    source = resize_map(pixels, 625)
    panorama = decompose_panorama(source)
    fitted = deepsky.fit_panorama(panorama)
    assert fitted.shape == (625, 1250, 3)
    assert np.array_equal(fitted[313:], source[313:])
    expected = Lighting.from_map(pixels)
    for actual in (Lighting.from_map(resize_map(fitted, 256)), deepsky.editable_panorama(panorama).lighting()):
        assert actual.irradiance() == pytest.approx(expected.irradiance(), rel=0.08)
        assert np.degrees(compute_angular_distance(actual.sun.direction, expected.sun.direction)) < 0.5


@pytest.mark.parametrize(("row_count", "column_count"), [(125, 251), (128, 255)])
def test_rounded_width_is_accepted(pixels, row_count, column_count):
    panorama = decompose_panorama(resize_image(pixels, row_count, column_count))
    assert deepsky.fit_panorama(panorama).shape == (row_count, 2 * row_count, 3)


def test_wrong_aspect_error_names_the_size():
    with pytest.raises(DeepSkyError, match="300x128 is not 2:1"):
        decompose_panorama(np.ones((128, 300, 3), np.float32))
