import numpy as np
from deepsky.model_runtime.imaging.guided_filter import upsample_guided
from deepsky.model_runtime.imaging.resampling import resize_image


def test_upsampled_mask_takes_the_guide_edge():
    rows, columns = np.indices((120, 160))
    expected = (columns > 60 + rows // 3).astype(np.float32)[..., None]
    guide = expected * np.float32([0.5, 0.45, 0.4]) + np.float32(0.05)
    reduced = resize_image(expected, 15, 20)
    interpolation_error = np.abs(resize_image(reduced, 120, 160) - expected).mean()
    assert np.abs(upsample_guided(reduced, guide) - expected).mean() < 0.1 * interpolation_error


def test_constant_map_ignores_the_guide_texture():
    guide = np.random.default_rng(0).random((60, 80, 3), np.float32)
    np.testing.assert_allclose(upsample_guided(np.full((15, 20, 2), 0.3, np.float32), guide), 0.3, atol=0.01)
