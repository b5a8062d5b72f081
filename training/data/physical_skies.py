"""Cloudless skies rendered from Cycles' Sky Texture, with the sun's azimuth at the centre column."""

from typing import Literal

import bpy
import numpy as np
from tqdm import tqdm, trange

from ...model_runtime.geometry import equirectangular
from ...model_runtime.lighting.environment import Lighting, Sun
from .cycles_renderer import add_world_texture, create_empty_scene, render_panorama

_ROW_COUNT = 64
_SUN_WIDTH = np.radians(5)
"""Wide enough to cover several pixels. The Sky Texture's sun has the same energy at any width."""
_GROUND_ALBEDOS = (0, 1)
_MIN_TABLE_RADIANCE = 1e-5


def _create_sky_scene(
    sky_type: Literal["SINGLE_SCATTERING", "HOSEK_WILKIE"], sample_count: int
) -> tuple[bpy.types.Scene, bpy.types.ShaderNodeTexSky]:
    scene = create_empty_scene(sample_count)
    # Only camera rays reach the world, so its importance map would be rebuilt for each sky and never used.
    scene.world.cycles.sampling_method = "NONE"  # type: ignore[union-attr]
    sky_node = add_world_texture(scene, bpy.types.ShaderNodeTexSky)
    sky_node.sky_type = sky_type
    return scene, sky_node


def _render_hemisphere(scene: bpy.types.Scene, row_count: int) -> np.ndarray:
    return render_panorama(scene, np.zeros(3), 0.0, 2 * row_count)[:row_count]


def render_physical_skies(rng: np.random.Generator, sky_count: int) -> list[Lighting]:
    """Return single-scattering hemispheres of random atmospheres, by increasing sun elevation."""
    scene, sky_node = _create_sky_scene("SINGLE_SCATTERING", 1)
    sky_node.sun_size = _SUN_WIDTH
    lightings = []
    for index in trange(sky_count, desc="Physical skies"):
        elevation = float(np.radians(0.5 + 89.5 * ((index + rng.random()) / sky_count) ** 1.3))
        sky_node.sun_elevation = elevation
        sky_node.air_density = rng.uniform(0.6, 1.4)
        sky_node.ozone_density = rng.uniform(0.8, 3.5)
        sky_node.aerosol_density = np.exp(rng.uniform(-3, 1.4))
        sky_node.altitude = 3000 * rng.random() ** 3
        sky_node.sun_disc = False
        sky = _render_hemisphere(scene, _ROW_COUNT)
        sky_node.sun_disc = True
        energy = equirectangular.integrate_radiance(np.maximum(_render_hemisphere(scene, _ROW_COUNT) - sky, 0))
        lightings.append(Lighting(sky, Sun(0.0, elevation, energy)))
    return lightings


def render_hosek_wilkie_table(elevations: np.ndarray, turbidities: np.ndarray, row_count: int) -> np.ndarray:
    """Return float16 log radiance of sunless Hosek-Wilkie skies, in the layout of `hosek_wilkie.npz`.

    The axes are elevation (radians), turbidity, ground albedo (0 and 1), RGB, `row_count` rows and `2 * row_count`
    columns. The sky is symmetric about the sun, so only the half to its right is stored.
    """
    scene, sky_node = _create_sky_scene("HOSEK_WILKIE", 4)
    table = np.zeros((len(elevations), len(turbidities), len(_GROUND_ALBEDOS), 3, row_count, 2 * row_count), np.float16)
    for elevation_index, turbidity_index, albedo_index in tqdm(list(np.ndindex(table.shape[:3])), "Hosek-Wilkie"):
        sky_node.sun_direction = equirectangular.angles_to_direction(0.0, elevations[elevation_index]).tolist()
        sky_node.turbidity = turbidities[turbidity_index]
        sky_node.ground_albedo = _GROUND_ALBEDOS[albedo_index]
        sky = equirectangular.resize_map(_render_hemisphere(scene, 2 * row_count), row_count)
        log_radiance = np.log(np.maximum(sky[:, 2 * row_count :], _MIN_TABLE_RADIANCE))
        table[elevation_index, turbidity_index, albedo_index] = np.moveaxis(log_radiance, -1, 0)
    return table
