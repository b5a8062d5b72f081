"""Small connected groups of pixels and their adjacency, on which a least-squares field is cheap to solve."""

from dataclasses import dataclass

import numpy as np

from ..optimization.conjugate_gradient import solve_conjugate_gradient
from .grid_filters import get_neighbour_pairs, label_components

_BLOCKS_PER_SIDE = 32
_TOLERANCE = 2e-5
_MAX_ITERATION_COUNT = 150


@dataclass(frozen=True)
class Segments:
    """The connected parts of a mask within square blocks.

    Attributes:
        labels: (rows, columns) each pixel's segment. All the pixels outside the mask share the last one.
        areas: (S,) in blocks.
        block_size: In pixels.
    """

    labels: np.ndarray
    areas: np.ndarray
    block_size: int

    def compute_means(self, values: np.ndarray) -> np.ndarray:
        """Return the (S,) means of (rows, columns) values."""
        return np.bincount(self.labels.ravel(), values.ravel()) / (self.areas * self.block_size**2)

    def find_borders(self, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (P,) flat indices of both pixels of each adjacent pair in `mask` that spans two segments."""
        first, second = get_neighbour_pairs(mask)
        is_border = self.labels.take(first) != self.labels.take(second)
        return first[is_border], second[is_border]


def split_segments(mask: np.ndarray, values: np.ndarray, max_step: float) -> Segments:
    """Cut `mask` at the borders of the blocks, and between neighbours whose `values` differ by over `max_step`."""
    block_size = max(2, max(mask.shape) // _BLOCKS_PER_SIDE)
    rows, columns = np.indices(mask.shape) // block_size
    block_offsets = (rows + columns) % 2 * (np.ptp(values) + 2 * max_step)
    components = np.where(mask, label_components(mask, values + block_offsets, max_step), mask.size)
    pixel_counts = np.bincount(components.ravel())
    labels = (np.cumsum(pixel_counts > 0) - 1)[components]
    return Segments(labels, pixel_counts[pixel_counts > 0] / block_size**2, block_size)


@dataclass(frozen=True)
class Links:
    """(L,) weighted equations of the form field[second] - field[first] = difference, between segments."""

    first: np.ndarray
    second: np.ndarray
    weights: np.ndarray
    differences: np.ndarray

    @staticmethod
    def merge(first: np.ndarray, second: np.ndarray, weights: np.ndarray, differences: np.ndarray) -> "Links":
        """Return equivalent equations, one for each ordered pair of segments."""
        keys = first.astype(np.int64) << 32 | second
        _, indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
        total_weights = np.bincount(inverse, weights)
        mean_differences = np.bincount(inverse, weights * differences) / np.maximum(total_weights, 1e-30)
        return Links(first[indices], second[indices], total_weights, mean_differences)

    def solve_field(self, point_weights: np.ndarray, weighted_targets: np.ndarray, initial: np.ndarray) -> np.ndarray:
        """Return the (S,) field that best satisfies the links, and field = `weighted_targets` / `point_weights`."""

        def gather_flows(flows: np.ndarray, sign: int = -1) -> np.ndarray:
            return np.bincount(self.second, flows, len(initial)) + sign * np.bincount(self.first, flows, len(initial))

        def multiply(field: np.ndarray) -> np.ndarray:
            return point_weights * field + gather_flows(self.weights * (field[self.second] - field[self.first]))

        right_hand_side = weighted_targets + gather_flows(self.weights * self.differences)
        diagonal = point_weights + gather_flows(self.weights, sign=1)
        return solve_conjugate_gradient(multiply, right_hand_side, diagonal, initial, _TOLERANCE, _MAX_ITERATION_COUNT)


def propagate_minimum(
    values: np.ndarray,
    sources: np.ndarray,
    targets: np.ndarray,
    costs: np.ndarray | float,
    floors: np.ndarray | float = -np.inf,
) -> np.ndarray:
    """Lower the (S,) value of each link's target to its source's plus the cost, but not below the floor.

    This is repeated until nothing changes, or until a value could have crossed the image.
    """
    values = values.copy()
    for _ in range(_BLOCKS_PER_SIDE):
        candidates = np.maximum(values[sources] + costs, floors)
        is_lower = candidates < values[targets]
        if not is_lower.any():
            break
        np.minimum.at(values, targets[is_lower], candidates[is_lower])
    return values
