"""Rejects instances whose footprints overlap a camera or an earlier instance."""

from enum import IntEnum

import numba
import numpy as np

# Footprints may overlap by this many metres, so that adjoining buildings and fences are accepted.
TOLERANCE = 0.05


class Collision(IntEnum):
    """NONE is never rejected. SOFT is rejected by SOLID footprints but rejects nothing, so plants may overlap."""

    NONE = 0
    SOFT = 1
    SOLID = 2


@numba.njit(cache=True)
def has_separating_axis(rectangles: np.ndarray, first: int, second: int) -> bool:
    """Test whether an edge normal of `rectangles[first]` separates it from `rectangles[second]`."""
    dx = rectangles[second, 0] - rectangles[first, 0]
    dy = rectangles[second, 1] - rectangles[first, 1]
    cos = rectangles[first, 4]
    sin = rectangles[first, 5]
    parallel = abs(cos * rectangles[second, 4] + sin * rectangles[second, 5])
    crossed = abs(cos * rectangles[second, 5] - sin * rectangles[second, 4])
    reach_x = rectangles[first, 2] + parallel * rectangles[second, 2] + crossed * rectangles[second, 3]
    reach_y = rectangles[first, 3] + crossed * rectangles[second, 2] + parallel * rectangles[second, 3]
    return abs(dx * cos + dy * sin) > reach_x - TOLERANCE or abs(dy * cos - dx * sin) > reach_y - TOLERANCE


@numba.njit(cache=True)
def reject_overlaps(rectangles: np.ndarray, collisions: np.ndarray, is_accepted: np.ndarray) -> None:
    """Clear `is_accepted` for each rectangle that overlaps an accepted SOLID one; among those, the earlier wins.

    The rows of (n, 6) `rectangles` are the center's x and y, the half extents, and the heading's cosine and sine.
    """
    for solid in range(len(rectangles)):
        if not is_accepted[solid] or collisions[solid] != Collision.SOLID.value:
            continue
        for other in range(len(rectangles)):
            can_be_rejected = collisions[other] == Collision.SOFT.value or (
                other > solid and collisions[other] == Collision.SOLID.value
            )
            if can_be_rejected and is_accepted[other]:
                is_accepted[other] = has_separating_axis(rectangles, solid, other) or has_separating_axis(
                    rectangles, other, solid
                )
