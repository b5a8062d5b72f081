"""Nonlinear least squares in NumPy, since Blender ships no SciPy."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

_FINITE_DIFFERENCE_STEP = 2e-3
_INITIAL_DAMPING = 1e-4
_MIN_DAMPING = 1e-5
_HIGH_DAMPING = 1e-3
_STALL_RATIO = 0.9997
_JACOBIAN_REUSE_RATIO = 0.5


class Termination(Enum):
    """Why the solver stopped."""

    TOLERANCE = auto()
    """The residual norm reached the tolerance."""
    STALLED = auto()
    """A step with an up-to-date Jacobian barely reduced the residual norm: a local minimum above the tolerance."""
    MAX_ITERATIONS = auto()


@dataclass(frozen=True)
class SolverResult:
    """The best (P,) float32 parameters found, and the Euclidean norm of their residuals."""

    parameters: np.ndarray
    residual_norm: float
    iteration_count: int
    termination: Termination

    @property
    def converged(self) -> bool:
        """Whether the residual norm reached the tolerance."""
        return self.termination is Termination.TOLERANCE


def solve_least_squares(
    compute_residuals: Callable[[np.ndarray], np.ndarray],
    initial_parameters: np.ndarray,
    max_iterations: int = 30,
    tolerance: float = 0.0,
) -> SolverResult:
    """Minimize the residual norm by Levenberg-Marquardt.

    The Jacobian is a forward difference from one batched call, and is reused while each step halves the norm. With
    fewer residuals than parameters, each step is the minimum-norm solution.

    Args:
        compute_residuals: Maps (N, P) parameters to (N, R) residuals.
        initial_parameters: (P,) starting point.
        max_iterations: Limit on trial steps, accepted or rejected.
        tolerance: The residual norm at which to stop.
    """
    parameters = initial_parameters.astype(np.float32)
    residuals = compute_residuals(parameters[None])[0]
    perturbations = _FINITE_DIFFERENCE_STEP * np.eye(len(parameters), dtype=np.float32)
    damping = _INITIAL_DAMPING
    is_jacobian_due = True
    iteration_count = 0
    termination = Termination.MAX_ITERATIONS
    while iteration_count < max_iterations and np.linalg.norm(residuals) > tolerance:
        iteration_count += 1
        is_jacobian_current = is_jacobian_due
        if is_jacobian_due:
            jacobian = (compute_residuals(parameters + perturbations) - residuals) / _FINITE_DIFFERENCE_STEP
            hessian = (jacobian @ jacobian.T).astype(np.float64)
        step = np.linalg.solve(hessian + damping * np.eye(len(parameters)), jacobian @ residuals).astype(np.float32)
        # A step that overflows gives a NaN ratio, and is rejected.
        with np.errstate(all="ignore"):
            trial_residuals = compute_residuals((parameters - step)[None])[0]
            norm_ratio = np.linalg.norm(trial_residuals) / np.linalg.norm(residuals)
        if norm_ratio < 1:
            parameters = parameters - step
            residuals = trial_residuals
            damping = max(damping / 4, _MIN_DAMPING)
            if is_jacobian_current and norm_ratio > _STALL_RATIO:
                termination = Termination.STALLED
                break
            is_jacobian_due = bool(norm_ratio > _JACOBIAN_REUSE_RATIO)
        else:
            if is_jacobian_current or damping > _HIGH_DAMPING:
                damping *= 10
            is_jacobian_due = not is_jacobian_current
    residual_norm = float(np.linalg.norm(residuals))
    if residual_norm <= tolerance:
        termination = Termination.TOLERANCE
    return SolverResult(parameters, residual_norm, iteration_count, termination)
