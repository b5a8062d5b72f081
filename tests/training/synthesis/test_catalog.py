import numpy as np
import pytest
from deepsky.training.synthesis.catalog import FAMILIES


@pytest.mark.parametrize(
    ("family", "min_size", "max_size"),
    [
        ("car", [1.6, 3.8, 1.35], [2.5, 5.8, 2.45]),
        ("heavy_vehicle", [2.3, 5.9, 2.6], [2.9, 12, 3.7]),
        ("bicycle", [0.4, 1.6, 0.9], [0.8, 1.9, 1.2]),
        ("person", [0.3, 0.15, 1.1], [0.9, 1.2, 2.0]),
        ("bench", [1.3, 0.4, 0.4], [2.2, 0.6, 0.9]),
        ("table", [0.7, 0.5, 0.7], [1.8, 1.7, 1.1]),
    ],
)
def test_objects_have_true_sizes_and_stand_on_the_ground(family, min_size, max_size):
    for seed in range(12):
        corners = FAMILIES[family].generate(np.random.default_rng(seed)).get_arrays()[0]
        size = np.ptp(corners, axis=(0, 1))
        assert (size > min_size).all(), (seed, size)
        assert (size < max_size).all(), (seed, size)
        assert corners[..., 2].min() == pytest.approx(0, abs=0.015)
