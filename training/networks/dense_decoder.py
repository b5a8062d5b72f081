"""The decoder from the estimator's tokens to depth, normals and masks."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...model_runtime.inference.tensor_layout import DENSE_PIXELS_PER_PATCH, PATCH_SIZE, DenseChannel

_OUTPUT_SCALES = (4.0, 1, 1, 1, 6, 6, 6, 2, 3)
_COARSE_WIDTH = 96
_GUIDE_WIDTH = 16


def _create_convolutions(input_width: int, width: int) -> nn.Sequential:
    first = nn.Conv2d(input_width, width, 3, padding=1)
    return nn.Sequential(first, nn.ReLU(True), nn.Conv2d(width, width, 3, padding=1), nn.ReLU(True))


class DenseDecoder(nn.Module):
    """A coarse prediction at 2 pixels for each patch, plus a residual at 8 that the image's own edges guide."""

    output_scales: Tensor

    def __init__(self, token_width: int) -> None:
        super().__init__()
        self.expand = nn.Linear(token_width, 4 * _COARSE_WIDTH)
        self.coarse = _create_convolutions(_COARSE_WIDTH, _COARSE_WIDTH)
        self.coarse_output = nn.Conv2d(_COARSE_WIDTH, len(DenseChannel), 1)
        self.guide = _create_convolutions(3, _GUIDE_WIDTH)
        self.medium_upsampling = nn.ConvTranspose2d(_COARSE_WIDTH, 48, 2, 2)
        self.medium = _create_convolutions(48 + _GUIDE_WIDTH, 48)
        self.fine_upsampling = nn.ConvTranspose2d(48, 16, 2, 2)
        self.fine = _create_convolutions(16 + _GUIDE_WIDTH, 24)
        self.fine_output = nn.Conv2d(24, len(DenseChannel), 1)
        self.register_buffer("output_scales", torch.tensor(_OUTPUT_SCALES)[:, None, None], False)
        self.tie_subpixel_weights()

    @torch.no_grad()
    def tie_subpixel_weights(self) -> None:
        """Make each upsampling layer a nearest-neighbour one, which avoids checkerboard artifacts."""
        for layer in (self.medium_upsampling, self.fine_upsampling):
            layer.weight.copy_(layer.weight.mean((2, 3), True).expand_as(layer.weight))
        for parameter in (self.expand.weight, self.expand.bias):
            grouped = parameter.view(_COARSE_WIDTH, 4, -1)
            grouped.copy_(grouped.mean(1, True).expand_as(grouped))

    def forward(self, tokens: Tensor, image: Tensor) -> dict[str, Tensor]:
        """Return (N, len(DenseChannel), h, w) `dense` maps from (N, patches, width) tokens and their sRGB image."""
        grid = (image.shape[2] // PATCH_SIZE, image.shape[3] // PATCH_SIZE)
        size = (grid[0] * DENSE_PIXELS_PER_PATCH, grid[1] * DENSE_PIXELS_PER_PATCH)
        expanded = F.pixel_shuffle(self.expand(tokens).transpose(1, 2).reshape(image.shape[0], -1, *grid), 2)
        coarse = self.coarse(expanded.contiguous(memory_format=torch.channels_last))
        reduced_image = F.interpolate(image, size, mode="bilinear") * 4 - 2
        guide = self.guide(reduced_image.contiguous(memory_format=torch.channels_last))
        medium = self.medium(torch.cat([self.medium_upsampling(coarse), F.avg_pool2d(guide, 2)], 1))
        residual = self.fine_output(self.fine(torch.cat([self.fine_upsampling(medium), guide], 1)))
        # bfloat16 would quantize log depth to steps of several percent.
        with torch.autocast(image.device.type, enabled=False):
            base = F.interpolate(self.coarse_output(coarse.float()).contiguous(), size, mode="bilinear")
            return {"dense": (base + residual.float()) * self.output_scales}
