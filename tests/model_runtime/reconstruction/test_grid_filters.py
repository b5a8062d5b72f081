import numpy as np
from deepsky.model_runtime.reconstruction.grid_filters import fill_holes, label_components
from hypothesis import given
from hypothesis import strategies as st


@given(st.integers(0, 10**6))
def test_labels_match_flood_fill(seed):
    mask = np.random.default_rng(seed).random((13, 17)) < 0.6
    expected = np.arange(mask.size).reshape(mask.shape)
    for _ in range(mask.size):
        padded = np.pad(np.where(mask, expected, mask.size), 1, constant_values=mask.size)
        smallest = np.min([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:], expected], 0)
        expected = np.where(mask, smallest, expected)
    assert np.array_equal(label_components(mask), expected)


@given(st.integers(0, 10**6))
def test_filled_holes_stay_within_known_range(seed):
    rng = np.random.default_rng(seed)
    is_known = rng.random((24, 31)) < 0.3
    values = np.where(is_known, rng.uniform(2, 3, is_known.shape), -50)
    filled = fill_holes(values, is_known.astype(float))
    assert np.allclose(filled[is_known], values[is_known])
    assert 1.99 < filled.min() < filled.max() < 3.01
