"""An endless source of labelled renders, each with its own scene, sky, sun, camera and materials."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...model_runtime.inference.tensor_layout import (
    DENSE_PIXELS_PER_PATCH,
    PATCH_SIZE,
    REFERENCE_EYE_HEIGHT,
    PatchGrid,
)
from ..core.device import DEVICE
from ..core.tensors import (
    angles_to_direction,
    compute_luminance,
    get_constant,
    sample_log_uniform,
    sample_mask,
    sample_normal,
    sample_uniform,
)
from ..datasets.archive import Source, SourceKind
from ..datasets.camera_sampling import get_camera_axes, sample_cameras
from ..datasets.frames import LIGHT_PROBE_SIZE, Frames, Label, create_share_label, create_sun_label, encode_surfaces
from ..networks.skynet import COLUMN_COUNT, ROW_COUNT, SkyEncoder
from ..synthesis.materials import make_materials
from ..synthesis.world import World
from .renderer import Renderer, RenderPasses, Views, pack_materials, pack_textures
from .skies import Skies, compute_irradiance, create_procedural_skies, create_real_sky, integrate_hemisphere

NIGHT_BATCH_INTERVAL = 40
"""Callers render one batch in this many at night."""
_INDOOR_KIND = 1
_NIGHT_KIND = 2
_REAL_SKY_FRACTION = 0.4
_SKY_BATCH_SIZE = 16
_MATERIAL_TABLE_COUNT = 6
_RADIANCE_SCALE = 8
"""Keeps dark frames within float16's precise range."""
_MIN_SUNLIT_GROUND = 0.015
"""A frame with this fraction of sunlit ground has the full sun in its label, even if its camera is in shade."""
_MIN_SHADOWING_ENERGY = 0.15
_MIN_LOG_DEPTH = -0.3
_MAX_OBSTRUCTED_FRACTION = 0.3
_ROOM_LAMP_HEIGHT = 2.2
_MAX_ROOM_LOG_HEIGHT = 0.2


def _create_skies(sources: list[Source], count: int) -> Skies:
    """Return `count` normalized skies, and after them a black one."""
    real_sources = [source for source in sources if source.labels.kind == SourceKind.SKY]
    real_count = round(count * _REAL_SKY_FRACTION) if real_sources else 0
    parts = [create_real_sky(real_sources[index % len(real_sources)]).normalize() for index in range(real_count)]
    for start in range(real_count, count, _SKY_BATCH_SIZE):
        parts.append(create_procedural_skies(min(_SKY_BATCH_SIZE, count - start)).normalize())
    night = create_procedural_skies(1).normalize()
    return Skies.concatenate([*parts, replace(night, radiance=night.radiance * 0.004)])


def _encode_skies(encoder: SkyEncoder, skies: Skies) -> Tensor:
    """Return the (N, 2, latent) z of each sky and of its mirror image."""
    sun = torch.column_stack([skies.sun_elevation, skies.sun_energy, 2 * skies.sun_radius])
    reduced = [F.adaptive_avg_pool2d(sky.permute(2, 0, 1), (ROW_COUNT, COLUMN_COUNT)) for sky in skies.radiance]
    radiance = torch.stack(reduced)
    mask = torch.ones_like(radiance[:, :1])
    return torch.stack([encoder(sky, mask, sun)["z"] for sky in (radiance, radiance.flip(3))], 1)


