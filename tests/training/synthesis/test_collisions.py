import numpy as np
import pytest
from deepsky.training.synthesis.collisions import Collision, reject_overlaps


def get_accepted(rectangles, collisions):
    """Resolve `rectangles` of (x, y, half width, half length, heading)."""
    rows = np.array(rectangles, float)
    is_accepted = np.ones(len(rows), bool)
    reject_overlaps(
        np.column_stack([rows[:, :4], np.cos(rows[:, 4]), np.sin(rows[:, 4])]), np.array(collisions), is_accepted
    )
    return is_accepted.tolist()


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ((2, 0, 1, 1, 0), True),
        ((1.8, 0, 1, 1, 0), False),
        ((2, 0, 1, 1, np.pi / 4), False),
        ((1.5, 1.5, 0.1, 5, np.pi / 4), True),
        ((1.5, 1.5, 0.1, 5, -np.pi / 4), False),
    ],
)
def test_oriented_footprints_may_touch_but_not_overlap(second, expected):
    assert get_accepted([(0, 0, 1, 1, 0), second], [Collision.SOLID] * 2) == [True, expected]


def test_only_accepted_solids_reject_others():
    square = (0, 0, 1, 1, 0)
    assert get_accepted([square] * 2, [Collision.SOFT] * 2) == [True, True]
    assert get_accepted([square] * 3, [Collision.SOFT, Collision.SOLID, Collision.NONE]) == [False, True, True]
    assert get_accepted([(x, 0, 1, 1, 0) for x in (0, 1.5, 3)], [Collision.SOLID] * 3) == [True, False, True]
