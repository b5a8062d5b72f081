"""The stages from a dataset archive to the exported estimator. Finished work is kept in the run's directory."""

import logging
import math
import os
from collections.abc import Iterator
from pathlib import Path

import torch

from ...model_runtime.inference.backbone_weights import BACKBONE_REPOSITORY
from ...model_runtime.inference.model_registry import ModelRegistry
from ..core.device import DEVICE
from ..datasets.archive import Source, read_archive
from ..datasets.frames import Frames, decode_features
from ..networks.backbone import load_backbone
from ..networks.estimator import Estimator
from ..networks.linear_probe import CalibratedHeads
from ..networks.skynet import SkyNet
from ..rendering.frame_source import FrameSource
from ..synthesis.world import World, build_world
from .calibration import calibrate_sun, fit_probe
from .config import EstimatorConfig
from .export import export_backbone, export_heads, load_heads
from .feature_cache import cache_real_features, cache_relative_depth, cache_render_features, load_pools
from .pools import FramePools, RenderPool, RenewingRenderPool, crop_sources, iterate_batches
from .pseudo_labels import add_teacher_labels
from .relative_depth import add_relative_depth
from .render_shards import SHARD_SIZE, render_shards
from .trainer import TrainingData, train_stage

_STANDARDIZING_FRAME_COUNT = 100
logger = logging.getLogger(__name__)


def _create_world(config: EstimatorConfig) -> World:
    return build_world(config.scene_count, config.mesh_variant_limit, config.seed, os.cpu_count() or 1)


def _split_sources(sources: list[Source]) -> tuple[list[Source], list[Source]]:
    """Return the training sources and the validation sources."""
    validation = [source for source in sources if source.labels.is_validation]
    return [source for source in sources if not source.labels.is_validation], validation


def _create_live_data(config: EstimatorConfig, sources: list[Source], skynet: SkyNet) -> TrainingData:
    """Return pools in device memory, whose renders are renewed during training."""
    training, validation = _split_sources(sources)
    real = crop_sources(training, config)
    logger.info("%d real frames", sum(map(len, real.values())))
    renders = RenewingRenderPool(FrameSource(_create_world(config), training, skynet.encoder, config.sky_count), config)
    return TrainingData(renders, real, crop_sources(validation, config), skynet.decoder)


def _create_cached_data(
    config: EstimatorConfig, sources: list[Source], skynet: SkyNet, run_directory: Path
) -> TrainingData:
    """Return pools of frames with the features of the exported backbone."""
    training, validation = _split_sources(sources)
    shard_count = math.ceil(config.render_pool_size / SHARD_SIZE)
    if len(list((run_directory / "renders").glob("[0-9]*.pt"))) < shard_count:
        frame_source = FrameSource(_create_world(config), training, skynet.encoder, config.sky_count)
        shard_indices = range(config.seed, config.seed + shard_count)
        render_shards(frame_source, shard_indices, config.patch_count, run_directory / "renders")
    models = ModelRegistry(run_directory / "models")
    cache_render_features(sorted((run_directory / "renders").glob("[0-9]*.pt")), models, run_directory / "rendered")
    cache_real_features(training, config, models, run_directory / "real")
    cache_relative_depth((run_directory / "real").glob("[0-9]*.pt"), config)
    cache_real_features(validation, config, models, run_directory / "validation")
    pools = [load_pools((run_directory / name).glob("[0-9]*.pt")) for name in ("rendered", "real", "validation")]
    return TrainingData(RenderPool(pools[0]), pools[1], pools[2], skynet.decoder)


def create_network(backbone_name: str, config: EstimatorConfig) -> Estimator:
    return Estimator(load_backbone(backbone_name), config.token_width).to(DEVICE)


def _iterate_pools(config: EstimatorConfig, *pools: FramePools) -> Iterator[Frames]:
    for pool in pools:
        for frames in pool.values():
            yield from iterate_batches(frames, config.inference_batch_size)


def train_student(
    student: Estimator, config: EstimatorConfig, data: TrainingData, run_directory: Path
) -> CalibratedHeads:
    """Train on the data's own labels, complete the real frames' with a teacher, train on those, and calibrate."""
    calibrated = CalibratedHeads(student.heads, student.backbone.width).to(DEVICE)
    if config.initial_models:
        load_heads(student, calibrated, Path(config.initial_models))
    elif config.uses_cached_features:
        sample = next(iter(data.real.values())).features
        student.heads.standardize_features(decode_features(sample[:: len(sample) // _STANDARDIZING_FRAME_COUNT + 1]))
    if config.uses_cached_features:
        fit_probe(calibrated, _iterate_pools(config, data.renders.frames, data.real))
    else:
        add_relative_depth(data.real, config)
    train_stage(student, config.warm_start, config, data, run_directory / "warm_start.safetensors")
    teacher = student
    if not config.uses_cached_features:
        teacher = create_network(config.teacher_backbone, config)
        train_stage(teacher, config.teacher, config, data, run_directory / "teacher.safetensors")
    add_teacher_labels(data.real, teacher, data.sky_decoder, config.inference_batch_size)
    del teacher
    train_stage(student, config.student, config, data, run_directory / "student.safetensors")
    calibrate_sun(calibrated, student, _iterate_pools(config, data.validation))
    return calibrated


def train_estimator(config: EstimatorConfig, archive_path: Path, skynet: SkyNet, run_directory: Path) -> Path:
    """Train and export the estimator, and return the directory of its ONNX files."""
    torch.manual_seed(config.seed)
    torch.backends.cudnn.benchmark = True
    skynet.to(DEVICE)
    backbone_path = run_directory / "models" / "backbone.onnx"
    student = create_network(config.student_backbone, config)
    if config.uses_cached_features:
        is_published = config.student_backbone == BACKBONE_REPOSITORY
        export_backbone(student.backbone, config.patch_count, backbone_path, is_published)
        data = _create_cached_data(config, read_archive(archive_path), skynet, run_directory)
        heads = train_student(student, config, data, run_directory)
    else:
        data = _create_live_data(config, read_archive(archive_path), skynet)
        heads = train_student(student, config, data, run_directory)
        export_backbone(student.backbone, config.patch_count, backbone_path)
    export_heads(student, heads, config.patch_count, backbone_path.parent)
    return backbone_path.parent
