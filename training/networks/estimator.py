"""The estimator: a backbone, heads for the light and the camera, and a dense decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...model_runtime.inference.tensor_layout import PATCH_SIZE
from ...model_runtime.lighting.distribution_bins import AZIMUTH_BINS, ELEVATION_BINS, SHARE_BINS
from ..core.tensors import angles_to_direction
from .backbone import TAP_COUNT, Backbone, TransformerBlock
from .dense_decoder import DenseDecoder
from .skynet import LATENT_SIZE

PRIOR_SIZE = 6
_KIND_COUNT = 3
_AZIMUTH_ORDER = 9
_ELEVATION_ORDER = 8
_SUN_COEFFICIENT_COUNT = (2 * _AZIMUTH_ORDER + 1) * _ELEVATION_ORDER
_STATISTIC_COUNT = 14
_POOL_COUNT = 4


def _create_sun_basis() -> Tensor:
    """Return (coefficients, bins) products of Fourier terms in azimuth and cosine terms in elevation."""
    azimuths = torch.tensor(AZIMUTH_BINS, dtype=torch.float32)
    elevations = torch.tensor(ELEVATION_BINS, dtype=torch.float32)
    orders = torch.arange(1.0, _AZIMUTH_ORDER + 1)[:, None]
    phases = orders * azimuths
    azimuth_terms = torch.cat([torch.ones_like(phases[:1]), phases.cos() / orders, phases.sin() / orders])
    orders = torch.arange(float(_ELEVATION_ORDER))[:, None]
    elevation_terms = (2 * orders * elevations).cos() / (1 + orders / 2)
    return 2 * torch.einsum("ie,ja->ijea", elevation_terms, azimuth_terms).reshape(_SUN_COEFFICIENT_COUNT, -1)


def _create_head(token_width: int, output_size: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(2 * token_width, 512), nn.GELU(), nn.Linear(512, output_size))


def _flatten_patches(maps: Tensor) -> Tensor:
    return maps.flatten(2).transpose(1, 2)


def measure_patches(image: Tensor) -> tuple[Tensor, Tensor]:
    """Return each patch's log linear colour, and its statistics: the exposure and contrast that DINOv2 discards."""
    # The cubic approximates the sRGB curve at a fraction of a power's cost.
    mean_colour = F.avg_pool2d(image * image * (0.7 + 0.3 * image), PATCH_SIZE)
    log_colour = _flatten_patches(mean_colour + 0.004).log()
    green = image[:, 1:2]
    extremes = _flatten_patches(torch.cat([F.max_pool2d(green, PATCH_SIZE), -F.max_pool2d(-green, PATCH_SIZE)], 1))
    ones = torch.ones_like(mean_colour[:, :1])
    coordinates = [(ones.cumsum(axis) - 0.5) / ones.sum(axis, True) * 2 - 1 for axis in (2, 3)]
    position = _flatten_patches(torch.cat(coordinates, 1))
    chroma = log_colour - log_colour.mean(-1, True)
    columns = [
        log_colour + 1.8,
        4 * chroma,
        3 * extremes - 1.5,
        2 * position,
        (5 * position).sin(),
        (5 * position).cos(),
    ]
    return log_colour, torch.cat(columns, -1)


