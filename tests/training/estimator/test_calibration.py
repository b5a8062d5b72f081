import torch
from deepsky.training.estimator.calibration import solve_ridge


def test_ridge_recovers_a_linear_map_and_ignores_inputs_of_zero_variance():
    torch.manual_seed(0)
    inputs = torch.randn(200, 5) * torch.tensor([1, 10, 0.5, 3, 1]) + 4
    expected = torch.tensor([[2, -0.1, 1, 0.5, 0]])
    weights, bias = solve_ridge(inputs, inputs @ expected.T + 3, torch.tensor([1.0, 1, 1, 1, 0]), 0.05)
    torch.testing.assert_close(weights, expected, atol=0.01, rtol=0)
    torch.testing.assert_close(bias, torch.tensor([3.0]), atol=0.05, rtol=0)
    assert weights[0, 4] == 0