class FrameSource:
    """Renders the scenes of `world`. Validation entries of `sources` supply neither skies nor textures."""

    @torch.no_grad()
    def __init__(self, world: World, sources: list[Source], sky_encoder: SkyEncoder, sky_count: int) -> None:
        sources = [source for source in sources if not source.labels.is_validation]
        surfaces = [source.pixels for source in sources if source.labels.kind == SourceKind.SURFACE_TEXTURE]
        prints = [source.pixels for source in sources if source.labels.kind == SourceKind.PRINT_TEXTURE]
        skies = _create_skies(sources, sky_count)
        self._sky_count = sky_count
        self._sun_elevation = skies.sun_elevation
        self._sun_energy = skies.sun_energy
        self._sun_radius = skies.sun_radius
        self._ambient = compute_irradiance(skies.radiance) / math.pi
        self._latents = _encode_skies(sky_encoder, skies)
        self._renderer = Renderer(world, pack_textures(torch.stack(surfaces + prints).to(DEVICE) / 255), skies.radiance)
        self._camera_positions = torch.tensor(world.camera_positions, device=DEVICE)
        self._is_indoor = torch.tensor(world.is_indoor, device=DEVICE)
        rng = np.random.default_rng(int(torch.randint(2**31, ())))
        self._materials = {
            is_night: [
                pack_materials(make_materials(rng, len(surfaces), len(surfaces) + len(prints), is_night))
                for _ in range(1 if is_night else _MATERIAL_TABLE_COUNT)
            ]
            for is_night in (False, True)
        }

    def _create_daylight_views(self, scene_index: Tensor, log_aspect: Tensor, camera: Tensor, heading: Tensor) -> Views:
        count = len(scene_index)
        sky_index = torch.randint(self._sky_count, (count,), device=DEVICE)
        camera_index = torch.randint(self._camera_positions.shape[1], (count,), device=DEVICE)
        eye_offset = F.pad(REFERENCE_EYE_HEIGHT * camera[:, 3:].exp(), (2, 0))
        right, up, forward = get_camera_axes(log_aspect, camera, heading)
        sun_azimuth = sample_uniform(-math.pi, math.pi, count)
        sun = angles_to_direction(sun_azimuth, self._sun_elevation[sky_index])
        sun_energy = self._sun_energy[sky_index]
        ambient = self._ambient[sky_index]
        return Views(
            scene_index=scene_index,
            position=self._camera_positions[scene_index, camera_index] + eye_offset,
            right=right,
            up=up,
            forward=forward,
            sky_index=sky_index,
            sun=sun,
            sun_azimuth=sun_azimuth,
            sun_radius=self._sun_radius[sky_index],
            sun_energy=sun_energy,
            is_lamp=torch.zeros_like(sun_azimuth),
            ambient=ambient,
            fill=0.12 * ambient + 0.08 / math.pi * sun_energy * sun[:, 2:],
            haze=sample_log_uniform(4e-5, 9e-4, count) * torch.where(sample_mask(0.04, count), 8, 1),
            seed=torch.randint(2**24, (count,), device=DEVICE),
        )

    def _apply_lamps(self, views: Views, is_lamp: Tensor, is_indoor: Tensor) -> Views:
        """Replace the sun by a ceiling lamp or a street lamp, and the sky by the black one, where `is_lamp`."""
        count = len(is_lamp)
        lamp_mask = is_lamp[:, None]
        indoor_mask = is_indoor[:, None]
        street_position = views.position + 6 * views.forward * get_constant(1, 1, 0) + sample_normal(3, count, 3)
        street_position[:, 2] = views.position[:, 2] + sample_uniform(1.5, 6, count)
        position = torch.where(indoor_mask, get_constant(0, 0, _ROOM_LAMP_HEIGHT), street_position)
        colour = (sample_uniform(-0.15, 0.55, count, 1) * get_constant(0.8, 0, -1.2)).exp()
        energy = colour * torch.where(indoor_mask, 6, sample_log_uniform(5, 60, count, 1))
        fill = colour * torch.where(indoor_mask, sample_log_uniform(0.03, 0.4, count, 1), 0.002)
        return replace(
            views,
            sky_index=torch.where(is_lamp, self._sky_count, views.sky_index),
            sun=torch.where(lamp_mask, position, views.sun),
            sun_radius=torch.where(is_lamp, sample_uniform(0.02, 0.3, count), views.sun_radius),
            sun_energy=torch.where(lamp_mask, energy, views.sun_energy),
            is_lamp=is_lamp,
            ambient=torch.where(lamp_mask, self._ambient[-1], views.ambient),
            fill=torch.where(lamp_mask, fill, views.fill),
        )

    def _label_lighting(self, frames: Frames, views: Views, passes: RenderPasses, heading: Tensor) -> None:
        sunlit_ground = (passes.masks[:, 1] * passes.masks[:, 2]).mean((1, 2))
        has_sun = passes.is_sun_visible | (sunlit_ground > _MIN_SUNLIT_GROUND)
        energy = torch.where(has_sun[:, None], views.sun_energy, 0)
        elevation = self._sun_elevation[views.sky_index]
        light = compute_irradiance(passes.light_probe) + energy * elevation.sin()[:, None]
        flux = integrate_hemisphere(passes.light_probe, 0) + energy
        frames.sun = create_sun_label(views.sun_azimuth - heading, elevation)
        frames.share = create_share_label((compute_luminance(energy) / (compute_luminance(flux) + 1e-9))[:, 0])
        frames.log_light = (_RADIANCE_SCALE * light + 1e-5).log()
        frames.latents = self._latents[views.sky_index]
        frames.light_probe = F.adaptive_avg_pool2d(passes.light_probe.permute(0, 3, 1, 2), LIGHT_PROBE_SIZE) + 1e-6
        is_daylight = (compute_luminance(light)[:, 0] > 0.02) & ~views.is_lamp
        frames.weights[:, Label.SUN] = 0.2 + 0.8 * (3 * compute_luminance(views.sun_energy)[:, 0]).clamp(max=1)
        frames.weights[:, Label.SHARE : Label.LATENT + 1] = 1
        frames.weights[:, : Label.LATENT + 1] *= is_daylight[:, None]

    @staticmethod
    def _label_geometry(frames: Frames, views: Views, passes: RenderPasses, heading: Tensor, grid: PatchGrid) -> None:
        size = (grid[0] * DENSE_PIXELS_PER_PATCH, grid[1] * DENSE_PIXELS_PER_PATCH)
        log_eye_height = frames.camera[:, 3, None, None, None] + math.log(REFERENCE_EYE_HEIGHT)
        frames.log_depth = (F.interpolate(passes.log_depth, size, mode="nearest-exact") - log_eye_height).half()
        maps = torch.cat([passes.normal, passes.masks, compute_luminance(passes.albedo, 1)], 1)
        x, y, z, sky, sunlit, ground, albedo = F.interpolate(maps, size, mode="bilinear").unbind(1)
        cosine = heading.cos()[:, None, None]
        sine = heading.sin()[:, None, None]
        casts_shadows = (compute_luminance(views.sun_energy)[:, 0] > _MIN_SHADOWING_ENERGY) & ~views.is_lamp
        sunlit = torch.where(casts_shadows[:, None, None], sunlit, 0)
        channels = [x * cosine - y * sine, x * sine + y * cosine, z, sky, sunlit, ground, (albedo + 0.01).log() + 2]
        frames.surfaces = encode_surfaces(torch.stack(channels, 1))
        frames.weights[:, Label.CAMERA : Label.DENSE + 1] = 1

    @torch.no_grad()
    def render(self, count: int, grid: PatchGrid, is_night: bool = False) -> Frames:
        """Return `count` new frames. One whose view is obstructed has all weights 0."""
        scene_index = torch.randint(len(self._is_indoor), (count,), device=DEVICE)
        is_indoor = self._is_indoor[scene_index]
        log_aspect, camera = sample_cameras(count, grid)
        camera[:, 3] = torch.where(is_indoor, camera[:, 3].clamp(max=_MAX_ROOM_LOG_HEIGHT), camera[:, 3])
        # Streets run along y, and photographers often look along them.
        street_heading = sample_normal(0.3, count) + torch.where(sample_mask(0.5, count), math.pi, 0)
        heading = torch.where(sample_mask(0.3, count), street_heading, sample_uniform(-math.pi, math.pi, count))
        views = self._create_daylight_views(scene_index, log_aspect, camera, heading)
        views = self._apply_lamps(views, is_indoor | is_night, is_indoor)
        tables = self._materials[is_night]
        materials = tables[int(torch.randint(len(tables), ()))]
        passes = self._renderer.render(views, materials, grid[0] * PATCH_SIZE, grid[1] * PATCH_SIZE)

        radiance = passes.radiance * _RADIANCE_SCALE
        if is_night:
            # Automatic exposure would make a night as bright as a day.
            mean = radiance.mean((1, 2, 3), True) + 1e-6
            radiance = radiance / mean * sample_log_uniform(0.02, 0.14, count, 1, 1, 1)
        frames = Frames.create_unlabelled(radiance, log_aspect)
        frames.is_raw[:] = not is_night
        frames.camera = camera
        frames.kind = torch.where(is_indoor, _INDOOR_KIND, _NIGHT_KIND if is_night else 0)
        frames.weights[:, Label.KIND] = 1
        self._label_lighting(frames, views, passes, heading)
        self._label_geometry(frames, views, passes, heading, grid)
        obstructed_fraction = (passes.log_depth < _MIN_LOG_DEPTH).float().mean((1, 2, 3))
        frames.weights *= (obstructed_fraction < _MAX_OBSTRUCTED_FRACTION)[:, None]
        return frames
