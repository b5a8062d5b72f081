"""Random tensors, constants, colour and direction conversions on the training device."""

import math
from functools import cache

import torch
from torch import Tensor

from ...model_runtime.imaging.colour import LUMA
from .device import DEVICE


@cache
def get_constant(*values: float) -> Tensor:
    """Return a shared float32 vector. Caching avoids a host-to-device copy in each step."""
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=torch.float32, device=DEVICE)


def sample_uniform(low: float, high: float, *shape: int) -> Tensor:
    return torch.empty(shape, device=DEVICE).uniform_(low, high)


def sample_log_uniform(low: float, high: float, *shape: int) -> Tensor:
    return sample_uniform(math.log(low), math.log(high), *shape).exp()


def sample_normal(standard_deviation: float, *shape: int) -> Tensor:
    return torch.empty(shape, device=DEVICE).normal_(0, standard_deviation)


def sample_mask(probability: float, *shape: int) -> Tensor:
    """Return booleans that are true with this probability."""
    return torch.rand(shape, device=DEVICE) < probability


def compute_luminance(rgb: Tensor, channel_axis: int = -1) -> Tensor:
    """Return Rec.709 luminance, keeping `channel_axis` with size 1."""
    red, green, blue = rgb.split(1, channel_axis)
    return float(LUMA[0]) * red + float(LUMA[1]) * green + float(LUMA[2]) * blue


def decode_srgb(encoded: Tensor) -> Tensor:
    return torch.where(encoded < 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def encode_srgb(linear: Tensor) -> Tensor:
    clipped = linear.clamp(0, 1)
    return torch.where(clipped < 0.0031308, 12.92 * clipped, 1.055 * ((clipped + 1e-9).log() / 2.4).exp() - 0.055)


def angles_to_direction(azimuth: Tensor, elevation: Tensor) -> Tensor:
    """Return (..., 3) unit vectors with x right, y forward and z up. Azimuth is in radians to the right of y."""
    azimuth, elevation = torch.broadcast_tensors(azimuth, elevation)
    return torch.stack([elevation.cos() * azimuth.sin(), elevation.cos() * azimuth.cos(), elevation.sin()], -1)
