"""The steps of the sky training that need Cycles. They run in an interpreter that has bpy 5, without torch."""

import numpy as np

from ..model_runtime.atomic_write import write_atomically
from ..model_runtime.estimation.analytic_skies import HOSEK_ELEVATIONS, HOSEK_TURBIDITIES
from ..model_runtime.lighting.environment import SKY_ROW_COUNT
from .core.cache import load_or_compute
from .core.configuration import TrainingConfig
from .core.workspace import Workspace
from .data.physical_skies import render_hosek_wilkie_table, render_physical_skies


def render_skies(workspace: Workspace, config: TrainingConfig) -> None:
    """Cache the physical skies for `pipeline.train_sky_networks`, and write `hosek_wilkie.npz` among the models."""
    load_or_compute(
        workspace.get_physical_sky_path(config.physical_sky_count),
        lambda: render_physical_skies(np.random.default_rng(workspace.seed), config.physical_sky_count),
    )
    table = load_or_compute(
        workspace.get_cache_path("hosek-wilkie", HOSEK_ELEVATIONS.tolist(), HOSEK_TURBIDITIES.tolist(), SKY_ROW_COUNT),
        lambda: render_hosek_wilkie_table(HOSEK_ELEVATIONS, HOSEK_TURBIDITIES, SKY_ROW_COUNT),
    )
    with write_atomically(workspace.model_directory / "hosek_wilkie.npz") as temporary_path:
        np.savez_compressed(temporary_path, logs=table)
