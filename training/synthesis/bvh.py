"""Bounding volume hierarchies, built with the binned surface area heuristic.

A node is 8 int32 values: the bits of its float32 minimum corner, `first`, the bits of its maximum corner, and `count`.
A leaf holds primitives `first` to `first + count - 1`. An inner node has `count` 0 and children `first`, `first + 1`.
"""

from collections.abc import Sequence

import numba
import numpy as np

FIRST_COLUMN = 3
COUNT_COLUMN = 7
BIN_COUNT = 12
BOX_PADDING = 1e-4


@numba.njit(cache=True, inline="always")
def clear_box(boxes: np.ndarray, index: int) -> None:
    """Make row `index` of (n, 6) `boxes` the empty box."""
    for axis in range(3):
        boxes[index, axis] = 1e30
        boxes[index, axis + 3] = -1e30


@numba.njit(cache=True, inline="always")
def extend_box(boxes: np.ndarray, index: int, sources: np.ndarray, source_index: int) -> None:
    """Extend `boxes[index]` to contain `sources[source_index]`."""
    for axis in range(3):
        boxes[index, axis] = min(boxes[index, axis], sources[source_index, axis])
        boxes[index, axis + 3] = max(boxes[index, axis + 3], sources[source_index, axis + 3])


@numba.njit(cache=True)
def get_half_area(boxes: np.ndarray, index: int) -> float:
    """Return half the surface area of `boxes[index]`."""
    x = boxes[index, 3] - boxes[index, 0]
    y = boxes[index, 4] - boxes[index, 1]
    z = boxes[index, 5] - boxes[index, 2]
    return x * y + y * z + z * x


@numba.njit(cache=True)
def split_nodes(boxes: np.ndarray, leaf_size: int, nodes: np.ndarray, bounds: np.ndarray, order: np.ndarray) -> int:
    """Split `nodes[0]` breadth first, filling `nodes` and `bounds` and permuting `order`; return the node count."""
    # The extra last row accumulates the bins on one side of a candidate split.
    bins = np.empty((BIN_COUNT + 1, 6), np.float32)
    bin_sizes = np.empty(BIN_COUNT, np.float32)
    right_costs = np.empty(BIN_COUNT, np.float32)
    bin_indices = np.empty((len(boxes), 3), np.float32)
    node_count = 1
    index = -1
    while index + 1 < node_count:
        index += 1
        first = nodes[index, FIRST_COLUMN]
        count = nodes[index, COUNT_COLUMN]
        end = first + count
        clear_box(bounds, index)
        for i in range(first, end):
            extend_box(bounds, index, boxes, order[i])
        if count <= leaf_size:
            continue
        best_cost = np.inf
        best_axis = -1
        best_bin = 0
        for axis in range(3 if count > 2 else 0):
            low = np.inf
            high = -np.inf
            for i in range(first, end):
                center = boxes[order[i], axis] + boxes[order[i], axis + 3]
                low = min(low, center)
                high = max(high, center)
            for b in range(BIN_COUNT):
                clear_box(bins, b)
                bin_sizes[b] = 0
            scale = BIN_COUNT / max(high - low, 1e-6)
            for i in range(first, end):
                b = min(int((boxes[order[i], axis] + boxes[order[i], axis + 3] - low) * scale), BIN_COUNT - 1)
                bin_indices[order[i], axis] = b
                extend_box(bins, b, boxes, order[i])
                bin_sizes[b] += 1
            clear_box(bins, BIN_COUNT)
            size = 0.0
            for b in range(BIN_COUNT - 1, 0, -1):
                extend_box(bins, BIN_COUNT, bins, b)
                size += bin_sizes[b]
                right_costs[b] = get_half_area(bins, BIN_COUNT) * size if size else np.inf
            clear_box(bins, BIN_COUNT)
            size = 0.0
            for b in range(BIN_COUNT - 1):
                extend_box(bins, BIN_COUNT, bins, b)
                size += bin_sizes[b]
                cost = get_half_area(bins, BIN_COUNT) * size + right_costs[b + 1] if size else np.inf
                if cost < best_cost:
                    best_cost = cost
                    best_axis = axis
                    best_bin = b
        left_count = count // 2
        if best_axis >= 0:
            left_count = 0
            for i in range(first, end):
                if bin_indices[order[i], best_axis] <= best_bin:
                    order[i], order[first + left_count] = order[first + left_count], order[i]
                    left_count += 1
        nodes[node_count, FIRST_COLUMN] = first
        nodes[node_count, COUNT_COLUMN] = left_count
        nodes[node_count + 1, FIRST_COLUMN] = first + left_count
        nodes[node_count + 1, COUNT_COLUMN] = count - left_count
        nodes[index, FIRST_COLUMN] = node_count
        nodes[index, COUNT_COLUMN] = 0
        node_count += 2
    return node_count


def build_bvh(low: np.ndarray, high: np.ndarray, leaf_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return (m, 8) nodes and the (n,) primitive order for boxes with (n, 3) corners `low` and `high`."""
    if not len(low):
        raise ValueError("A BVH needs at least 1 primitive, got 0")
    boxes = np.concatenate([low - BOX_PADDING, high + BOX_PADDING], 1).astype(np.float32)
    nodes = np.zeros((2 * len(boxes), 8), np.int32)
    nodes[0, COUNT_COLUMN] = len(boxes)
    bounds = np.zeros((len(nodes), 6), np.float32)
    order = np.arange(len(boxes), dtype=np.int32)
    node_count = split_nodes(boxes, leaf_size, nodes, bounds, order)
    nodes[:, [0, 1, 2, 4, 5, 6]] = bounds.view(np.int32)
    return nodes[:node_count].copy(), order


def concatenate_bvhs(
    node_arrays: Sequence[np.ndarray], primitive_counts: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Join hierarchies whose primitives are concatenated in the same order; return the nodes and each root's index."""
    roots = np.cumsum([0, *map(len, node_arrays)])[:-1].astype(np.int32)
    starts = np.cumsum([0, *primitive_counts])[:-1].astype(np.int32)
    joined = np.concatenate(node_arrays)
    for nodes, root, start in zip(np.split(joined, roots[1:]), roots, starts):
        nodes[:, FIRST_COLUMN] += np.where(nodes[:, COUNT_COLUMN] > 0, start, root)
    return joined, roots
