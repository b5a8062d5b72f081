"""One stage of the estimator's training: a timed, resumable optimization loop."""

import logging
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from ...model_runtime.atomic_write import write_atomically
from ..core.device import DEVICE
from ..datasets.camera_sampling import get_grid_probabilities
from ..datasets.frames import Frames
from ..networks.estimator import Estimator
from ..networks.skynet import SkyDecoder
from .config import EstimatorConfig, StageConfig
from .muon import Muon
from .pools import FramePools, RealSampler, RenderPool
from .steps import run_cached_step, run_step
from .validation import validate

_MIN_HIDDEN_WIDTH = 16
_SPARSE_HEADS = ("heads.sun", "heads.weather", "heads.camera", "heads.sky")
"""Their gradients have the rank of a batch, so orthogonalizing them gains little."""
_MAX_GRADIENT_NORM = 2.0
_REPORT_COUNT = 4
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    renders: RenderPool
    real: FramePools
    validation: FramePools
    sky_decoder: SkyDecoder


def _create_optimizers(network: Estimator, stage: StageConfig) -> list[torch.optim.Optimizer]:
    """Freeze the stage's first blocks, and give each other layer its peak learning rate."""
    block_count = len(network.backbone.blocks)
    groups = defaultdict(list)
    for name, parameter in network.named_parameters():
        learning_rate = stage.head_learning_rate
        if name.startswith("backbone."):
            block_index = int(name.split(".")[2]) if name.startswith("backbone.blocks.") else 0
            parameter.requires_grad_(stage.backbone_learning_rate > 0 and block_index >= stage.frozen_block_count)
            learning_rate = stage.backbone_learning_rate * stage.layer_decay ** (block_count - 1 - block_index)
        if parameter.requires_grad:
            is_hidden = (
                parameter.ndim > 1 and len(parameter) >= _MIN_HIDDEN_WIDTH and not name.startswith(_SPARSE_HEADS)
            )
            weight_decay = stage.weight_decay if parameter.ndim == 2 else 0.0
            groups[stage.uses_muon and is_hidden, learning_rate, weight_decay].append(parameter)
    settings: dict[bool, list[dict[str, Any]]] = {False: [], True: []}
    for (uses_muon, learning_rate, weight_decay), parameters in groups.items():
        settings[uses_muon].append({"params": parameters, "peak": learning_rate, "weight_decay": weight_decay})
    adamw = torch.optim.AdamW(settings[False], betas=(0.9, 0.98), fused=True)
    return [adamw, Muon(settings[True])] if settings[True] else [adamw]


def _apply_gradients(network: Estimator, optimizers: list[torch.optim.Optimizer], schedule: float) -> None:
    norm = nn.utils.clip_grad_norm_(network.parameters(), _MAX_GRADIENT_NORM)
    for optimizer in optimizers:
        # Fused AdamW skips a step whose `found_inf` is 1, without a round trip to the host.
        vars(optimizer)["found_inf"] = (~norm.isfinite()).float()
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * schedule
        optimizer.step()
        optimizer.zero_grad()


def _get_trained_state(network: Estimator) -> dict[str, Tensor]:
    frozen_names = {name for name, parameter in network.named_parameters() if not parameter.requires_grad}
    return {name: value for name, value in network.state_dict().items() if name not in frozen_names}


def train_stage(
    network: Estimator, stage: StageConfig, config: EstimatorConfig, data: TrainingData, weights_path: Path
) -> None:
    """Train `network` in place and write its trained parameters to `weights_path`; or load that file if it exists.

    An interrupted stage resumes from the checkpoint beside it.
    """
    if weights_path.exists():
        network.load_state_dict(load_file(weights_path), strict=False)
        return
    optimizers = _create_optimizers(network, stage)
    checkpoint_path = weights_path.with_suffix(".checkpoint")
    step = 0
    elapsed = 0.0
    if checkpoint_path.exists():
        checkpoint = torch.load(checkpoint_path, DEVICE)
        network.load_state_dict(checkpoint["network"], strict=False)
        for optimizer, optimizer_state in zip(optimizers, checkpoint["optimizers"], strict=True):
            optimizer.load_state_dict(optimizer_state)
        step = checkpoint["step"]
        elapsed = checkpoint["elapsed"]
    if DEVICE.type == "cuda":
        for block in (*network.backbone.blocks, *network.heads.blocks):
            block.compile(dynamic=False)
    rng = np.random.default_rng([config.seed, step])
    real_sampler = RealSampler(data.real)
    real_count = round(stage.batch_size * stage.real_fraction)
    probabilities = get_grid_probabilities(config.patch_count)
    grids = list(probabilities)
    step_seconds = 0.0
    checkpoint_time = elapsed
    report_count = int(elapsed / stage.duration_seconds * _REPORT_COUNT)
    recent_losses = torch.zeros(())
    while elapsed < stage.duration_seconds:
        start_time = time.monotonic()
        # The first step on each grid compiles and tunes kernels, so it is not timed.
        is_first_use = step < len(grids) and DEVICE.type == "cuda"
        grid = grids[step if is_first_use else rng.choice(len(grids), p=list(probabilities.values()))]
        parts = [data.renders.sample(grid, stage.batch_size - real_count), real_sampler.sample(grid, real_count)]
        frames = Frames.concatenate(parts)
        if frames.has_features:
            losses = run_cached_step(network, frames, data.sky_decoder)
        else:
            losses = run_step(network, frames.mirror() if step % 2 else frames, data.sky_decoder)
        step += 1
        decay = min(1, 1.35 * (1 - elapsed / stage.duration_seconds) + 0.003)
        _apply_gradients(network, optimizers, min(step / stage.warmup_step_count, 1) * decay)
        recent_losses = recent_losses + (torch.stack(list(losses.values())).nan_to_num() - recent_losses) / min(
            step, 50
        )
        if not is_first_use:
            data.renders.renew(step_seconds * stage.render_time_fraction)
            step_seconds = time.monotonic() - start_time
            elapsed += step_seconds
        if elapsed / stage.duration_seconds * _REPORT_COUNT >= report_count + 1:
            report_count = int(elapsed / stage.duration_seconds * _REPORT_COUNT)
            summary = " ".join(f"{name} {loss:.2f}" for name, loss in zip(losses, recent_losses.tolist()))
            logger.info(
                "%s step %d, %d renders: %s", weights_path.stem, step, data.renders.rendered_frame_count, summary
            )
            logger.info("%s", validate(network, data.sky_decoder, data.validation, config.inference_batch_size))
        if elapsed - checkpoint_time > config.checkpoint_interval_seconds:
            checkpoint_time = elapsed
            state = {
                "network": _get_trained_state(network),
                "optimizers": [optimizer.state_dict() for optimizer in optimizers],
            }
            with write_atomically(checkpoint_path) as temporary_path:
                torch.save(state | {"step": step, "elapsed": elapsed}, temporary_path)
    with write_atomically(weights_path) as temporary_path:
        save_file(
            {name: value.half().contiguous() for name, value in _get_trained_state(network).items()}, temporary_path
        )
    checkpoint_path.unlink(missing_ok=True)
