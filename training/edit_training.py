"""Train and export the models that edit the installed SkyNet's latents, or those of DEEPSKY_MODELS."""

import argparse
from functools import partial
from pathlib import Path

from ..model_runtime.inference.model_registry import get_default_registry
from .core.cache import load_or_compute, read_cached
from .core.configuration import OptimizationConfig, parse_count
from .core.workspace import Workspace

_ATMOSPHERE_COUNT = 40
_ELEVATION_COUNT = 6
_STEP_COUNT = 5_000


def get_sweep_path(workspace: Workspace) -> Path:
    """Return the file through which the Cycles step passes its skies to the training step."""
    return workspace.get_cache_path("elevation-sweeps", _ATMOSPHERE_COUNT, _ELEVATION_COUNT)


# bpy and torch are installed in different interpreters, so each step imports only its own.
def _render_sweeps(workspace: Workspace) -> None:
    import numpy as np

    from .data.elevation_sweeps import render_elevation_sweeps

    rng = np.random.default_rng(workspace.seed)
    load_or_compute(
        get_sweep_path(workspace), lambda: render_elevation_sweeps(rng, _ATMOSPHERE_COUNT, _ELEVATION_COUNT)
    )


def _train_models(workspace: Workspace, step_count: int) -> None:
    from .core.device import DEVICE
    from .networks.sky_editing import ElevationTransport
    from .networks.skynet import load_skynet
    from .trainers import sky_editing
    from .trainers.loop import train_network

    config = OptimizationConfig(step_count, batch_size=24, learning_rate=3e-3, weight_decay=0.05)
    models = get_default_registry()
    fingerprint = models.get_fingerprint("sky_decoder")
    decoder = load_skynet(models.get_asset_path("sky_decoder.onnx").parent).decoder.to(DEVICE)
    sweep_path = get_sweep_path(workspace)
    dataset = load_or_compute(
        workspace.get_cache_path("sweep-dataset", sweep_path, fingerprint),
        lambda: sky_editing.create_dataset(read_cached(sweep_path), models, workspace.seed),
    )
    network = train_network(
        ElevationTransport,
        lambda: partial(sky_editing.compute_losses, dataset, decoder, config.batch_size),
        config,
        workspace.get_cache_path("elevation-transport", sweep_path, fingerprint, config, suffix=".pt"),
        workspace.seed,
    )
    sky_editing.export_models(network, decoder, dataset, fingerprint, workspace.model_directory)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m deepsky.training.edit_training", description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("work"), help="directory for the cache and the models")
    parser.add_argument("--steps", type=parse_count, default=_STEP_COUNT, metavar="N", help="training steps")
    parser.add_argument(
        "--render-skies", action="store_true", help="run only the Cycles step, which needs bpy 5 instead of torch"
    )
    options = parser.parse_args(arguments)
    workspace = Workspace(options.work, options.work.resolve())
    if options.render_skies:
        _render_sweeps(workspace)
    elif get_sweep_path(workspace).exists():
        _train_models(workspace, options.steps)
    else:
        parser.error(f"{options.work} has no rendered skies. First run with --render-skies, in a Python with bpy 5.")


if __name__ == "__main__":
    main()
