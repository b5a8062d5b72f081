"""`elevation_sweeps.npz` is `render_elevation_sweeps(default_rng(1), 6, 4)`. Training uses seed 0."""

import shutil
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from deepsky import Edits, Lighting, ModelRegistry, Sun
from deepsky.model_runtime.estimation.light_corrections import make_overcast
from deepsky.model_runtime.estimation.panorama import load_panorama
from deepsky.model_runtime.estimation.sky_fitting import editable_panorama, fit_skynet
from deepsky.model_runtime.geometry.equirectangular import compute_irradiance, integrate_radiance
from deepsky.model_runtime.imaging.colour import LUMA
from deepsky.model_runtime.inference.latent_editing import has_editing_models
from deepsky.model_runtime.inference.model_registry import ASSET_DIRECTORY
from deepsky.model_runtime.lighting.edits import EditModel
from deepsky.model_runtime.lighting.environment import compute_sun_window
from deepsky.model_runtime.serialization.estimate_codec import decode_estimate, encode_estimate
from hypothesis import given
from hypothesis import strategies as st


@pytest.fixture(scope="module")
def fixtures(pytestconfig):
    return pytestconfig.rootpath / "tests" / "fixtures"


@pytest.fixture(scope="module", params=["sunny", "hidden sun", "overcast"])
def weather(request, estimate):
    if request.param == "hidden sun":
        return estimate.with_sun(replace(estimate.get_hemisphere().sun, energy=np.zeros(3), width=0.1))
    return make_overcast(estimate) if request.param == "overcast" else estimate


def compute_errors(actual, expected):
    """Return the sky's log RMSE at mean luminance 1, and the log errors of the irradiance and the sun's colour."""
    skies = [lighting.sky * 2 * np.pi / (integrate_radiance(lighting.sky) @ LUMA) for lighting in (actual, expected)]
    red, _, blue = np.log(actual.sun.energy / expected.sun.energy)
    return (
        np.sqrt(np.mean(np.log((skies[0] + 0.005) / (skies[1] + 0.005)) ** 2)),
        abs(np.log(actual.irradiance() @ LUMA / (expected.irradiance() @ LUMA))),
        abs(red - blue),
    )


def test_elevation_edit_approaches_direct_fit_on_unseen_atmospheres(estimate, fixtures):
    rows = []
    with np.load(fixtures / "elevation_sweeps.npz") as file:
        for skies, suns in zip(file["sky"].astype(np.float32), file["sun"], strict=True):
            truths = [Lighting(sky, Sun.from_vector(sun)) for sky, sun in zip(skies, suns, strict=True)]
            fits = [fit_skynet(truth, np.ones((32, 128), np.float32)) for truth in truths]
            estimates = [replace(estimate, z=z, gain=gain) for z, gain in fits]
            for (source, _), (direct, truth) in permutations(zip(estimates, truths, strict=True), 2):
                edits = Edits(sun_elevation=truth.sun.elevation)
                analytic = replace(source, edit_model=EditModel.ANALYTIC)
                results = (direct.get_hemisphere(), source.get_hemisphere(edits), analytic.get_hemisphere(edits))
                rows.append([compute_errors(result, truth) for result in results])
    direct_errors, learnt_errors, analytic_errors = np.moveaxis(rows, 0, -1)
    assert np.median(learnt_errors[0] / direct_errors[0]) <= 1.5
    assert (learnt_errors[0] < analytic_errors[0]).all()
    assert (np.median(learnt_errors, 1) < 0.5 * np.median(analytic_errors, 1)).all()


@given(st.floats(0, 90), st.floats(1, 4), st.booleans())
def test_edits_land_and_are_path_independent(weather, elevation_deg, factor, keep_exposure):
    moved = Edits(sun_elevation=np.radians(elevation_deg), keep_exposure=keep_exposure)
    edits = replace(moved, sun_intensity=factor)
    expected = replace(weather).lighting(edits)
    weather.lighting(Edits(sun_elevation=0.1, sun_intensity=0.3))
    actual = weather.lighting(edits)
    assert np.array_equal(actual.to_map(32), expected.to_map(32))
    assert np.degrees(actual.sun.elevation) == pytest.approx(elevation_deg, abs=0.5)
    expected_flux = factor * weather.lighting(moved).integrate_sun_window() @ LUMA
    assert actual.integrate_sun_window() @ LUMA == pytest.approx(expected_flux, rel=0.03)


