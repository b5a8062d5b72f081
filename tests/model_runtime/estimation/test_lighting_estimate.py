import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from deepsky import DeepSkyError, Edits
from deepsky.model_runtime.geometry.equirectangular import (
    angles_to_direction,
    compute_angular_distance,
    get_pixel_directions,
    sample_map,
)
from deepsky.model_runtime.imaging.colour import LUMA
from deepsky.model_runtime.lighting.backdrop import Backdrop
from hypothesis import given
from hypothesis import strategies as st

SUN_CODE_SIZE = 5


def perturb_clouds(estimate, seed):
    noise = np.random.default_rng(seed).normal(0, 0.3, estimate.z.shape)
    noise[:SUN_CODE_SIZE] = 0
    return replace(estimate, z=estimate.z + noise)


@pytest.fixture(scope="module")
def overcast(estimate):
    return estimate.with_sun(replace(estimate.get_hemisphere().sun, energy=np.zeros(3), width=0.1))


@given(st.integers(0, 99), st.floats(3, 87), st.floats(0.25, 4))
def test_edits_reach_their_targets_with_a_single_sun(estimate, seed, elevation_deg, factor):
    perturbed = perturb_clouds(estimate, seed)
    reference = perturbed.lighting(Edits(sun_elevation=np.radians(elevation_deg)))
    edited = perturbed.lighting(Edits(sun_elevation=np.radians(elevation_deg), sun_intensity=factor))
    assert np.degrees(edited.sun.elevation) == pytest.approx(elevation_deg, abs=0.5)
    expected_flux = factor * reference.integrate_sun_window() @ LUMA
    assert edited.integrate_sun_window() @ LUMA == pytest.approx(expected_flux, rel=0.03)
    luminance = edited.to_map(64) @ LUMA
    is_far_from_sun = compute_angular_distance(get_pixel_directions(64, 128), edited.sun.direction) > np.radians(10)
    assert luminance[is_far_from_sun].max() < 0.3 * luminance.max()


@pytest.mark.parametrize("skyline_height", [0.05, 0.3, 0.7])
@pytest.mark.parametrize("elevation", [0.1, 0.7])
@pytest.mark.parametrize("factor", [2, 4])
def test_intensity_reaches_its_target_on_a_sunless_sky(overcast, skyline_height, elevation, factor):
    backdrop = Backdrop.create_uniform(skyline_height, np.full(3, 0.3), np.full(3, 0.2))
    estimate = replace(overcast, backdrop=backdrop).corrected(0.0, elevation)
    actual = estimate.lighting(Edits(sun_intensity=factor)).integrate_sun_window() @ LUMA
    assert actual == pytest.approx(factor * estimate.lighting().integrate_sun_window() @ LUMA, rel=0.03)


def test_low_sun_is_dimmer_and_redder_with_a_brighter_horizon(estimate):
    high, low = (estimate.get_hemisphere(Edits(sun_elevation=np.radians(angle))) for angle in (60, 4))
    assert low.sun.energy @ LUMA < 0.5 * high.sun.energy @ LUMA
    assert low.sun.energy[0] / low.sun.energy[2] > 1.5 * high.sun.energy[0] / high.sun.energy[2]
    low_horizon, high_horizon = (lighting.sky[-4:, 56:72].mean() / lighting.sky.mean() for lighting in (low, high))
    assert low_horizon > 1.5 * high_horizon


@pytest.mark.parametrize(("name", "maximum"), [("sun_elevation", np.pi / 2), ("sun_intensity", 4)])
def test_sky_is_continuous_in_edits(estimate, name, maximum):
    values = np.linspace(0, maximum, 120)[2:]
    log_skies = [np.log(estimate.get_hemisphere(Edits(**{name: value})).sky) for value in values]
    # The second difference exposes a jump, but not the steep and smooth dimming near the horizon.
    assert np.abs(np.diff(log_skies, 2, axis=0)).mean((1, 2, 3)).max() < 0.05


def test_edits_equal_to_estimate_preserve_latent(estimate):
    assert np.array_equal(estimate.get_edited_sky(Edits(estimate.azimuth, estimate.elevation)).z, estimate.z)


def test_zero_intensity_leaves_no_dark_spot(estimate):
    lighting = estimate.lighting(Edits(sun_intensity=0))
    assert lighting.sun_share() < 0.04
    radiance_at_sun = sample_map(lighting.sky, angles_to_direction(0.0, estimate.elevation)[None])
    assert radiance_at_sun.mean() > lighting.sky[:32].mean()


def test_sun_reveal_adds_a_clear_sun_to_overcast_sky(overcast):
    assert overcast.lighting().sun_share() < 0.1
    revealed = overcast.lighting(Edits(sun_reveal=1))
    assert revealed.sun_share() > 0.6
    assert np.degrees(revealed.sun.width) < 0.7


def test_exposure_softness_and_warmth(estimate):
    irradiance = estimate.lighting().irradiance()
    edited = estimate.lighting(Edits(exposure=1, softness=1))
    assert edited.irradiance() == pytest.approx(2 * irradiance, rel=1e-4)
    assert np.degrees(edited.sun.width) == pytest.approx(30)
    red, green, blue = estimate.lighting(Edits(warmth=0.5)).irradiance() / irradiance
    assert red > green > blue


@pytest.mark.parametrize(("name", "value"), [("sun_elevation", -0.1), ("sun_intensity", 5), ("sun_azimuth", np.nan)])
def test_out_of_range_edit_error_names_the_value(name, value):
    with pytest.raises(DeepSkyError, match=f"{name} must be between .*{value}"):
        Edits(**{name: value})


def test_estimate_can_be_pickled_and_copied(estimate):
    for duplicate in (pickle.loads(pickle.dumps(estimate)), copy.deepcopy(estimate)):
        assert duplicate.report() == estimate.report()
