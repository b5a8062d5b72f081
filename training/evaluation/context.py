"""The settings, inputs and cache paths that the evaluations share."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...model_runtime.errors import ValidationError
from ...model_runtime.inference.model_registry import get_default_registry
from ..core.cache import compute_cache_key
from ..core.workspace import Workspace, compute_model_key
from ..data.panoramas import Panorama, Split, find_panoramas

_PROJECT_DIRECTORY = Path(__file__).parents[2]
_EVALUATED_SOURCES = ("model_runtime/**/*.py", "deepsky_blender/**/*.py", "training/evaluation/metrics.py")
_SINGLE_VIEW_SOURCES = tuple(
    f"model_runtime/{package}/*.py"
    for package in ("estimation", "geometry", "imaging", "inference", "lighting", "optimization")
)


def _compute_estimator_key(source_patterns: tuple[str, ...]) -> str:
    source_paths = sorted(path for pattern in source_patterns for path in _PROJECT_DIRECTORY.glob(pattern))
    return compute_cache_key(compute_model_key(get_default_registry()), source_paths)


@dataclass(frozen=True)
class EvaluationConfig:
    """The defaults are the sizes of the documented figures.

    Attributes:
        panorama_count: The maximum number of validation HDR panoramas, or None for all.
        scene_count: Scenes of the composite evaluation.
        site_count: Sites of the collection evaluation.
        photo_count: Photos of each site.
        has_figures: Whether the collection evaluation also renders its figure, which takes longer than its table.
    """

    panorama_count: int | None = None
    scene_count: int = 20
    site_count: int = 1
    photo_count: int = 48
    has_figures: bool = True


@dataclass(frozen=True)
class EvaluationContext:
    """Ground truth is cached by the panoramas, and estimates also by the models and the code that computes them."""

    workspace: Workspace
    docs_directory: Path
    config: EvaluationConfig = EvaluationConfig()
    photo_directory: Path | None = None
    building_directory: Path | None = None

    @cached_property
    def panoramas(self) -> list[Panorama]:
        """The validation HDR panoramas."""
        directory = self.workspace.panorama_directory
        panoramas = [panorama for panorama in find_panoramas(directory, Split.VALIDATION) if panorama.is_hdr]
        if not any(panorama.has_ground for panorama in panoramas):
            raise ValidationError("The validation split contains no .exr or .hdr panorama with ground.", directory)
        return panoramas[: self.config.panorama_count]

    @cached_property
    def _panorama_key(self) -> str:
        return compute_cache_key(self.panoramas)

    @cached_property
    def _estimator_key(self) -> str:
        return _compute_estimator_key(_EVALUATED_SOURCES)

    @cached_property
    def _single_view_key(self) -> str:
        return _compute_estimator_key(_SINGLE_VIEW_SOURCES)

    def get_truth_path(self, step_name: str, *dependencies: object, suffix: str = ".pickle") -> Path:
        return self.workspace.get_cache_path(f"truth/{step_name}", self._panorama_key, *dependencies, suffix=suffix)

    def get_estimate_path(self, step_name: str, *dependencies: object) -> Path:
        """`dependencies` must identify the ground truth, so that estimates of an earlier render are not reused."""
        return self.workspace.get_cache_path(f"estimates/{step_name}", self._estimator_key, *dependencies)

    def get_view_path(self, step_name: str, *dependencies: object) -> Path:
        """Like `get_estimate_path`, for single views' estimates, which outlast a change to the code that fuses them."""
        return self.workspace.get_cache_path(f"estimates/{step_name}", self._single_view_key, *dependencies)
