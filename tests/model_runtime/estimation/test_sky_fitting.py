from functools import partial

import deepsky
import numpy as np
import pytest
from deepsky import Edits, Lighting
from deepsky.cli import main
from deepsky.model_runtime.estimation.analytic_skies import evaluate_hosek_wilkie, evaluate_lalonde_matthews
from deepsky.model_runtime.estimation.sky_fitting import SkyModel, fit_sky
from deepsky.model_runtime.geometry.equirectangular import compute_angular_distance, resize_map
from deepsky.model_runtime.imaging.colour import LUMA, linear_to_srgb
from deepsky.model_runtime.inference.model_registry import ModelRegistry
from PIL import Image


@pytest.mark.parametrize("model", SkyModel)
def test_fit_preserves_sun_irradiance_and_ground(hdris, tmp_path, read_pixels, model):
    assert not main(["fit", str(hdris / "sunrise.exr"), "--model", model, "--out", str(tmp_path)])
    original, fitted = (read_pixels(directory / "sunrise.exr").astype(np.float32) for directory in (hdris, tmp_path))
    horizon_row = len(original) // 2
    assert np.array_equal(fitted[horizon_row:], original[horizon_row:])
    assert not np.allclose(fitted[: horizon_row // 2], original[: horizon_row // 2], rtol=0.01)
    expected = Lighting.from_map(original)
    actual = Lighting.from_map(fitted)
    assert actual.irradiance() == pytest.approx(expected.irradiance(), rel=0.08)
    assert actual.integrate_sun_window() == pytest.approx(expected.integrate_sun_window(), rel=0.05)
    assert np.degrees(compute_angular_distance(actual.sun.direction, expected.sun.direction)) < 0.5


@pytest.mark.parametrize(
    ("model", "evaluate_model", "shape_parameters"),
    [
        (SkyModel.LALONDE_MATTHEWS, evaluate_lalonde_matthews, [-0.3, 0.2, -1]),
        (SkyModel.HOSEK_WILKIE, partial(evaluate_hosek_wilkie, models=ModelRegistry()), [0.1, 0]),
    ],
)
def test_analytic_sky_peaks_at_its_sun_and_is_recovered(model, evaluate_model, shape_parameters):
    expected = evaluate_model(np.array([[0.6, -0.2, 0, 0.3, 3, 3, 2.8, *shape_parameters]], np.float32)).get_lighting(0)
    brightest_pixel = np.unravel_index(expected.sky[:26, :, 1].argmax(), (26, 128))
    assert brightest_pixel == pytest.approx((19.3, 63.5), abs=3)
    assert fit_sky(expected, np.ones((32, 128)), model).sky == pytest.approx(expected.sky, rel=0.05)


def test_skynet_inpaints_masked_sky_better_than_analytic_models(sunrise):
    target, mask = sunrise.get_fitting_target()
    visible_mask = np.where(np.arange(128) % 64 < 32, mask, 0)
    masked_target = Lighting(np.where(visible_mask[..., None] > 0, target.sky, 0), target.sun)
    is_hidden = mask - visible_mask > 0.9
    errors = {
        model: np.abs(np.log(fit_sky(masked_target, visible_mask, model).sky[is_hidden] / target.sky[is_hidden])).mean()
        for model in SkyModel
    }
    assert min(errors, key=errors.get) == SkyModel.SKYNET


def test_sky_mask_excludes_skyline(sunrise):
    assert sunrise.sky_mask[: int(0.7 * len(sunrise.sky_mask))].mean() > 0.97
    assert sunrise.sky_mask[-2:].mean() < 0.5


def test_editable_panorama_reproduces_panorama_and_moves_its_sun(sunrise):
    estimate = deepsky.editable_panorama(sunrise)
    image = estimate.lighting().to_map(128, with_sun=False)
    assert np.median(np.abs(image / (resize_map(sunrise.image, 128) + 1e-6) - 1)) < 0.02
    edited_luminance = estimate.lighting(Edits(sun_elevation=1.0)).to_map(128) @ LUMA
    assert edited_luminance[45:].max() < 0.02 * edited_luminance.max()


def test_ldr_panorama_sun_is_reconstructed(hdris, sunrise, tmp_path, read_pixels):
    image = read_pixels(hdris / "sunrise.exr")
    encoded = (linear_to_srgb(image * 0.2 / np.median(image)) * 255).astype(np.uint8)
    Image.fromarray(encoded).save(tmp_path / "photo.jpg", quality=95)
    assert not main(["fit", str(tmp_path / "photo.jpg"), "--out", str(tmp_path)])
    actual = Lighting.from_map(read_pixels(tmp_path / "photo.exr").astype(np.float32))
    assert np.degrees(compute_angular_distance(actual.sun.direction, sunrise.sun.direction)) < 6
    assert actual.sun_share() > 0.25


def test_fit_rejects_perspective_image(sample, tmp_path, capfd):
    assert main(["fit", str(sample), "--out", str(tmp_path)])
    assert "2:1" in capfd.readouterr().err
