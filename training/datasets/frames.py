"""A batch of training frames with their labels and the weight of each label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import cache
from typing import Self

import torch
from torch import Tensor

from ...model_runtime.inference.tensor_layout import DENSE_PIXELS_PER_PATCH, PATCH_SIZE
from ...model_runtime.lighting.distribution_bins import AZIMUTH_BINS, ELEVATION_BINS, SHARE_BINS, SHARE_LABEL_WIDTH
from ..core.device import DEVICE
from ..core.tensors import angles_to_direction, get_constant
from ..networks.skynet import LATENT_SIZE

LIGHT_PROBE_SIZE = (8, 32)
EXACT_SUN_WIDTH = 0.05
"""The standard deviation, in radians, of the label of an exactly known sun."""
_ELEVATION_WIDTH = 0.06
_CLOCK_ERROR_LIKELIHOOD = 0.01
_SURFACE_SCALES = (127.5, 127.5, 127.5, 255, 255, 255, 50)
_SURFACE_OFFSETS = (1, 1, 1, 0, 0, 0, 3)


class Label(IntEnum):
    """The columns of `Frames.weights`."""

    SUN = 0
    ELEVATION = 1
    SHARE = 2
    LIGHT = 3
    LATENT = 4
    CAMERA = 5
    EYE_HEIGHT = 6
    DENSE = 7
    DISPARITY = 8
    KIND = 9
    VIEW = 10
    """The view code of a frame whose tilt is unknown."""


@dataclass
class Frames:
    """N frames of one patch grid. A label whose weight is 0 holds no information.

    Attributes:
        radiance: (N, 3, H, W) float16 linear Rec.709.
        is_raw: (N,) 1 for unclipped radiance at any scale, 0 for an image that a camera has already processed.
        log_aspect: (N,) of the frame before it was stretched to the grid.
        camera: (N, 4) the log tangent of half the diagonal view, pitch, roll and the log relative eye height.
        sun: (N, elevations * azimuths) probabilities, with azimuth from the camera's heading.
        elevation_likelihood: (N, elevations) from a photo's time and position.
        share: (N, shares) probabilities.
        log_light: (N, 3) the irradiance of level ground, in the units of `radiance`.
        latents: (N, 2, LATENT_SIZE) SkyNet's z of the sky, and of its mirror image.
        light_probe: (N, 3, 8, 32) the sunless upper hemisphere at the camera, centred on the sun, at any scale.
        kind: (N,) the index of the `SceneKind`.
        log_depth: (N, 1, h, w) float16.
        surfaces: (N, 7, h, w) uint8 normal, sky, sunlit, ground and log albedo; see `encode_surfaces`.
        disparity: (N, 1, h / 2, w / 2) float16 inverse depth, up to a scale and a shift.
        source_index: (N,) the index of the photo or panorama in the archive.
        heading: (N,) radians to the right of that source's centre.
        weights: (N, len(Label)).
        features: (N, tokens, width) the float8 bytes of a frozen backbone's output, or (N, 0) if it is not cached.
    """

    radiance: Tensor
    is_raw: Tensor
    log_aspect: Tensor
    camera: Tensor
    sun: Tensor
    elevation_likelihood: Tensor
    share: Tensor
    log_light: Tensor
    latents: Tensor
    light_probe: Tensor
    kind: Tensor
    log_depth: Tensor
    surfaces: Tensor
    disparity: Tensor
    source_index: Tensor
    heading: Tensor
    weights: Tensor
    features: Tensor

    @classmethod
    def create_unlabelled(cls, radiance: Tensor, log_aspect: Tensor) -> Self:
        count = len(radiance)
        height, width = (size // PATCH_SIZE * DENSE_PIXELS_PER_PATCH for size in radiance.shape[2:])

        def create_zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros((count, *shape), dtype=dtype, device=DEVICE)

        return cls(
            radiance=radiance.clamp(0, 1e4).half().contiguous(),
            is_raw=create_zeros(),
            log_aspect=log_aspect,
            camera=create_zeros(4),
            sun=create_zeros(len(ELEVATION_BINS) * len(AZIMUTH_BINS)),
            elevation_likelihood=create_zeros(len(ELEVATION_BINS)) + 1,
            share=create_zeros(len(SHARE_BINS)),
            log_light=create_zeros(3),
            latents=create_zeros(2, LATENT_SIZE),
            light_probe=create_zeros(3, *LIGHT_PROBE_SIZE) + 1,
            kind=create_zeros(dtype=torch.int64),
            log_depth=create_zeros(1, height, width, dtype=torch.float16),
            surfaces=create_zeros(len(_SURFACE_SCALES), height, width, dtype=torch.uint8),
            disparity=create_zeros(1, height // 2, width // 2, dtype=torch.float16),
            source_index=create_zeros(dtype=torch.int64),
            heading=create_zeros(),
            weights=create_zeros(len(Label)),
            features=create_zeros(0, dtype=torch.uint8),
        )

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        return cls(*(torch.cat([getattr(batch, field.name) for batch in batches]) for field in fields(cls)))

    def map_tensors(self, function: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(*(function(getattr(self, field.name)) for field in fields(self)))

    def __len__(self) -> int:
        return len(self.radiance)

    def __getitem__(self, index: Tensor | slice) -> Self:
        return self.map_tensors(lambda tensor: tensor[index])

    def __setitem__(self, index: Tensor | slice, frames: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[index] = getattr(frames, field.name)

    @property
    def has_features(self) -> bool:
        return self.features.ndim > 2

    @property
    def has_measured_light(self) -> Tensor:
        """(N,) booleans: whether the frame is a render or from an HDR panorama. Pseudo-labels invalidate this."""
        return self.weights[:, Label.LIGHT] > 0

    def mirror(self) -> Self:
        """Return the frames and labels of the scenes' left-right mirror images."""
        assert not self.has_features
        surfaces = self.surfaces.flip(3)
        surfaces[:, 0] = 255 - surfaces[:, 0]
        return replace(
            self,
            radiance=self.radiance.flip(3),
            camera=self.camera * get_constant(1, 1, -1, 1),
            sun=self.sun.unflatten(1, (len(ELEVATION_BINS), -1)).flip(2).flatten(1),
            latents=self.latents.flip(1),
            light_probe=self.light_probe.flip(3),
            log_depth=self.log_depth.flip(3),
            surfaces=surfaces,
            disparity=self.disparity.flip(3),
            heading=-self.heading,
        )


