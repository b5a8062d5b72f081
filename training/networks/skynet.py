"""SkyNet: an autoencoder between a sunless 32×128 hemisphere with its sun and a 64-dimensional latent `z`.

The first five components of `z` encode the sun: elevation, log luminance, two log colour ratios and log width. The
sun is therefore never blurred or duplicated, and the decoder is conditioned on it. Decoded skies have mean luminance 1.

A `sun` tensor is (N, 5): elevation in radians, RGB energy and width in radians. A `sky` tensor is (N, 3, 32, 128)
linear radiance, with the sun's azimuth at the centre column. Submodule names are the ONNX files' initializer names.
"""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from ...model_runtime.geometry import equirectangular
from ..core.onnx_weights import load_onnx_weights
from ..core.tensors import compute_luminance

ROW_COUNT = 32
COLUMN_COUNT = 4 * ROW_COUNT
LATENT_SIZE = 64
SUN_CODE_SIZE = 5
SUN_ENERGY_OFFSET = 0.02
"""Added to the sun's energy, so that its logarithm is finite for a sunless sky."""

_HIDDEN_SIZE = 256
_GRID_SHAPE = (16, 32)
_GLOW_WIDTHS_DEG = (2.5, 5, 9, 16, 30, 60)
_SUN_CODE_MEAN = (0.7, 1.5, 0.15, -0.2, -3.8)
_SUN_CODE_STANDARD_DEVIATION = (0.45, 2.5, 0.3, 0.4, 1.0)
_SUN_CODE_LIMIT = 2.5
_SUN_CORRECTION_SCALE = (0, 0.2, 0.2, 0.2, 0)
"""The encoder may correct the sun's energy, which depends on the level of the masked sky, but not its geometry."""
_PIXEL_WEIGHTS = equirectangular.get_solid_angles(ROW_COUNT, COLUMN_COUNT) / (2 * np.pi)
"""The solid angle of one pixel in each row, (32, 1), scaled so that the hemisphere sums to 1."""


def scale_sun_energy(sun: Tensor, gain: Tensor) -> Tensor:
    """Return the (N, 5) suns with their energy multiplied by an (N, 1) or (N, 3) `gain`."""
    elevation, energy, width = sun.split([1, 3, 1], 1)
    return torch.cat([elevation, energy * gain, width], 1)


def _create_constant(values: ArrayLike) -> Tensor:
    """Return a float32 buffer. Unlike a tensor created in `forward`, it needs no host-to-device copy in each step."""
    return nn.Buffer(torch.tensor(np.array(values, np.float32)), persistent=False)


class SunCodec(nn.Module):
    """The fixed mapping between a sun and the first five components of `z`, for a sky of mean luminance 1."""

    def __init__(self) -> None:
        super().__init__()
        self.mean = _create_constant(_SUN_CODE_MEAN)
        self.standard_deviation = _create_constant(_SUN_CODE_STANDARD_DEVIATION)

    def encode(self, sun: Tensor) -> Tensor:
        """Return the (N, 5) code of (N, 5) suns."""
        elevation, energy, width = sun.split([1, 3, 1], 1)
        energy = energy + SUN_ENERGY_OFFSET
        red, green, blue = energy.split(1, 1)
        logarithms = torch.cat([compute_luminance(energy, 1), red / green, blue / green, width], 1).log()
        return (torch.cat([elevation, logarithms], 1) - self.mean) / self.standard_deviation

    def decode(self, z: Tensor) -> Tensor:
        """Return the (N, 5) suns of (N, 64) latents. The energy includes `SUN_ENERGY_OFFSET`."""
        code = z[:, :SUN_CODE_SIZE] * self.standard_deviation + self.mean
        elevation, log_luminance, log_red, log_blue, log_width = code.split(1, 1)
        colour = torch.cat([log_red, torch.zeros_like(log_red), log_blue], 1).exp()
        return torch.cat([elevation, colour * log_luminance.exp() / compute_luminance(colour, 1), log_width.exp()], 1)


def _create_perceptron() -> nn.Sequential:
    return nn.Sequential(
        nn.ELU(), nn.Linear(_HIDDEN_SIZE, _HIDDEN_SIZE), nn.ELU(), nn.Linear(_HIDDEN_SIZE, _HIDDEN_SIZE)
    )


