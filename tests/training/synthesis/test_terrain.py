import numpy as np
import pytest
from deepsky.training.synthesis import terrain


def test_interpolated_heights_are_on_the_triangles():
    rng = np.random.default_rng(0)
    hills = terrain.make_hills(rng)
    corners = rng.choice(hills.get_arrays()[0], 500)
    x, y, z = np.einsum("ni,nij->jn", rng.dirichlet([1, 1, 1], 500), corners)
    assert np.ptp(z) > 10
    np.testing.assert_allclose(terrain.interpolate_heights(hills.heights, x, y), z, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_plains_are_level_under_towns_and_never_below_roads(seed):
    rng = np.random.default_rng(seed)
    heights = terrain.make_plain(rng).heights
    angles = rng.uniform(0, 2 * np.pi, 200)
    x, y = terrain.FLAT_RADIUS * np.array([np.cos(angles), np.sin(angles)])
    assert not terrain.interpolate_heights(heights, x, y).any()
    assert heights.min() == 0


@pytest.mark.parametrize("seed", range(3))
def test_coasts_descend_below_the_water(seed):
    heights = terrain.make_coast(np.random.default_rng(seed)).heights
    land, seabed = terrain.interpolate_heights(heights, np.array([0, terrain.SHORE_X + 20]), np.zeros(2))
    assert seabed < terrain.WATER_LEVEL < land
