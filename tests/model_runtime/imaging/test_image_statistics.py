import numpy as np
import pytest
from deepsky.model_runtime.imaging.colour import srgb_to_linear
from deepsky.model_runtime.imaging.image_io import read_image
from deepsky.model_runtime.imaging.image_statistics import measure_image_statistics
from fixtures.saved_plates import PLATE_WRITERS
from scipy import ndimage


@pytest.mark.parametrize("filename", ["16-bit.png", "pq.png", "half.exr"])
@pytest.mark.parametrize(("blur", "grain", "black"), [(0.6, 0.003, 0.02), (1.0, 0.01, 0.05), (1.5, 0.005, 0.08)])
def test_known_grain_softness_and_black_level_are_measured(tmp_path, filename, blur, grain, black):
    rng = np.random.default_rng(0)
    blocks = (black + 0.8 * rng.integers(5, size=(20, 20)) / 4).repeat(25, 0).repeat(25, 1)
    encoded = np.dstack([ndimage.gaussian_filter(blocks, blur) + rng.normal(0, grain, blocks.shape)] * 3).clip(0, 1)
    PLATE_WRITERS[filename](tmp_path / filename, srgb_to_linear(encoded))
    statistics = measure_image_statistics(read_image(tmp_path / filename, 500))
    assert (statistics.grain, statistics.softness) == pytest.approx((grain, blur), rel=0.25)
    assert statistics.black_level == pytest.approx(srgb_to_linear(np.array(black)), abs=0.003)
