import numpy as np
import pytest
from deepsky.training.synthesis.bvh import build_bvh, concatenate_bvhs


def collect_primitives(nodes, index, low, high, leaf_size):
    """Return the primitives under node `index`, asserting that every node bounds its primitives."""
    first, count = nodes[index, [3, 7]]
    assert count <= leaf_size
    if count:
        primitives = list(range(first, first + count))
    else:
        primitives = [i for child in (first, first + 1) for i in collect_primitives(nodes, child, low, high, leaf_size)]
    bounds = nodes[index].view(np.float32)
    np.testing.assert_allclose(bounds[:3], low[primitives].min(0) - 1e-4, atol=2e-5)
    np.testing.assert_allclose(bounds[4:7], high[primitives].max(0) + 1e-4, atol=2e-5)
    return primitives


@pytest.mark.parametrize("leaf_size", [1, 3])
@pytest.mark.parametrize(("count", "spread"), [(1, 1), (2, 1), (200, 10), (40, 0)])
def test_each_box_is_in_one_leaf_with_tight_bounds(count, spread, leaf_size):
    rng = np.random.default_rng(count)
    low = rng.normal(0, spread, (count, 3))
    high = low + spread * rng.random((count, 3))
    nodes, order = build_bvh(low, high, leaf_size)
    assert sorted(order) == list(range(count))
    assert collect_primitives(nodes, 0, low[order], high[order], leaf_size) == list(range(count))


def test_the_root_separates_two_clusters():
    low = np.random.default_rng(0).random((50, 3))
    low[::5, 1] += 100
    nodes, order = build_bvh(low, low + 1, 1)
    assert sorted(order[collect_primitives(nodes, 2, low[order], low[order] + 1, 1)]) == list(range(0, 50, 5))


def test_concatenated_hierarchies_index_their_own_primitives():
    corners = [np.random.default_rng(count).random((count, 3)) for count in (7, 1, 12)]
    node_arrays, orders = zip(*(build_bvh(low, low + 1, 2) for low in corners))
    nodes, roots = concatenate_bvhs(node_arrays, [7, 1, 12])
    low = np.concatenate([points[order] for points, order in zip(corners, orders)])
    primitives = [collect_primitives(nodes, root, low, low + 1, 2) for root in roots]
    assert primitives == [list(range(7)), [7], list(range(8, 20))]


def test_an_empty_input_is_rejected():
    with pytest.raises(ValueError, match="got 0"):
        build_bvh(np.zeros((0, 3)), np.zeros((0, 3)), 1)
