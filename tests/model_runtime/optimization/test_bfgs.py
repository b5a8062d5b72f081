import numpy as np
import pytest
from deepsky.model_runtime.optimization.bfgs import minimize_bfgs


def test_quadratic_minimum_is_reached_despite_an_overshooting_initial_hessian():
    curvatures = np.array([0.5, 3, 40])

    def evaluate(parameters):
        return curvatures @ (parameters - 1) ** 2 / 2, curvatures * (parameters - 1)

    assert minimize_bfgs(evaluate, np.zeros(3), np.eye(3), 1).tolist() == [0, 0, 0]
    assert minimize_bfgs(evaluate, np.zeros(3), np.eye(3), 20) == pytest.approx(np.ones(3), abs=1e-4)
