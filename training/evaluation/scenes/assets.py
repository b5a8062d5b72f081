"""The textures and lighting that generated scenes take from the validation panoramas."""

from functools import partial

from ....model_runtime.lighting.environment import Lighting
from ...core.cache import load_or_compute
from ...data.sky_transforms import normalize_lighting, resize_sky
from ..context import EvaluationContext
from .textures import GroundPatch, extract_ground_patches

_ENVIRONMENT_ROW_COUNT = 256


def load_ground_patches(context: EvaluationContext) -> list[GroundPatch]:
    panoramas = [panorama for panorama in context.panoramas if panorama.has_ground]
    return load_or_compute(context.get_truth_path("ground-patches"), partial(extract_ground_patches, panoramas))


def read_environment(context: EvaluationContext, index: int) -> Lighting:
    """Return the normalized full-sphere lighting of a validation panorama. `index` wraps around."""
    panorama = context.panoramas[index % len(context.panoramas)]
    return resize_sky(normalize_lighting(Lighting.from_map(panorama.read_pixels())), _ENVIRONMENT_ROW_COUNT)