class GlobalHeads(nn.Module):
    """Two transformer blocks that mix the features with the patch statistics and the prior, then pooled heads."""

    feature_mean: Tensor
    feature_scale: Tensor
    sun_basis: Tensor
    sun_directions: Tensor
    camera_scales: Tensor

    def __init__(self, backbone_width: int, token_width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(TAP_COUNT * backbone_width, token_width)
        self.statistics = nn.Sequential(
            nn.Linear(_STATISTIC_COUNT + PRIOR_SIZE, token_width), nn.GELU(), nn.Linear(token_width, token_width)
        )
        self.blocks = nn.Sequential(TransformerBlock(token_width), TransformerBlock(token_width))
        self.norm = nn.LayerNorm(token_width)
        self.per_patch = nn.Linear(token_width, _POOL_COUNT + 3 + 3 + 1)
        self.sun = _create_head(token_width, _SUN_COEFFICIENT_COUNT + 5)
        self.weather = _create_head(token_width, 3 + len(SHARE_BINS) + _KIND_COUNT)
        self.camera = _create_head(token_width, 5)
        self.sky = _create_head(token_width, LATENT_SIZE + 4)
        azimuths = torch.tensor(AZIMUTH_BINS, dtype=torch.float32)
        elevations = torch.tensor(ELEVATION_BINS, dtype=torch.float32)
        directions = angles_to_direction(azimuths[None], elevations[:, None]).flatten(0, 1)
        self.register_buffer("feature_mean", torch.zeros(TAP_COUNT * backbone_width))
        self.register_buffer("feature_scale", torch.ones(TAP_COUNT * backbone_width))
        self.register_buffer("sun_basis", _create_sun_basis(), False)
        self.register_buffer("sun_directions", directions.T.contiguous(), False)
        self.register_buffer("camera_scales", torch.tensor([0.5, 0.3, 0.1, 1]), False)

    def standardize_features(self, features: Tensor) -> None:
        """Take each channel's mean and scale from a sample of a frozen backbone's (N, tokens, width) features."""
        self.feature_mean.copy_(features.mean((0, 1)))
        self.feature_scale.copy_(1 / (features.std((0, 1)) + 0.1))

    def _project(self, features: Tensor) -> Tensor:
        weight = self.projection.weight * self.feature_scale
        return F.linear(features, weight, self.projection.bias - weight @ self.feature_mean)

    def _compute_sun_logits(self, pooled: Tensor, mean_vote: Tensor) -> Tensor:
        """A smooth series can have several modes; a lobe around the patches' vote makes one of them sharp."""
        coefficients, correction, log_concentrations = self.sun(pooled).split([_SUN_COEFFICIENT_COUNT, 3, 2], 1)
        direction = F.normalize(mean_vote + 0.3 * correction, dim=1, eps=0.05)
        lobe_concentration, elevation_concentration = (6 * torch.tanh(log_concentrations / 2)).exp().split(1, 1)
        lobe = lobe_concentration * (direction @ self.sun_directions - 1)
        band = -elevation_concentration * (direction[:, 2:] - self.sun_directions[2]) ** 2
        return coefficients @ self.sun_basis + lobe + band

    def forward(
        self, features: Tensor, image: Tensor, prior: Tensor, patch_indices: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Return the outputs for N frames. `Frames` describes those that have a label of the same meaning.

        Args:
            features: The backbone's output for `image`.
            image: (N, 3, H, W) sRGB in [0, 1].
            prior: (N, 6) twice the log aspect; whether the lens and the tilt are known; and the view code times 2,
                pitch times 4 and roll times 4, each 0 if unknown.
            patch_indices: The patches that `features` holds after its class token, if not all of them.

        Returns:
            Logits `sun`, `share` and `kind`; `light`, `camera` and `z`; `view_error`, the expected absolute error of
            the view code; `skyline`, its height in radians and its RGB radiance over the sky's mean; each patch's
            `patch_sun` and `patch_elevation`, which are auxiliary tasks; and `tokens` for the dense decoder.
        """
        log_colour, statistics = measure_patches(image)
        if patch_indices is not None:
            log_colour = log_colour[:, patch_indices]
            statistics = statistics[:, patch_indices]
        statistics = torch.cat([statistics, prior[:, None].expand(-1, statistics.shape[1], -1)], -1)
        mixed = self._project(features) + F.pad(self.statistics(statistics), (0, 0, 1, 0))
        tokens = self.norm(self.blocks(mixed.float()))
        with torch.autocast(image.device.type, enabled=False):
            patches = tokens[:, 1:]
            scores, offsets, patch_sun, patch_elevation = self.per_patch(patches).split([_POOL_COUNT, 3, 3, 1], -1)
            attention = scores.softmax(1).transpose(1, 2)
            pooled = torch.cat([attention @ patches, tokens[:, :1].expand(-1, _POOL_COUNT, -1)], -1)
            light_offset, share, kind = self.weather(pooled[:, 1]).split([3, len(SHARE_BINS), _KIND_COUNT], 1)
            # Each patch votes for the irradiance as its colour over its predicted reflectance.
            light_votes = log_colour + 0.3 * offsets + offsets.mean(-1, True) + 3
            camera, log_view_error = self.camera(pooled[:, 2]).split([4, 1], 1)
            z, skyline_height, skyline_colour = self.sky(pooled[:, 3]).split([LATENT_SIZE, 1, 3], 1)
            skyline_radiance = (0.3 * skyline_colour + skyline_colour.mean(1, True) - 0.7).exp()
            return {
                "sun": self._compute_sun_logits(pooled[:, 0], (attention[:, :1] @ patch_sun)[:, 0]),
                "share": share,
                "kind": kind,
                "light": (attention[:, 1:2] @ light_votes)[:, 0] + 0.3 * light_offset,
                "camera": camera * self.camera_scales,
                "view_error": 0.15 * log_view_error.exp(),
                "z": z,
                "skyline": torch.cat([0.03 + skyline_height.sigmoid(), skyline_radiance], 1),
                "patch_sun": patch_sun,
                "patch_elevation": 0.5 * patch_elevation,
                "tokens": patches,
            }


class Estimator(nn.Module):
    def __init__(self, backbone: Backbone, token_width: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.heads = GlobalHeads(backbone.width, token_width)
        self.dense_decoder = DenseDecoder(token_width)

    def forward(self, image: Tensor, prior: Tensor, features: Tensor | None = None) -> dict[str, Tensor]:
        """Return the outputs of the heads and of the dense decoder. Cached `features` replace the backbone's."""
        outputs = self.heads(self.backbone(image)["features"] if features is None else features, image, prior)
        return outputs | self.dense_decoder(outputs["tokens"], image)


def create_prior(log_aspect: Tensor, camera: Tensor, has_lens: Tensor, has_tilt: Tensor) -> Tensor:
    """Return the heads' `prior` from (N,) log aspects, (N, 4) camera codes and (N,) boolean masks."""
    known = [2 * camera[:, 0] * has_lens, 4 * camera[:, 1] * has_tilt, 4 * camera[:, 2] * has_tilt]
    return torch.stack([2 * log_aspect, has_lens.float(), has_tilt.float(), *known], 1)
