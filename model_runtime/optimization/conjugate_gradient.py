"""Matrix-free solution of symmetric positive definite systems."""

from collections.abc import Callable

import numpy as np


def solve_conjugate_gradient(
    multiply: Callable[[np.ndarray], np.ndarray],
    right_hand_side: np.ndarray,
    diagonal: np.ndarray,
    initial_solution: np.ndarray,
    tolerance: float,
    max_iterations: int,
) -> np.ndarray:
    """Solve A x = b by Jacobi-preconditioned conjugate gradients. All arrays are shaped (N,).

    Args:
        multiply: Returns A times a vector.
        right_hand_side: b.
        diagonal: The diagonal of A.
        initial_solution: The starting point.
        tolerance: Iteration stops once no element of the residual, divided by `diagonal`, exceeds this.
        max_iterations: Limit on the iteration count. Each iteration reduces the error in the A-norm.
    """
    solution = initial_solution
    residual = right_hand_side - multiply(solution)
    direction = residual / diagonal
    squared_norm = residual @ direction
    for _ in range(max_iterations):
        if np.abs(residual / diagonal).max() <= tolerance:
            break
        product = multiply(direction)
        step_size = squared_norm / (direction @ product)
        solution = solution + step_size * direction
        residual = residual - step_size * product
        previous_squared_norm = squared_norm
        squared_norm = residual @ (residual / diagonal)
        direction = residual / diagonal + squared_norm / previous_squared_norm * direction
    return solution
