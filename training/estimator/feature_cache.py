"""Frames with the features of a frozen backbone, computed once by the exported int8 model and kept on disk."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from ...model_runtime.inference.model_registry import ModelRegistry
from ...model_runtime.inference.tensor_layout import PATCH_SIZE
from ..core.tensors import decode_srgb
from ..datasets.archive import Source
from ..datasets.frames import Frames, Label, encode_features
from ..datasets.image_pipeline import develop_neutrally, develop_randomly
from .config import EstimatorConfig
from .pools import FramePools, crop_sources
from .relative_depth import DepthLabeller
from .render_shards import read_frames, write_frames


def add_features(frames: Frames, models: ModelRegistry, is_augmented: bool = True) -> Frames:
    """Develop `frames`, and return them as processed images with the features that `models`' backbone gives."""
    image, log_gain = (develop_randomly if is_augmented else develop_neutrally)(frames.radiance, frames.is_raw)
    outputs = [models.run_model("backbone", image=single.numpy())["features"] for single in image.split(1)]
    return replace(
        frames,
        radiance=decode_srgb(image).half(),
        is_raw=torch.zeros_like(frames.is_raw),
        log_light=frames.log_light + log_gain,
        features=torch.cat([encode_features(torch.from_numpy(features)) for features in outputs]),
    )


def cache_render_features(shard_paths: list[Path], models: ModelRegistry, output_directory: Path) -> None:
    """Cache every shard, and then its mirror image."""
    jobs = [(path, is_mirrored) for is_mirrored in (False, True) for path in shard_paths]
    for path, is_mirrored in tqdm(jobs, "Render features"):
        output_path = output_directory / f"{path.stem}-{int(is_mirrored)}.pt"
        if not output_path.exists() and len(frames := read_frames(path)):
            write_frames(output_path, add_features(frames.mirror() if is_mirrored else frames, models))


def cache_real_features(
    sources: list[Source], config: EstimatorConfig, models: ModelRegistry, output_directory: Path
) -> None:
    """Cache crops of each source. Every other training source is mirrored."""
    for source in tqdm(sources, "Real features"):
        torch.manual_seed(config.seed + source.index)
        is_training = not source.labels.is_validation
        for grid, frames in crop_sources([source], config).items():
            output_path = output_directory / f"{source.index:05}-{grid[0]}.pt"
            if not output_path.exists():
                oriented = frames.mirror() if is_training and source.index % 2 else frames
                write_frames(output_path, add_features(oriented, models, is_training))


def cache_relative_depth(paths: Iterable[Path], config: EstimatorConfig) -> None:
    """Add a relative depth to one frame in each of `config.disparity_frame_count` evenly spaced files."""
    paths = sorted(paths)
    labeller = DepthLabeller(config)
    for index in tqdm(np.linspace(0, len(paths) - 1, config.disparity_frame_count, dtype=int), "Relative depth"):
        frames = read_frames(paths[index]).map_tensors(torch.clone)
        if not frames.weights[0, Label.DISPARITY]:
            labeller.label_frames(frames, slice(1))
            write_frames(paths[index], frames)


def load_pools(paths: Iterable[Path]) -> FramePools:
    batches = defaultdict(list)
    for frames in map(read_frames, sorted(paths)):
        batches[frames.radiance.shape[2] // PATCH_SIZE, frames.radiance.shape[3] // PATCH_SIZE].append(frames)
    return {grid: Frames.concatenate(batches.pop(grid)) for grid in list(batches)}
