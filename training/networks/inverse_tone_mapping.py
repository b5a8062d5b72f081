"""The inverse tone mapping network, which predicts the sun and the highlights of a clipped panorama."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

OUTPUT_ROW_COUNT = 16
_CLIPPING_THRESHOLD = 0.85


class PeriodicConvolution(nn.Conv2d):
    """A 3×3 convolution and ELU with circular padding in azimuth."""

    def __init__(self, input_channel_count: int, output_channel_count: int, stride: int = 1) -> None:
        super().__init__(input_channel_count, output_channel_count, 3, stride, (1, 0))

    def forward(self, input: Tensor) -> Tensor:
        return F.elu(super().forward(torch.cat([input[..., -1:], input, input[..., :1]], -1)))


class InverseToneMappingNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine_encoder = nn.Sequential(nn.Conv2d(5, 16, 2, 2), nn.ELU(), PeriodicConvolution(16, 16))
        self.coarse_encoder = nn.Sequential(
            *(PeriodicConvolution(16, 32, 2), PeriodicConvolution(32, 32)),
            *(PeriodicConvolution(32, 32, 2), PeriodicConvolution(32, 32)),
        )
        self.global_encoder = nn.Sequential(nn.Linear(8 * 32, 32), nn.ELU())
        self.map_head = nn.Sequential(PeriodicConvolution(16 + 32, 32), nn.Conv2d(32, 4, 1))
        self.energy_head = nn.Sequential(nn.Linear(16 + 32 + 32, 64), nn.ELU(), nn.Linear(64, 3))

    def forward(self, picture: Tensor) -> dict[str, Tensor]:
        """Predict from (N, 3, 64, 128) sRGB panoramas in [0, 1]. The argument and keys are ONNX tensor names.

        Returns:
            `where`, (N, 16, 64): logits of the sun's position over the upper hemisphere.
            `boost`, (N, 3, 16, 64): log gain of the highlights.
            `energy`, (N, 3): log RGB energy of the sun, in the panorama's exposure.
        """
        height = torch.linspace(1, -1, picture.shape[2], device=picture.device)[:, None].expand_as(picture[:, :1])
        clipping = ((picture.amin(1, keepdim=True) - _CLIPPING_THRESHOLD) * 7).clamp(min=0)
        fine_features = self.fine_encoder(torch.cat([3 * picture - 1.5, clipping, height], 1))
        coarse_features = self.coarse_encoder(fine_features)
        global_features = self.global_encoder(coarse_features.mean(3).flatten(1))
        context = F.interpolate(coarse_features + global_features[..., None, None], scale_factor=4)
        sky_features = torch.cat([fine_features, context], 1)[:, :, :OUTPUT_ROW_COUNT]
        maps = self.map_head(sky_features).float()
        sun_features = (sky_features.flatten(2) * maps[:, :1].flatten(2).softmax(2)).sum(2)
        energy = self.energy_head(torch.cat([sun_features, global_features], 1)).float()
        return {"where": maps[:, 0], "boost": maps[:, 1:], "energy": 2 * energy[:, 1:2] + energy * 0.3}
