"""Skies that light the renders: procedural ones, and real ones with their sun moved."""

import math
from dataclasses import dataclass, fields
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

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
from ..datasets.archive import Source
from .integrator import SKY_SIZE

CLEAR_SUN_RADIUS = 0.0055
_VEILED_SUN_RADIUS = 0.07
_CLEAR_PROBABILITY = 0.3
_OVERCAST_PROBABILITY = 0.2
_CLOUD_FIELD_SIZE = 512
_CLOUD_CURVATURE = 0.14


@dataclass(frozen=True)
class Skies:
    """N sunless upper hemispheres, each centred on its sun.

    Attributes:
        radiance: (N, rows, columns, 3).
        sun_elevation: (N,) radians.
        sun_energy: (N, 3) irradiance on a surface that faces the sun.
        sun_radius: (N,) radians.
    """

    radiance: Tensor
    sun_elevation: Tensor
    sun_energy: Tensor
    sun_radius: Tensor

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        return cls(*(torch.cat([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def normalize(self) -> Self:
        """Return the skies scaled to an irradiance of luminance 1 on level ground."""
        irradiance = compute_irradiance(self.radiance) + self.sun_energy * self.sun_elevation.sin()[:, None]
        gain = 1 / compute_luminance(irradiance)
        radiance = self.radiance * gain[..., None, None]
        return type(self)(radiance, self.sun_elevation, self.sun_energy * gain, self.sun_radius)


def get_hemisphere_directions(row_count: int, column_count: int) -> Tensor:
    elevation = (1 - (torch.arange(row_count, device=DEVICE) + 0.5) / row_count) * math.pi / 2
    azimuth = ((torch.arange(column_count, device=DEVICE) + 0.5) / column_count * 2 - 1) * math.pi
    return angles_to_direction(azimuth[None], elevation[:, None])


def integrate_hemisphere(radiance: Tensor, cosine_power: int) -> Tensor:
    """Return the (N, 3) integral of (N, rows, columns, 3) radiance times a power of the zenith angle's cosine."""
    row_count, column_count = radiance.shape[1:3]
    z = get_hemisphere_directions(row_count, 1)[:, 0, 2:]
    return (radiance.sum(2) * z**cosine_power * (1 - z * z).sqrt()).sum(1) * math.pi**2 / (row_count * column_count)


def compute_irradiance(radiance: Tensor) -> Tensor:
    return integrate_hemisphere(radiance, 1)


def _evaluate_phase(cosine: Tensor, anisotropy: Tensor | float) -> Tensor:
    """Return the Henyey-Greenstein phase function."""
    return (1 - anisotropy**2) / (1 + anisotropy**2 - 2 * anisotropy * cosine) ** 1.5 / (4 * math.pi)


def _compute_air_mass(zenith_cosine: Tensor) -> Tensor:
    """Rozenberg's formula."""
    return 1 / (zenith_cosine + 0.025 * (-11 * zenith_cosine).exp())


def _create_atmosphere(elevation: Tensor, directions: Tensor, sun_cosine: Tensor) -> tuple[Tensor, Tensor]:
    """Return the radiance of a cloudless plane-parallel atmosphere, and its transmittance toward the sun."""
    shape = elevation.shape
    rayleigh = get_constant(0.058, 0.108, 0.235) * sample_uniform(0.75, 1.15, *shape)
    mie = get_constant(0.87, 1, 1.17) * sample_log_uniform(0.015, 0.37, *shape)
    optical_depth = rayleigh + mie
    slant_depth = optical_depth * _compute_air_mass(elevation.sin())
    sunlight = (-slant_depth).exp()
    opacity = 1 - (-optical_depth * _compute_air_mass(directions[..., 2:])).exp()
    mie_phase = 0.9 * _evaluate_phase(sun_cosine, sample_uniform(0.62, 0.8, *shape))
    mie_phase = mie_phase + 0.1 * _evaluate_phase(sun_cosine, 0.95)
    scattering = (rayleigh * 0.06 * (1 + sun_cosine**2) + 0.9 * mie * mie_phase) / optical_depth
    single = scattering * opacity * (-slant_depth * (0.3 + 0.25 * opacity)).exp()
    multiple = opacity * (1 - 0.6 * sunlight) * (elevation.sin() + 0.05) * sample_uniform(0.05, 0.11, *shape)
    return single + multiple, sunlight


def _sample_cloud_fields(count: int) -> Tensor:
    """Return (count, 1, size, size) fractal noise of unit variance."""
    size = _CLOUD_FIELD_SIZE
    row_frequency = torch.fft.fftfreq(size, device=DEVICE)[:, None]
    frequency = torch.hypot(row_frequency, torch.fft.rfftfreq(size, device=DEVICE)) * size
    amplitude = (frequency + 4) ** -sample_uniform(1.7, 2.3, count, 1, 1, 1)
    field = torch.fft.irfft2(torch.fft.rfft2(sample_normal(1, count, 1, size, size)) * amplitude)
    return (field - field.mean((2, 3), True)) / field.std((2, 3), keepdim=True)


def _shade_overcast(irradiance: Tensor, thickness: Tensor, zenith_cosine: Tensor, sun_cosine: Tensor) -> Tensor:
    shape = (len(irradiance), 1, 1, 1)
    tint = 1 + sample_uniform(0, 0.12, *shape) * get_constant(-1, 0, 1.3)
    grey = compute_luminance(irradiance) * sample_uniform(0.06, 0.2, *shape) * tint
    gradient = (1 + sample_uniform(0, 2, *shape) * zenith_cosine) / 2
    glow = 1 + 9 * sample_uniform(0, 1, *shape) ** 2 * _evaluate_phase(sun_cosine, 0.55)
    return grey * gradient * glow * (-sample_uniform(0.05, 0.45, *shape) * thickness).exp()


def create_procedural_skies(count: int) -> Skies:
    """Return clear, partly cloudy and overcast skies. Clouds are one self-shadowed fractal layer."""
    shape = (count, 1, 1, 1)
    directions = get_hemisphere_directions(*SKY_SIZE)
    height = directions[..., 2:]
    elevation = (2 + 84 * torch.minimum(sample_uniform(0, 1, *shape), sample_uniform(0.35, 1.3, *shape))).deg2rad()
    sun_cosine = directions[..., 1:2] * elevation.cos() + height * elevation.sin()
    clear, sunlight = _create_atmosphere(elevation, directions, sun_cosine)

    weather = sample_uniform(0, 1, *shape)
    is_overcast = weather > 1 - _OVERCAST_PROBABILITY
    threshold = torch.where(is_overcast, sample_uniform(-4, -1.2, *shape), sample_uniform(-0.4, 1.5, *shape))
    threshold = torch.where(weather < _CLEAR_PROBABILITY, 9, threshold)
    field = _sample_cloud_fields(count)
    layer_scale = sample_uniform(0.08, 0.25, *shape) * sample_uniform(0.6, 1.4, count, 1, 1, 2)
    points = directions[..., :2] / (height + _CLOUD_CURVATURE) * layer_scale

    def sample_density(layer_points: Tensor) -> Tensor:
        noise = F.grid_sample(field, layer_points, padding_mode="reflection", align_corners=False)
        return (noise.permute(0, 2, 3, 1) - threshold).clamp(min=0)

    density = sample_density(points)
    sun_point = get_constant(0, 1) * layer_scale * elevation.cos() / (elevation.sin() + _CLOUD_CURVATURE)
    toward_sun = F.normalize(sun_point - points, dim=-1)
    shadow = torch.stack([sample_density(points + toward_sun * step) for step in (0.004, 0.01, 0.02)]).mean(0)
    sky_irradiance = compute_irradiance(clear)[:, None, None]
    lit_side = 0.05 + 0.2 * (-2.2 * shadow).exp() * (1 - 0.4 * sun_cosine)
    dark_base = 0.45 + 0.55 * (-1.5 * sample_density(points * 0.975)).exp()
    bright_rim = 0.5 * _evaluate_phase(sun_cosine, 0.7) * (-2.5 * density).exp()
    cumulus = 0.8 * sky_irradiance / math.pi + sunlight * (lit_side * dark_base + bright_rim)
    overcast = _shade_overcast(sunlight * elevation.sin() + sky_irradiance, density + threshold, height, sun_cosine)

    extinction = sample_log_uniform(0.6, 10, *shape) + torch.where(is_overcast, 2, 0)
    coverage = (1 - (-density * extinction).exp()) * torch.where(is_overcast, 1, 1 - (-14 * height).exp())
    radiance = torch.lerp(clear, torch.where(is_overcast, overcast, cumulus), coverage)
    is_veiled = sample_mask(0.25, *shape) & (threshold < 1)
    transmission = torch.where(is_veiled, (-sample_uniform(0, 4, *shape)).exp(), 1)
    transmission = torch.where(is_overcast, 0.01 * sample_uniform(0, 1, *shape) ** 4, transmission)
    radius = CLEAR_SUN_RADIUS + torch.where(is_veiled | is_overcast, sample_uniform(0, 0.09, *shape), 0)
    return Skies(radiance, elevation.flatten(), (sunlight * transmission)[:, 0, 0], radius.flatten())


def create_real_sky(source: Source) -> Skies:
    """Return the open part of a real sky, warped so that its skyline is the horizon and its sun moves at random."""
    labels = source.labels
    assert labels.sun_elevation is not None and labels.sun_azimuth is not None
    skyline = labels.min_elevation
    source_elevation = max(labels.sun_elevation, skyline + 0.02)
    # Real panoramas have few high suns, so the sun moves up more often than down.
    change = float(torch.randn(())) * 0.25 + 0.12
    elevation = min(max(source_elevation * (1 + change) - 0.7 * skyline, 0.03), 1.42)
    directions = get_hemisphere_directions(*SKY_SIZE)
    pixel_elevation = directions[..., 2].asin()
    below = skyline + pixel_elevation / elevation * (source_elevation - skyline)
    above = math.pi / 2 - (math.pi / 2 - pixel_elevation) * (math.pi / 2 - source_elevation) / (math.pi / 2 - elevation)
    handedness = 1 if torch.rand(()) < 0.5 else -1
    azimuth = handedness * torch.atan2(directions[..., 0], directions[..., 1]) + labels.sun_azimuth
    x = (azimuth / math.pi + 1) % 2 - 1
    y = 1 - 4 / math.pi * torch.where(pixel_elevation < elevation, below, above)
    image = source.decode_radiance()[None]
    radiance = F.grid_sample(image, torch.stack([x, y], -1)[None], padding_mode="border", align_corners=False)
    radius = CLEAR_SUN_RADIUS if labels.share > 0.2 else _VEILED_SUN_RADIUS
    sun = torch.tensor([[elevation, *(labels.sun_energy or ()), radius]], device=DEVICE)
    return Skies(radiance.permute(0, 2, 3, 1), sun[:, 0], sun[:, 1:4], sun[:, 4])
