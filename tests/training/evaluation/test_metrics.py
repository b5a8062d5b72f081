import numpy as np
import pytest
from deepsky.model_runtime.lighting.environment import Lighting, Sun
from deepsky.training.evaluation.metrics import EstimateScore, compare_lighting, render_sphere, summarize_scores
from hypothesis import given
from hypothesis import strategies as st

SKY = np.ones((32, 128, 3), np.float32)
SUNNY = Lighting(SKY, Sun(0.0, 0.1, np.full(3, 30.0)))
OVERCAST = Lighting(SKY, Sun(0.0, 0.8, np.zeros(3)))


@given(st.floats(0.25, 4))
def test_gain_changes_only_exposure_and_rmse(gain):
    errors = compare_lighting(SUNNY.apply_gain(gain), SUNNY)
    assert (errors.exposure_stops, errors.rmse) == pytest.approx((np.log2(gain), abs(gain - 1)), abs=1e-4)
    assert (errors.scale_invariant_rmse, errors.share - errors.true_share) == pytest.approx((0, 0), abs=2e-3)


def test_azimuth_error_wraps():
    errors = compare_lighting(SUNNY.with_sun_azimuth(np.radians(170)), SUNNY.with_sun_azimuth(np.radians(-170)))
    assert (errors.azimuth_deg, errors.sun_deg) == pytest.approx((20, 20), abs=0.15)


def test_uniform_sky_gives_unit_radiance_on_open_ground():
    assert render_sphere(OVERCAST)[0, 0] == pytest.approx(1, abs=0.02)


def test_sun_error_and_coverage_exclude_overcast_cases():
    sunny_errors = compare_lighting(SUNNY.with_sun_azimuth(np.radians(10)), SUNNY)
    overcast_score = EstimateScore(compare_lighting(OVERCAST.with_sun_azimuth(3), OVERCAST), 1)
    summary = summarize_scores([EstimateScore(sunny_errors, 5), EstimateScore(sunny_errors, 15), *[overcast_score] * 3])
    assert (summary["Sun"], summary["Within the uncertainty"]) == ("9.9°", "50%")
    assert summarize_scores([overcast_score])["Sun"] == ""
