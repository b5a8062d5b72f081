"""Reconstruction of the sun and the clipped highlights of an LDR panorama."""

import numpy as np

from ..geometry.equirectangular import (
    direction_to_angles,
    get_pixel_directions,
    get_upper_hemisphere,
    resize_map,
    upsample_map,
)
from ..imaging.colour import linear_to_srgb
from ..lighting.environment import SOLAR_WIDTH, Sun
from .model_registry import ModelRegistry

INPUT_ROW_COUNT = 64
_SOFT_ARGMAX_RADIUS = np.radians(12)


def create_panorama_input(panorama: np.ndarray) -> np.ndarray:
    """Return the network's (3, 64, 128) sRGB input for a linear panorama in [0, 1]."""
    return np.moveaxis(linear_to_srgb(resize_map(panorama, INPUT_ROW_COUNT)), -1, 0)


def reconstruct_hdr(panorama: np.ndarray, models: ModelRegistry) -> tuple[np.ndarray, Sun]:
    """Return a sunless HDR map and its sun, both in the exposure of the (rows, 2 * rows, 3) linear `panorama`."""
    outputs = models.run_model("lift", picture=create_panorama_input(panorama)[None])
    sky = panorama.copy()
    hemisphere = get_upper_hemisphere(sky)
    log_gain = upsample_map(np.moveaxis(outputs["boost"][0], 0, -1), len(hemisphere))
    hemisphere *= np.exp(log_gain * hemisphere.max(-1, keepdims=True) ** 4)
    logits = outputs["where"][0]
    directions = get_pixel_directions(*logits.shape)
    is_near_peak = directions @ directions.reshape(-1, 3)[logits.argmax()] > np.cos(_SOFT_ARGMAX_RADIUS)
    azimuth, elevation = direction_to_angles(np.exp(logits[is_near_peak] - logits.max()) @ directions[is_near_peak])
    return sky, Sun(float(azimuth), float(elevation), np.exp(outputs["energy"][0]).astype(float), 2 * SOLAR_WIDTH)