def encode_features(features: Tensor) -> Tensor:
    return features.to(torch.float8_e4m3fn).view(torch.uint8)


def decode_features(codes: Tensor) -> Tensor:
    # On a CPU, a table lookup is several times faster than torch's conversion.
    values = torch.arange(256, dtype=torch.uint8, device=codes.device).view(torch.float8_e4m3fn).float()
    return values.index_select(0, codes.flatten().int()).view(codes.shape)


def encode_surfaces(surfaces: Tensor) -> Tensor:
    """Quantize (N, 7, h, w) normals, mask probabilities and log albedo + 2."""
    codes = (surfaces + get_constant(*_SURFACE_OFFSETS)[:, None, None]) * get_constant(*_SURFACE_SCALES)[:, None, None]
    return codes.round().clamp(0, 255).byte()


def decode_surfaces(codes: Tensor) -> Tensor:
    return codes / get_constant(*_SURFACE_SCALES)[:, None, None] - get_constant(*_SURFACE_OFFSETS)[:, None, None]


@cache
def get_sun_directions() -> Tensor:
    """Return the (elevations * azimuths, 3) directions of the sun's bins."""
    return angles_to_direction(get_constant(*AZIMUTH_BINS)[None], get_constant(*ELEVATION_BINS)[:, None]).flatten(0, 1)


def create_sun_label(azimuth: Tensor, elevation: Tensor, width: float = EXACT_SUN_WIDTH) -> Tensor:
    """Return the probability of each bin under a von Mises-Fisher distribution `width` radians wide."""
    directions = get_sun_directions()
    cosines = (angles_to_direction(azimuth, elevation)[:, None] * directions).sum(2)
    return ((cosines - 1) / width**2 + 0.5 * (1 - directions[:, 2] ** 2).log()).softmax(1)


def create_share_label(share: Tensor, width: float = SHARE_LABEL_WIDTH) -> Tensor:
    return (-0.5 * ((get_constant(*SHARE_BINS) - share[:, None]) / width) ** 2).softmax(1)


def create_elevation_likelihood(elevation: Tensor) -> Tensor:
    residuals = (get_constant(*ELEVATION_BINS) - elevation[:, None]) / _ELEVATION_WIDTH
    return (-0.5 * residuals**2).exp() + _CLOCK_ERROR_LIKELIHOOD
