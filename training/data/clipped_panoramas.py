"""Simulated 360° photos of known lighting, for training and evaluating inverse tone mapping."""

from dataclasses import replace

import numpy as np

from ...model_runtime.geometry import equirectangular
from ...model_runtime.imaging.colour import srgb_to_linear
from ...model_runtime.lighting.environment import Lighting
from .camera_simulation import simulate_camera
from .random_sampling import sample_log_uniform
from .real_skies import RealSky


def simulate_clipped_panorama(rng: np.random.Generator, environment: Lighting) -> tuple[np.ndarray, np.ndarray]:
    """Return the linear map in [0, 1] that a 360° camera with lens flare would save, and its RGB gain."""
    image = environment.to_map(len(environment.sky))
    rays = equirectangular.get_pixel_directions(*image.shape[:2])
    sun_distance = equirectangular.compute_angular_distance(rays, environment.sun.direction.astype(np.float32))
    flare = sample_log_uniform(rng, 1e-5, 1e-3) / (sun_distance + 0.02) ** 2
    encoded, gain = simulate_camera(rng, image + (flare[..., None] * environment.sun.energy).astype(np.float32))
    return srgb_to_linear(encoded), gain


def replace_sky(real_sky: RealSky, hemisphere: Lighting) -> Lighting:
    """Return a panorama's environment relit by `hemisphere`, whose sun has no energy if the skyline hides it."""
    environment = real_sky.environment
    image = environment.sky * (hemisphere.irradiance() / environment.irradiance()).astype(np.float32)
    mask = equirectangular.upsample_map(real_sky.mask[..., None], len(hemisphere.sky))
    upper_half = equirectangular.get_upper_hemisphere(image)
    upper_half += mask * (hemisphere.sky - upper_half)
    if equirectangular.sample_map(mask, hemisphere.sun.direction[None]).item() > 0.5:
        return Lighting(image, hemisphere.sun)
    return Lighting(image, replace(hemisphere.sun, energy=np.zeros(3)))
