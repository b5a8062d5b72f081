"""Quasi-Newton minimization with an exact gradient and a fixed budget."""

from collections.abc import Callable

import numpy as np

_BACKTRACKING_FACTOR = 0.3


def minimize_bfgs(
    evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]],
    initial_parameters: np.ndarray,
    inverse_hessian: np.ndarray,
    step_count: int,
) -> np.ndarray:
    """Return the (P,) parameters of the lowest loss after `step_count` trial steps.

    Args:
        evaluate: Returns the loss and its (P,) gradient. It is called `step_count + 1` times.
        initial_parameters: (P,) starting point.
        inverse_hessian: (P, P) symmetric positive definite initial approximation.
        step_count: Counts rejected steps too.
    """
    parameters = initial_parameters
    loss, gradient = evaluate(parameters)
    step_size = 1.0
    for _ in range(step_count):
        step = -step_size * inverse_hessian @ gradient
        trial_loss, trial_gradient = evaluate(parameters + step)
        gradient_change = trial_gradient - gradient
        curvature = step @ gradient_change
        if curvature > 0:
            projection = np.eye(len(step)) - np.outer(step, gradient_change) / curvature
            inverse_hessian = projection @ inverse_hessian @ projection.T + np.outer(step, step) / curvature
        if trial_loss < loss:
            parameters = parameters + step
            loss = trial_loss
            gradient = trial_gradient
            step_size = 1.0
        else:
            step_size *= _BACKTRACKING_FACTOR
    return parameters
