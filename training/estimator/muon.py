"""Muon in float32. torch's own computes in bfloat16, which most CPUs emulate a hundred times slower."""

from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.93
_ITERATION_COUNT = 4
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_ADAMW_UPDATE_RMS = 0.2


def orthogonalize(matrix: Tensor) -> Tensor:
    """Return a matrix with the same singular vectors, and singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ_COEFFICIENTS
    result = matrix / (matrix.norm() + 1e-9)
    for _ in range(_ITERATION_COUNT):
        gram = result @ result.T
        result = torch.addmm(result, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), result, beta=linear)
    return result


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalized for each matrix or convolution, and scaled to take AdamW's learning rates."""

    def __init__(self, parameter_groups: list[dict[str, Any]]) -> None:
        super().__init__(parameter_groups, {"lr": 0.0, "weight_decay": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                momentum = self.state[parameter].setdefault("momentum", torch.zeros_like(parameter))
                momentum.lerp_(parameter.grad, 1 - _MOMENTUM)
                update = orthogonalize(parameter.grad.lerp(momentum, _MOMENTUM).flatten(1))
                step_size = group["lr"] * _ADAMW_UPDATE_RMS * max(update.shape) ** 0.5
                parameter.mul_(1 - group["lr"] * group["weight_decay"])
                parameter.add_(update.reshape(parameter.shape), alpha=-step_size)
