import numpy as np
import pytest
from deepsky.model_runtime.optimization.levenberg_marquardt import Termination, solve_least_squares


def compute_rosenbrock_residuals(parameters):
    x, y = parameters.T
    return np.column_stack([10 * (y - x**2), 1 - x])


def test_rosenbrock_converges():
    result = solve_least_squares(compute_rosenbrock_residuals, np.array([-1.2, 1]), 200, tolerance=1e-3)
    assert result.converged
    assert result.residual_norm <= 1e-3
    assert result.parameters == pytest.approx([1, 1], abs=0.01)


def test_iteration_limit_is_reported():
    result = solve_least_squares(compute_rosenbrock_residuals, np.array([-1.2, 1]), 3, tolerance=1e-3)
    assert not result.converged
    assert (result.termination, result.iteration_count) == (Termination.MAX_ITERATIONS, 3)


def test_inconsistent_residuals_stall_at_their_minimum():
    result = solve_least_squares(lambda parameters: parameters - (1, 3), np.array([1.99]), tolerance=1e-3)
    assert result.termination is Termination.STALLED
    assert result.parameters == pytest.approx([2], abs=1e-3)
    assert result.residual_norm == pytest.approx(np.sqrt(2))


def test_underdetermined_solution_is_nearest_to_initial_parameters():
    result = solve_least_squares(lambda parameters: parameters.sum(1, keepdims=True) - 3, np.zeros(3), tolerance=1e-3)
    assert result.parameters == pytest.approx([1, 1, 1], abs=0.01)
