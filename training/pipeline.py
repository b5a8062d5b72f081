"""The steps from panoramas to the exported sky networks. Each result is cached under a hash of its inputs."""

import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tqdm import trange

from ..model_runtime.errors import ValidationError
from ..model_runtime.inference.model_registry import ModelRegistry
from .core.cache import compute_cache_key, load_or_compute, read_cached
from .core.configuration import TrainingConfig
from .core.workspace import Workspace, compute_model_key
from .data.panoramas import Panorama, Split, find_panoramas
from .data.real_skies import load_real_skies
from .data.sky_bank import SkyBank, extract_unoccluded_skies
from .networks.inverse_tone_mapping import InverseToneMappingNet
from .networks.skynet import ROW_COUNT, SkyNet
from .trainers import inverse_tone_mapping, skynet
from .trainers.loop import LossFunction, train_network

_CLIPPED_EXAMPLES_PER_STEP = 2


@dataclass(frozen=True)
class _Sources:
    """The inputs of the training sets. As a cache dependency, it stands for the content of all their files."""

    hdr_panoramas: list[Panorama]
    physical_sky_path: Path
    installed_model_key: str


def _create_sky_bank(workspace: Workspace, sources: _Sources, row_count: int) -> SkyBank:
    measured_skies = load_or_compute(
        workspace.get_cache_path("unoccluded-skies", sources.hdr_panoramas),
        partial(extract_unoccluded_skies, sources.hdr_panoramas),
    )
    return SkyBank(measured_skies, read_cached(sources.physical_sky_path), row_count)


def _train_inverse_tone_mapping(workspace: Workspace, config: TrainingConfig, sources: _Sources) -> Path:
    """Return a directory that holds only `lift.onnx`."""
    optimization = config.inverse_tone_mapping
    example_count = _CLIPPED_EXAMPLES_PER_STEP * optimization.step_count
    dataset_key = compute_cache_key(sources, example_count)

    def create_examples() -> list[inverse_tone_mapping.ClippedExample]:
        rng = workspace.create_rng("clipped panoramas")
        real_skies = load_real_skies(workspace, sources.hdr_panoramas, ModelRegistry())
        sky_bank = _create_sky_bank(workspace, sources, inverse_tone_mapping.SKY_BANK_ROW_COUNT)
        indices = trange(example_count, desc="Clipped panoramas")
        return [inverse_tone_mapping.sample_example(rng, real_skies, sky_bank) for _ in indices]

    def create_loss_function() -> LossFunction[InverseToneMappingNet]:
        examples = load_or_compute(workspace.get_cache_path("clipped-panoramas", dataset_key), create_examples)
        return partial(inverse_tone_mapping.compute_losses, examples, optimization.batch_size)

    checkpoint_path = workspace.get_cache_path("inverse-tone-mapping", dataset_key, optimization, suffix=".pt")
    network = train_network(InverseToneMappingNet, create_loss_function, optimization, checkpoint_path, workspace.seed)
    export_directory = checkpoint_path.with_suffix("")
    # Later cache keys depend on the exported file's bytes, so it is written only once.
    if not (export_directory / "lift.onnx").exists():
        inverse_tone_mapping.export_network(network, export_directory)
    return export_directory


def _train_skynet(
    workspace: Workspace,
    config: TrainingConfig,
    sources: _Sources,
    ldr_panoramas: list[Panorama],
    ldr_models: ModelRegistry,
) -> SkyNet:
    dataset_key = compute_cache_key(sources, ldr_panoramas, compute_model_key(ldr_models), config.sky_count)

    def create_dataset() -> skynet.SkyDataset:
        return skynet.create_dataset(
            workspace.create_rng("skies"),
            config.sky_count,
            _create_sky_bank(workspace, sources, ROW_COUNT),
            load_real_skies(workspace, sources.hdr_panoramas, ModelRegistry()),
            load_real_skies(workspace, ldr_panoramas, ldr_models),
        )

    def create_loss_function() -> LossFunction[SkyNet]:
        dataset = load_or_compute(workspace.get_cache_path("sky-dataset", dataset_key), create_dataset)
        return partial(skynet.compute_losses, dataset, config.skynet.batch_size)

    checkpoint_path = workspace.get_cache_path("skynet", dataset_key, config.skynet, suffix=".pt")
    return train_network(SkyNet, create_loss_function, config.skynet, checkpoint_path, workspace.seed)


def train_sky_networks(workspace: Workspace, config: TrainingConfig) -> None:
    """Train inverse tone mapping, then SkyNet, and export both to `workspace.model_directory`.

    Sky masks come from the installed models. LDR panoramas are reconstructed by the newly trained network.
    """
    panoramas = find_panoramas(workspace.panorama_directory, Split.TRAIN)
    hdr_panoramas = [panorama for panorama in panoramas if panorama.is_hdr]
    ldr_panoramas = [panorama for panorama in panoramas if not panorama.is_hdr]
    if not hdr_panoramas:
        raise ValidationError("The training split contains no .exr or .hdr panorama.", workspace.panorama_directory)
    physical_sky_path = workspace.get_physical_sky_path(config.physical_sky_count)
    if not physical_sky_path.exists():
        raise ValidationError(
            f"No render of {config.physical_sky_count} physical skies with seed {workspace.seed} is cached. "
            "First run this command with --render-skies, in a Python environment that has bpy 5.",
            workspace.work_directory,
        )
    sources = _Sources(hdr_panoramas, physical_sky_path, compute_model_key(ModelRegistry()))
    export_directory = _train_inverse_tone_mapping(workspace, config, sources)
    network = _train_skynet(workspace, config, sources, ldr_panoramas, ModelRegistry(export_directory))
    skynet.export_network(network, workspace.model_directory)
    shutil.copy(export_directory / "lift.onnx", workspace.model_directory)
