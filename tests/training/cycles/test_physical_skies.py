import numpy as np
import pytest

pytest.importorskip("bpy")

from deepsky.model_runtime.estimation.analytic_skies import HOSEK_ELEVATIONS, HOSEK_TURBIDITIES
from deepsky.model_runtime.geometry import equirectangular
from deepsky.model_runtime.inference.model_registry import ASSET_DIRECTORY
from deepsky.training.data.physical_skies import render_hosek_wilkie_table, render_physical_skies


def test_rendered_table_matches_shipped_table():
    actual = render_hosek_wilkie_table(HOSEK_ELEVATIONS[3:4], HOSEK_TURBIDITIES[1:2], 32)
    expected = np.load(ASSET_DIRECTORY / "hosek_wilkie.npz")["logs"][3:4, 1:2]
    np.testing.assert_allclose(actual, expected, atol=0.02)


def test_physical_sky_is_brightest_towards_centre_column_and_excludes_sun():
    low_sun, high_sun = render_physical_skies(np.random.default_rng(0), 2)
    assert low_sun.sun.elevation < high_sun.sun.elevation
    assert abs(low_sun.sky.sum((0, 2)).argmax() - 127.5) < 3
    assert (high_sun.sun.energy > 2 * equirectangular.integrate_radiance(high_sun.sky)).all()
