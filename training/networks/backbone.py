"""DINOv2, with the tokens of four of its blocks as output."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from ...model_runtime.inference.backbone_weights import rename_published_weights
from ...model_runtime.inference.tensor_layout import PATCH_SIZE

TAP_COUNT = 4
_HEAD_WIDTH = 64
_POSITION_GRID_SIZE = 37


class TransformerBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width, 1e-6)
        self.attention_input = nn.Linear(width, 3 * width)
        self.attention_output = nn.Linear(width, width)
        self.attention_scale = nn.Parameter(torch.ones(width))
        self.mlp_norm = nn.LayerNorm(width, 1e-6)
        self.mlp_input = nn.Linear(width, 4 * width)
        self.mlp_output = nn.Linear(4 * width, width)
        self.mlp_scale = nn.Parameter(torch.ones(width))

    def forward(self, tokens: Tensor) -> Tensor:
        projected = self.attention_input(self.attention_norm(tokens)).unflatten(-1, (3, -1, _HEAD_WIDTH))
        query, key, value = (part.transpose(1, 2) for part in projected.unbind(2))
        attended = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = tokens + self.attention_scale * self.attention_output(attended)
        return tokens + self.mlp_scale * self.mlp_output(F.gelu(self.mlp_input(self.mlp_norm(tokens))))


class Backbone(nn.Module):
    mean: Tensor
    standard_deviation: Tensor

    def __init__(self, width: int, block_count: int) -> None:
        super().__init__()
        self.width = width
        self.embedding = nn.Conv2d(3, width, PATCH_SIZE, PATCH_SIZE)
        self.positions = nn.Parameter(torch.zeros(1, width, _POSITION_GRID_SIZE, _POSITION_GRID_SIZE))
        self.class_token = nn.Parameter(torch.zeros(1, 1, width))
        self.blocks = nn.ModuleList(TransformerBlock(width) for _ in range(block_count))
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406])[:, None, None], False)
        self.register_buffer("standard_deviation", torch.tensor([0.229, 0.224, 0.225])[:, None, None], False)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        """Return (N, 1 + patches, 4 * width) `features` of (N, 3, H, W) sRGB in [0, 1], with the class token first."""
        patches = self.embedding((image - self.mean) / self.standard_deviation)
        patches = patches + F.interpolate(self.positions, patches.shape[2:], mode="bilinear")
        tokens = torch.cat([self.class_token.expand(image.shape[0], -1, -1), patches.flatten(2).transpose(1, 2)], 1)
        taps = []
        for index, block in enumerate(self.blocks):
            tokens = block(tokens)
            if (index + 1) % (len(self.blocks) // TAP_COUNT) == 0:
                taps.append(F.layer_norm(tokens, (self.width,)))
        return {"features": torch.cat(taps, -1)}


def load_backbone(model_name: str) -> Backbone:
    """Load DINOv2 from a Hugging Face repository, or from a directory that holds its `model.safetensors`."""
    path = Path(model_name) / "model.safetensors"
    weights = rename_published_weights(load_file(path if path.exists() else hf_hub_download(model_name, path.name)))
    backbone = Backbone(weights["class_token"].shape[-1], sum(name.endswith("mlp_scale") for name in weights))
    backbone.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return backbone
