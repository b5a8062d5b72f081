import numpy as np
import pytest
from deepsky.model_runtime.geometry import equirectangular
from deepsky.model_runtime.imaging.colour import LUMA
from deepsky.model_runtime.lighting.environment import Lighting, Sun
from deepsky.training.data.sky_bank import SkyBank
from deepsky.training.data.sky_transforms import is_unoccluded, remove_skyline, warp_sun_elevation
from hypothesis import given
from hypothesis import strategies as st


def create_glowing_sky(elevation):
    sun = Sun(0.0, elevation, np.full(3, 20.0))
    glow = np.exp(20 * (equirectangular.get_pixel_directions(32, 128) @ sun.direction - 1))
    return Lighting((np.array([0.5, 0.8, 1.5]) + glow[..., None]).astype(np.float32), sun)


@given(st.integers(0, 999), st.floats(0.02, 1.55))
def test_sampled_sky_is_normalized_and_has_requested_elevation(seed, elevation):
    skies = [create_glowing_sky(source) for source in np.linspace(0.1, 1.4, 12)]
    lighting = SkyBank(skies, skies, 32).sample_sky(np.random.default_rng(seed), elevation)
    assert lighting.sky.min() > 0
    assert equirectangular.integrate_radiance(lighting.sky) @ LUMA == pytest.approx(2 * np.pi, rel=1e-4)
    assert (lighting.sun.azimuth, lighting.sun.elevation) == (0, elevation)


@given(st.floats(0.3, 1.2), st.floats(0.3, 1.2))
def test_glow_follows_warped_sun(source, target):
    warped = warp_sun_elevation(create_glowing_sky(source), target)
    peak_elevation = equirectangular.get_row_elevations(32, 128)[warped.sky[:, 64, 1].argmax()]
    assert peak_elevation == pytest.approx(target, abs=0.1)


def test_low_skyline_is_removed_and_tall_one_is_detected():
    lighting = create_glowing_sky(0.8)
    lighting.sky[-3:, :40] = 0.01
    assert is_unoccluded(lighting.sky)
    assert remove_skyline(lighting).sky[:-1].min() > 0.4
    lighting.sky[-12:, :40] = 0.01
    assert not is_unoccluded(lighting.sky)
