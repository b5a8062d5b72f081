"""A seeded, resumable training loop with an exponential moving average of the weights."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import trange

from ...model_runtime.atomic_write import write_atomically
from ..core.configuration import OptimizationConfig
from ..core.device import DEVICE

type LossFunction[Network] = Callable[[Network, np.random.Generator], dict[str, Tensor]]
"""Samples one batch with the generator, and returns its named losses."""

CHECKPOINT_INTERVAL = 250
_MAX_GRADIENT_NORM = 2.0
_AVERAGING_WINDOW_FRACTION = 1 / 12


def _compute_learning_rate(config: OptimizationConfig, step: int) -> float:
    """Return a linear warm-up, a plateau, and a linear decay over the last two thirds."""
    warmup = (step + 1) / config.warmup_step_count
    decay = 1.5 * (1 - step / config.step_count) + 0.02
    return config.learning_rate * min(warmup, 1, decay)


def train_network[Network: nn.Module](
    create_network: Callable[[], Network],
    create_loss_function: Callable[[], LossFunction[Network]],
    config: OptimizationConfig,
    checkpoint_path: Path,
    seed: int,
) -> Network:
    """Return the frozen moving average of a network after `config.step_count` steps, resuming from the checkpoint.

    `create_loss_function` loads the training set. It is not called if the checkpoint is complete.
    """
    torch.manual_seed(seed)
    network = create_network().to(DEVICE)
    averaging_window = max(config.step_count * _AVERAGING_WINDOW_FRACTION, 1)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(1 - 1 / averaging_window))
    optimizer = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), weight_decay=config.weight_decay, fused=True)
    components: dict[str, nn.Module | torch.optim.Optimizer] = {
        "network": network,
        "average": average,
        "optimizer": optimizer,
    }
    first_step = 0
    if checkpoint_path.exists():
        checkpoint = torch.load(checkpoint_path, DEVICE)
        first_step = checkpoint["step"]
        for name, component in components.items():
            component.load_state_dict(checkpoint[name])
    if first_step < config.step_count:
        compute_losses = create_loss_function()
        description = type(network).__name__
        progress = trange(first_step, config.step_count, desc=description, initial=first_step, total=config.step_count)
        for step in progress:
            rng = np.random.default_rng([seed, step])
            torch.manual_seed(int(rng.integers(2**31)))
            losses = compute_losses(network, rng)
            optimizer.zero_grad()
            torch.stack(list(losses.values())).sum().backward()
            nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
            optimizer.param_groups[0]["lr"] = _compute_learning_rate(config, step)
            optimizer.step()
            average.update_parameters(network)
            progress.set_postfix({name: loss.item() for name, loss in losses.items()}, refresh=False)
            if (step + 1) % CHECKPOINT_INTERVAL == 0 or step + 1 == config.step_count:
                states = {name: component.state_dict() for name, component in components.items()}
                with write_atomically(checkpoint_path) as temporary_path:
                    torch.save(states | {"step": step + 1}, temporary_path)
    network.load_state_dict(average.module.state_dict())
    return network.eval().requires_grad_(False)
