import numpy as np
import pytest
from deepsky import ValidationError
from deepsky.model_runtime.estimation.light_corrections import make_overcast, make_shaded, match_grey_point
from deepsky.model_runtime.geometry.equirectangular import compute_irradiance
from deepsky.model_runtime.imaging.colour import LUMA, normalize_luminance
from deepsky.model_runtime.lighting.environment import compute_sun_window
from hypothesis import given
from hypothesis import strategies as st


def test_overcast_has_no_sun_one_colour_and_the_same_irradiance(estimate):
    overcast = make_overcast(estimate)
    assert overcast.lighting().irradiance() == pytest.approx(estimate.lighting().irradiance(), rel=1e-4)
    assert overcast.lighting().sun_share() < 0.02
    sky = overcast.get_hemisphere().sky
    assert sky[0] / sky[-1] == pytest.approx(np.full((128, 3), 3), rel=0.06)


def test_shade_is_the_light_of_the_sky_and_the_sunlit_skyline(estimate):
    sunlit = estimate.lighting()
    shaded = make_shaded(estimate).lighting()
    # Shade also removes the glow around the sun.
    window = compute_sun_window(sunlit.sun.elevation, *sunlit.sky.shape[:2])[..., None]
    assert shaded.irradiance() == pytest.approx(compute_irradiance(sunlit.sky * (1 - window)), rel=0.1)
    assert shaded.sky[31, :16].mean() == pytest.approx(sunlit.sky[31, :16].mean(), rel=0.05)
    assert shaded.sun_share() < 0.04


@given(st.tuples(*[st.floats(0.1, 2)] * 3), st.floats(0.1, 1))
def test_grey_point_is_reproduced_by_a_neutral_surface(estimate, colour, albedo):
    assert match_grey_point(estimate, colour, albedo).lighting().irradiance() * albedo / np.pi == pytest.approx(
        colour, rel=1e-4
    )


def test_grey_point_without_albedo_keeps_exposure_and_ground_radiance(estimate):
    expected = estimate.lighting()
    colour = expected.irradiance() * (0.12, 0.1, 0.08)
    actual = match_grey_point(estimate, colour, None).lighting()
    assert actual.irradiance() == pytest.approx(normalize_luminance(colour) * (expected.irradiance() @ LUMA), rel=1e-4)
    assert actual.sky[-1] == pytest.approx(expected.sky[-1], rel=1e-4)


@pytest.mark.parametrize(("colour", "albedo"), [((0, 1, 1), 0.2), ((np.nan, 1, 1), 0.2), ((1, 1), 0.2), ((1, 1, 1), 0)])
def test_invalid_grey_point_is_rejected(estimate, colour, albedo):
    with pytest.raises(ValidationError, match="colour must|albedo must"):
        match_grey_point(estimate, colour, albedo)
