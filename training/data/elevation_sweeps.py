"""Cycles' cloudless skies as elevation sweeps: one atmosphere under several sun elevations, at one exposure."""

import bpy
import numpy as np

from ...model_runtime.geometry import equirectangular
from ...model_runtime.lighting.environment import SKY_ROW_COUNT, Lighting, Sun
from .cycles_renderer import add_world_texture, create_empty_scene, render_panorama

_RENDER_ROW_COUNT = 2 * SKY_ROW_COUNT
_SUN_WIDTH = np.radians(5)
"""Wide enough to cover several pixels. The Sky Texture's sun has the same energy at any width."""


def render_elevation_sweeps(rng: np.random.Generator, atmosphere_count: int, step_count: int) -> list[list[Lighting]]:
    """Return `step_count` (32, 128, 3) hemispheres, by increasing stratified elevation, of each random atmosphere."""
    scene = create_empty_scene(1)
    scene.world.cycles.sampling_method = "NONE"  # type: ignore[union-attr]
    sky_node = add_world_texture(scene, bpy.types.ShaderNodeTexSky)
    sky_node.sky_type = "SINGLE_SCATTERING"
    sky_node.sun_size = _SUN_WIDTH

    def render_hemisphere(has_sun_disc: bool) -> np.ndarray:
        sky_node.sun_disc = has_sun_disc
        return render_panorama(scene, np.zeros(3), 0.0, 2 * _RENDER_ROW_COUNT)[:_RENDER_ROW_COUNT]

    def render_lighting(elevation: float) -> Lighting:
        sky_node.sun_elevation = elevation
        sky = render_hemisphere(False)
        energy = equirectangular.integrate_radiance(np.maximum(render_hemisphere(True) - sky, 0))
        return Lighting(equirectangular.resize_map(sky, SKY_ROW_COUNT), Sun(0.0, elevation, energy))

    sweeps = []
    for _ in range(atmosphere_count):
        sky_node.air_density = rng.uniform(0.6, 1.4)
        sky_node.ozone_density = rng.uniform(0.8, 3.5)
        sky_node.aerosol_density = np.exp(rng.uniform(-3, 1.4))
        sky_node.altitude = 3000 * rng.random() ** 3
        fractions = (np.arange(step_count) + rng.random(step_count)) / step_count
        sweeps.append([render_lighting(float(np.radians(2.5 + 87.5 * fraction**1.7))) for fraction in fractions])
    return sweeps