def test_elevation_edit_moves_the_whole_latent_except_the_sun_width(estimate):
    is_changed = estimate.get_edited_sky(Edits(sun_elevation=0.1)).z != estimate.z
    assert np.flatnonzero(~is_changed).tolist() == [4]


def test_elevation_edit_keeps_an_overcast_sky_sunless(estimate):
    overcast = make_overcast(estimate)
    for elevation in np.radians([0, 5, 30, 90]):
        assert overcast.lighting(Edits(sun_elevation=elevation)).sun_share() < 0.03


@given(st.floats(0, np.pi / 2))
def test_keep_exposure_preserves_ground_irradiance(weather, elevation):
    actual = weather.lighting(Edits(sun_elevation=elevation, keep_exposure=True)).irradiance()
    assert actual == pytest.approx(weather.lighting().irradiance(), rel=1e-3)


def test_zero_intensity_leaves_the_colour_of_the_sky(estimate):
    sky = estimate.get_hemisphere().sky
    sunless = estimate.get_hemisphere(Edits(sun_intensity=0))
    # Sun Intensity also scales the glow around the sun.
    outside = 1 - compute_sun_window(estimate.elevation, *sky.shape[:2])[..., None]
    gains = sunless.irradiance() / compute_irradiance(sky * outside)
    assert gains == pytest.approx(np.ones(3), abs=0.1)
    assert gains[0] / gains[2] == pytest.approx(1, abs=0.06)
    assert np.sqrt(np.mean(np.log(sunless.sky / sky) ** 2)) < 0.15


def test_format_1_estimate_keeps_its_edited_appearance_when_saved_again(fixtures):
    """`format-1-edits.npz` holds the maps that version 0.1.0 made of `format-1.npz`."""
    estimate = decode_estimate(encode_estimate(decode_estimate((fixtures / "format-1.npz").read_bytes())))
    with np.load(fixtures / "format-1-edits.npz") as file:
        for (elevation, intensity, reveal), expected in zip(file["edits"], file["maps"], strict=True):
            actual = estimate.lighting(Edits(None, elevation, intensity, reveal)).to_map(16)
            assert actual == pytest.approx(expected, rel=0.015, abs=1e-4)


def test_edit_model_and_eye_height_are_stored_and_reported(estimate):
    actual = decode_estimate(encode_estimate(replace(estimate, eye_height=2.5)))
    assert (actual.edit_model, actual.report()["camera"]["height_m"]) == (EditModel.LEARNT, 2.5)


def test_editing_models_belong_only_to_the_bundled_decoder(tmp_path):
    shutil.copy(ASSET_DIRECTORY / "sky_encoder.onnx", tmp_path / "sky_decoder.onnx")
    assert has_editing_models(ModelRegistry())
    assert not has_editing_models(ModelRegistry(tmp_path))


def test_raising_very_red_sun_keeps_sky_blue_and_whitens_sun(hdris):
    sunset = editable_panorama(load_panorama(hdris / "sunset.exr"))
    initial = sunset.get_hemisphere()
    nearby = sunset.get_hemisphere(Edits(sun_elevation=sunset.elevation + 1e-4))
    assert nearby.sun.energy == pytest.approx(initial.sun.energy, rel=0.02)
    assert compute_irradiance(nearby.sky) == pytest.approx(compute_irradiance(initial.sky), rel=0.02)
    for elevation in (0.2, 0.5, 1.0):
        raised = sunset.get_hemisphere(Edits(sun_elevation=elevation))
        red, green, blue = compute_irradiance(raised.sky)
        assert red < 0.95 * green and blue > 1.2 * green
        assert raised.sun.energy[0] / raised.sun.energy[1] < 0.6 * initial.sun.energy[0] / initial.sun.energy[1]
