"""The networks that edit a SkyNet latent `z`: its transport to another sun elevation, and the decoder's gradient."""

import torch
from torch import Tensor, nn
from torch._decomp import core_aten_decompositions
from torch.fx.experimental.proxy_tensor import make_fx

from .skynet import COLUMN_COUNT, LATENT_SIZE, ROW_COUNT, SUN_CODE_SIZE, SkyDecoder, SunCodec

_HIDDEN_SIZE = 160
_ELEVATION_FEATURE_COUNT = 3
_INPUT_LIMIT = 3.0
_ELEVATION_INDEX = 0
_WIDTH_INDEX = 4


def _encode_elevation(elevation: Tensor) -> Tensor:
    """Return (N, 3) features of (N, 1) radians. Two resolve the horizon, where the air mass changes fastest."""
    height = elevation.sin().clamp(min=0)
    return 2 * torch.cat([elevation - 0.6, (height + 0.1).log() + 0.7, 0.3 / (height + 0.1) - 0.8], 1)


class ElevationTransport(nn.Module):
    """Maps the latent of a sky to that of the same atmosphere under another sun elevation.

    The change is the difference of one function at two elevations, so it is exactly 0 when they are equal.
    """

    def __init__(self) -> None:
        super().__init__()
        self.sun_codec = SunCodec()
        self.layers = nn.Sequential(
            *(nn.Linear(LATENT_SIZE + 2 * _ELEVATION_FEATURE_COUNT, _HIDDEN_SIZE), nn.SiLU()),
            *(nn.Linear(_HIDDEN_SIZE, _HIDDEN_SIZE), nn.SiLU()),
            *(nn.Linear(_HIDDEN_SIZE, _HIDDEN_SIZE), nn.SiLU()),
            nn.Linear(_HIDDEN_SIZE, LATENT_SIZE + 3, bias=False),
        )
        components = torch.eye(LATENT_SIZE)
        elevation_step = components[_ELEVATION_INDEX] / self.sun_codec.standard_deviation[_ELEVATION_INDEX]
        self.elevation_step = nn.Buffer(elevation_step, persistent=False)
        self.is_learnt = nn.Buffer(1 - components[_ELEVATION_INDEX] - components[_WIDTH_INDEX], persistent=False)

    def forward(self, z: Tensor, elevation: Tensor) -> dict[str, Tensor]:
        """Return the (N, 64) `offset` of `z` and the (N, 3) RGB `log_gain` of its lighting, for (N, 1) radians."""
        source_elevation = self.sun_codec.decode(z)[:, :1]
        # A latent outside the training distribution must saturate, not diverge.
        source = torch.cat([_INPUT_LIMIT * torch.tanh(z / _INPUT_LIMIT), _encode_elevation(source_elevation)], 1)
        end, start = (
            self.layers(torch.cat([source, _encode_elevation(angle)], 1)) for angle in (elevation, source_elevation)
        )
        offset, log_gain = (end - start).split([LATENT_SIZE, 3], 1)
        offset = offset * self.is_learnt + (elevation - source_elevation) * self.elevation_step
        return {"offset": offset, "log_gain": log_gain}


def compute_log_residuals(decoder: SkyDecoder, z: Tensor, log_target: Tensor) -> Tensor:
    """Return the (1, 3, 32, 128) log error of the sky of a (1, 64) latent, after the best RGB gain."""
    residuals = decoder(z)["sky"].log() - log_target
    return residuals - residuals.mean((2, 3), keepdim=True)


class DecoderGradient(nn.Module):
    """Half the mean squared log error of a decoded sky, and its gradient, as a graph of forward operators."""

    def __init__(self, decoder: SkyDecoder) -> None:
        super().__init__()

        def compute_loss(sky_code: Tensor, sun_code: Tensor, log_target: Tensor) -> Tensor:
            return compute_log_residuals(decoder, torch.cat([sun_code, sky_code], 1), log_target).square().mean() / 2

        def differentiate(z: Tensor, log_target: Tensor) -> tuple[Tensor, Tensor]:
            return torch.func.grad_and_value(compute_loss)(z[:, SUN_CODE_SIZE:], z[:, :SUN_CODE_SIZE], log_target)

        self.traced = make_fx(differentiate, dict(core_aten_decompositions()))(*self.create_example_inputs().values())

    @staticmethod
    def create_example_inputs() -> dict[str, Tensor]:
        return {"z": torch.zeros(1, LATENT_SIZE), "log_target": torch.zeros(1, 3, ROW_COUNT, COLUMN_COUNT)}

    def forward(self, z: Tensor, log_target: Tensor) -> dict[str, Tensor]:
        """Return the scalar `loss`, and its (1, 59) `gradient` in the components of `z` after the sun code."""
        gradient, loss = self.traced(z, log_target)
        return {"loss": loss, "gradient": gradient}
