import numpy as np
import pytest
from deepsky.model_runtime.optimization.conjugate_gradient import solve_conjugate_gradient
from hypothesis import given
from hypothesis import strategies as st


@given(st.integers(0, 999), st.integers(1, 30))
def test_solution_matches_direct_solver(seed, size):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(size, size))
    matrix = factor @ factor.T + 0.1 * np.eye(size)
    right_hand_side = rng.normal(size=size)
    actual = solve_conjugate_gradient(matrix.dot, right_hand_side, matrix.diagonal(), np.zeros(size), 1e-10, 200)
    assert actual == pytest.approx(np.linalg.solve(matrix, right_hand_side), abs=1e-6)