class ResidualBlock(nn.Module):
    def __init__(self, channel_count: int) -> None:
        super().__init__()
        self.inner = nn.Sequential(
            nn.Conv2d(channel_count, channel_count, 3, padding=1), nn.ReLU(), nn.Conv2d(channel_count, channel_count, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + self.inner(features)


class SkyEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.picture = nn.Sequential(
            *(nn.Conv2d(4, 32, 4, 4), nn.ELU(), ResidualBlock(32)),
            *(nn.Conv2d(32, 64, 2, 2), nn.ELU(), ResidualBlock(64)),
            *(nn.Conv2d(64, 24, 1), nn.Flatten(), nn.Linear(24 * 4 * 16, _HIDDEN_SIZE)),
        )
        self.sun = nn.Linear(SUN_CODE_SIZE, _HIDDEN_SIZE)
        self.out = nn.Linear(_HIDDEN_SIZE, LATENT_SIZE)
        self.mix = _create_perceptron()
        self.sun_codec = SunCodec()
        self.pixel_weights = _create_constant(_PIXEL_WEIGHTS)
        self.sun_correction_scale = _create_constant(_SUN_CORRECTION_SCALE)

    def forward(self, sky: Tensor, mask: Tensor, sun: Tensor) -> dict[str, Tensor]:
        """Return `z`, (N, 64). `sky` and `sun` share any exposure; `mask`, (N, 1, 32, 128), is 1 on valid pixels."""
        weights = mask * self.pixel_weights
        visible_weight = weights.sum((1, 2, 3)).clamp(min=1e-6)
        mean_luminance = (compute_luminance(sky, 1) * weights).sum((1, 2, 3)) / visible_weight + 1e-12
        log_sky = (sky / mean_luminance[:, None, None, None] + 0.01).log()
        sun_code = self.sun_codec.encode(scale_sun_energy(sun, 1 / mean_luminance[:, None]))
        features = self.picture(torch.cat([log_sky * mask, 1 - mask], 1)) + self.sun(sun_code)
        z = self.out(features + self.mix(features)).float()
        sun_code = sun_code + z[:, :SUN_CODE_SIZE] * self.sun_correction_scale
        return {"z": torch.cat([sun_code, z[:, SUN_CODE_SIZE:]], 1)}


class SkyDecoder(nn.Module):
    """Log radiance is the sum of a coarse grid, a profile over elevation, and exponential glows around the sun."""

    def __init__(self) -> None:
        super().__init__()
        self.term_sizes = [_GRID_SHAPE[0] * _GRID_SHAPE[1], ROW_COUNT, len(_GLOW_WIDTHS_DEG)]
        self.first = nn.Linear(LATENT_SIZE, _HIDDEN_SIZE)
        self.out = nn.Linear(_HIDDEN_SIZE, 3 * sum(self.term_sizes))
        self.out.weight.data *= 0.1
        self.mix = _create_perceptron()
        # The sun lies in the YZ plane, so the X component of the pixel directions is not needed.
        rays = equirectangular.get_pixel_directions(ROW_COUNT, COLUMN_COUNT).reshape(-1, 3)[:, 1:]
        row_interpolation = equirectangular.build_interpolation_matrix(_GRID_SHAPE[0], ROW_COUNT, False)
        column_interpolation = equirectangular.build_interpolation_matrix(_GRID_SHAPE[1], COLUMN_COUNT, True)
        self.rays = _create_constant(rays.T.copy())
        self.row_interpolation = _create_constant(row_interpolation)
        self.column_interpolation = _create_constant(column_interpolation.T.copy())
        self.glow_decay_rates = _create_constant(1 / np.radians(_GLOW_WIDTHS_DEG))
        self.pixel_weights = _create_constant(_PIXEL_WEIGHTS)
        self.sun_codec = SunCodec()

    def forward(self, z: Tensor) -> dict[str, Tensor]:
        """Return the `sky` and `sun` of (N, 64) latents."""
        sun = self.sun_codec.decode(z)
        # An edit can move the sun code outside the training distribution, where the sky must saturate, not diverge.
        bounded_sun_code = _SUN_CODE_LIMIT * torch.tanh(z[:, :SUN_CODE_SIZE] / _SUN_CODE_LIMIT)
        features = self.first(torch.cat([bounded_sun_code, z[:, SUN_CODE_SIZE:]], 1))
        terms = self.out(features + self.mix(features)).unflatten(1, (3, -1))
        grid, profile, glow_amplitudes = terms.split(self.term_sizes, 2)
        log_rows = self.row_interpolation @ grid.unflatten(2, _GRID_SHAPE) + profile[..., None]
        log_glow = 3 * glow_amplitudes @ self._compute_glow_basis(sun[:, :1].detach())
        sky = (log_rows @ self.column_interpolation + log_glow.unflatten(2, (ROW_COUNT, COLUMN_COUNT))).exp()
        row_luminance = compute_luminance(sky.sum(3, keepdim=True), 1)
        mean_luminance = (row_luminance * self.pixel_weights).sum(2, keepdim=True)
        return {"sky": sky / mean_luminance, "sun": sun}

    def _compute_glow_basis(self, elevation: Tensor) -> Tensor:
        """Return (N, glow count, pixel count) falloffs around suns at (N, 1) elevations."""
        chord_length = (2.0005 - 2 * torch.cat([elevation.cos(), elevation.sin()], 1) @ self.rays).sqrt()
        return (chord_length[:, None] * -self.glow_decay_rates[:, None]).exp()


class SkyNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = SkyEncoder()
        self.decoder = SkyDecoder()


def load_skynet(model_directory: Path) -> SkyNet:
    """Return a frozen SkyNet on the CPU, with the weights of `sky_encoder.onnx` and `sky_decoder.onnx`."""
    skynet = SkyNet().eval().requires_grad_(False)
    for module, filename in ((skynet.encoder, "sky_encoder.onnx"), (skynet.decoder, "sky_decoder.onnx")):
        load_onnx_weights(module, model_directory / filename)
    return skynet
