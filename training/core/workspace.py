"""The directories and the random seed of a training or evaluation run."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...model_runtime.inference.model_registry import ASSET_DIRECTORY, ModelRegistry
from .cache import compute_cache_key


@dataclass(frozen=True)
class Workspace:
    panorama_directory: Path
    work_directory: Path
    seed: int = 0

    @property
    def model_directory(self) -> Path:
        return self.work_directory / "models"

    def create_rng(self, *names: str | int) -> np.random.Generator:
        """Return a generator that depends only on the seed and `names`, so a resumed run draws the same numbers."""
        return np.random.default_rng([self.seed, *repr(names).encode()])

    def get_cache_path(self, step_name: str, *dependencies: object, suffix: str = ".pickle") -> Path:
        """Return the path of a step's result. It changes with the seed and with `dependencies`."""
        return self.work_directory / step_name / f"{compute_cache_key(self.seed, *dependencies)}{suffix}"

    def get_physical_sky_path(self, sky_count: int) -> Path:
        """Return the file through which the Cycles step passes its skies to the training step."""
        return self.get_cache_path("physical-skies", sky_count)


def compute_model_key(models: ModelRegistry) -> str:
    """Return a cache key for the content of every model file that `models` resolves."""
    filenames = sorted(path.name for path in ASSET_DIRECTORY.iterdir() if path.is_file() and path.suffix != ".md")
    return compute_cache_key([models.get_asset_path(filename) for filename in filenames])
