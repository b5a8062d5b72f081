from itertools import count

import pytest
import torch
from deepsky.training.core.configuration import OptimizationConfig
from deepsky.training.core.device import DEVICE
from deepsky.training.trainers.loop import CHECKPOINT_INTERVAL, train_network

CONFIG = OptimizationConfig(CHECKPOINT_INTERVAL + 50, batch_size=8, learning_rate=0.05, weight_decay=0)


def fit_line(checkpoint_path, max_step_count=None):
    """Fit y = 2x with noise, and raise KeyboardInterrupt after `max_step_count` steps of this call."""
    steps = count()

    def compute_losses(network, rng):
        if next(steps) == max_step_count:
            raise KeyboardInterrupt
        inputs = torch.randn(CONFIG.batch_size, 1, device=DEVICE)
        return {"fit": (network(inputs) - 2 * inputs - rng.normal(0, 0.05)).square().mean()}

    return train_network(lambda: torch.nn.Linear(1, 1), lambda: compute_losses, CONFIG, checkpoint_path, seed=0)


def test_resumed_run_equals_uninterrupted_run(tmp_path):
    expected = fit_line(tmp_path / "uninterrupted.pt").weight
    assert expected.item() == pytest.approx(2, abs=0.05)
    with pytest.raises(KeyboardInterrupt):
        fit_line(tmp_path / "resumed.pt", CHECKPOINT_INTERVAL + 30)
    assert torch.equal(fit_line(tmp_path / "resumed.pt", 50).weight, expected)
    assert torch.equal(fit_line(tmp_path / "resumed.pt", 0).weight, expected)
