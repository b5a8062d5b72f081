"""Renders kept on disk, for a device that cannot render as fast as it trains."""

from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from ...model_runtime.atomic_write import write_atomically
from ..datasets.camera_sampling import get_grid_probabilities
from ..datasets.frames import Frames, Label
from ..rendering.frame_source import NIGHT_BATCH_INTERVAL, FrameSource

SHARD_SIZE = 8


def write_frames(path: Path, frames: Frames) -> None:
    with write_atomically(path) as temporary_path:
        torch.save(vars(frames), temporary_path)


def read_frames(path: Path) -> Frames:
    return Frames(**torch.load(path, mmap=True))


def render_shards(source: FrameSource, shard_indices: range, patch_count: int, output_directory: Path) -> None:
    """Render each missing shard, without its obstructed frames. A shard depends only on `source` and its index."""
    probabilities = get_grid_probabilities(patch_count)
    for index in tqdm(shard_indices, "Renders"):
        path = output_directory / f"{index:05}.pt"
        if not path.exists():
            torch.manual_seed(index)
            grid = list(probabilities)[np.random.default_rng(index).choice(3, p=list(probabilities.values()))]
            frames = source.render(SHARD_SIZE, grid, index % NIGHT_BATCH_INTERVAL == NIGHT_BATCH_INTERVAL - 1)
            write_frames(path, frames[frames.weights[:, Label.DENSE] > 0])
