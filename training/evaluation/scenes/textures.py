"""Tileable albedo textures with mean luminance 1, synthesized or extracted from the ground of panoramas."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ....model_runtime.geometry import equirectangular
from ....model_runtime.imaging.colour import LUMA
from ...data.panoramas import Panorama
from ...data.random_sampling import sample_fractal_noise
from .mesh_builder import Material

_SIZE = 256
_CONTRASTS = {Material.SNOW: 0.04, Material.WALL: 0.1, Material.TURF: 0.4, Material.ROUGH: 0.4}
_DEFAULT_CONTRAST = 0.17
_PATCH_PROBABILITY = 0.7
_MAX_SHADING_DEVIATION = 0.2
_DETAIL_DEVIATION_RANGE = (0.03, 0.6)
_MIN_GRASS_LOG_RATIO = 0.6


@dataclass(frozen=True)
class GroundPatch:
    """`pixels` is a (256, 256, 3) top view with mean 1."""

    pixels: np.ndarray
    is_grass: bool


def extract_ground_patches(panoramas: list[Panorama]) -> list[GroundPatch]:
    """Return evenly lit patches of ground. Their low-frequency shading is removed, since it implies another sun."""
    x, y = np.meshgrid(np.linspace(-0.6, 0.6, _SIZE // 2), np.linspace(1.05, 2.25, _SIZE // 2))
    rays = np.dstack([x, y, -np.ones_like(x)])
    min_detail, max_detail = _DETAIL_DEVIATION_RANGE
    patches = []
    for panorama in panoramas:
        image = panorama.read_pixels()
        for quarter_turns in range(4):
            rotated = np.roll(image, quarter_turns * len(image) // 2, 1)
            log_colour = np.log(equirectangular.sample_map(rotated, rays) + 1e-4)
            log_shading = ndimage.gaussian_filter(log_colour, (6, 6, 0))
            detail = np.exp(log_colour - log_shading)
            if log_shading[..., 1].std() < _MAX_SHADING_DEVIATION and min_detail < detail.std() < max_detail:
                pixels = np.pad(detail / detail.mean((0, 1)), [(0, _SIZE // 2)] * 2 + [(0, 0)], "symmetric")
                _, log_green, log_blue = log_shading.mean((0, 1))
                patches.append(GroundPatch(pixels, bool(log_green - log_blue > _MIN_GRASS_LOG_RATIO)))
    return patches


def _sample_brick_pattern(rng: np.random.Generator) -> np.ndarray:
    """Return the (256, 256) log albedo of bricks, slabs or boards."""
    row_count = rng.choice([8, 16, 32])
    column_count = rng.choice([1, 4, 8, 16])
    y, x = np.mgrid[:_SIZE, :_SIZE]
    row = y * row_count // _SIZE
    x = (x + row % 2 * rng.integers(2) * _SIZE // column_count // 2) % _SIZE
    is_joint = (y % (_SIZE // row_count) == 0) | (x % (_SIZE // column_count) == 0)
    log_albedos = rng.normal(0, rng.uniform(0.02, 0.22), (row_count, column_count))
    return np.where(is_joint, rng.uniform(-1.2, 0.3), log_albedos[row, x * column_count // _SIZE])


def sample_texture(rng: np.random.Generator, material: Material, ground_patches: list[GroundPatch]) -> np.ndarray:
    """Return a (256, 256, 3) texture."""
    contrast = _CONTRASTS.get(material, _DEFAULT_CONTRAST) * rng.uniform(0.3, 1.2)
    log_albedo = contrast * sample_fractal_noise(rng, _SIZE, rng.uniform(0.5, 1.4))[..., None] * np.ones(3)
    patches = [patch for patch in ground_patches if patch.is_grass == (material is Material.TURF)]
    is_natural = material in (Material.GROUND, Material.TURF, Material.ROUGH)
    if material in (Material.PAVING, Material.MASONRY):
        log_albedo += _sample_brick_pattern(rng)[..., None]
    elif is_natural and patches and rng.random() < _PATCH_PROBABILITY:
        log_patch = np.log(patches[rng.integers(len(patches))].pixels)
        log_albedo = log_albedo / 2 + 0.35 * log_patch + 0.65 * log_patch[..., 1:2]
    log_albedo += (contrast / 2 * sample_fractal_noise(rng, _SIZE, 1.3))[..., None] * (0.6, 0, -0.3)
    albedo = np.exp(log_albedo)
    return albedo / (albedo @ LUMA).mean()
