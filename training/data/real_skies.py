"""The panoramas' own skies, with their sky masks, at SkyNet's resolution."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from tqdm import tqdm

from ...model_runtime.estimation.panorama import decompose_panorama
from ...model_runtime.geometry import equirectangular
from ...model_runtime.imaging.colour import LUMA
from ...model_runtime.inference.model_registry import ModelRegistry
from ...model_runtime.lighting.environment import Lighting, Sun
from ..core.cache import load_or_compute
from ..core.workspace import Workspace, compute_model_key
from .panoramas import HDR_ROW_COUNT, Panorama

ENVIRONMENT_ROW_COUNT = 128


@dataclass(frozen=True)
class RealSky:
    """A panorama's light, centred on its sun and in the file's exposure.

    Attributes:
        hemisphere: The sky alone, (32, 128, 3), with its sun.
        mask: The fraction of each pixel of `hemisphere` that is sky, (32, 128).
        environment: The full sphere, (128, 256, 3), with its sun.
    """

    hemisphere: Lighting
    mask: np.ndarray
    environment: Lighting

    def compute_mean_luminance(self) -> float:
        """Return the mean luminance of the visible sky."""
        weights = self.mask * equirectangular.get_solid_angles(*self.mask.shape)
        return float((self.hemisphere.sky @ LUMA * weights).sum() / max(weights.sum(), 1e-9) + 1e-12)


def create_environment(sunless_map: np.ndarray, sun: Sun) -> Lighting:
    """Return the lighting of a full-sphere map without its sun, resized and centred on `sun`."""
    resized = equirectangular.resize_map(sunless_map, ENVIRONMENT_ROW_COUNT)
    return Lighting(equirectangular.rotate_map(resized, -sun.azimuth), sun)


def extract_real_sky(panorama: Panorama, models: ModelRegistry) -> RealSky:
    """Segment a panorama's sky. An LDR file is inverse tone mapped, and takes the index's sun direction if given."""
    pixels = equirectangular.resize_map(panorama.read_pixels(), HDR_ROW_COUNT)
    decomposed = decompose_panorama(pixels, not panorama.is_hdr, models)
    if not panorama.is_hdr and panorama.sun_azimuth is not None and panorama.sun_elevation is not None:
        sun = replace(decomposed.sun, azimuth=panorama.sun_azimuth, elevation=panorama.sun_elevation)
        decomposed = replace(decomposed, sun=sun)
    hemisphere, mask = decomposed.get_fitting_target()
    return RealSky(hemisphere, mask, create_environment(decomposed.image, decomposed.sun))


def load_real_skies(workspace: Workspace, panoramas: list[Panorama], models: ModelRegistry) -> list[RealSky]:
    """Return `extract_real_sky` of each panorama, cached by its content and by the models."""
    model_key = compute_model_key(models)
    return [
        load_or_compute(
            workspace.get_cache_path("real-skies", panorama, model_key), partial(extract_real_sky, panorama, models)
        )
        for panorama in tqdm(panoramas, "Real skies")
    ]
