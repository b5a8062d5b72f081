"""Export of the estimator as three ONNX files, so that the runtime can cache the backbone and skip the decoder."""

import copy
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from ...model_runtime.atomic_write import write_atomically
from ...model_runtime.inference.backbone_weights import BACKBONE_FILENAME, quantize_matrix
from ...model_runtime.inference.tensor_layout import PATCH_COUNT_KEY, PATCH_SIZE, select_patch_grid
from ..core.onnx_weights import load_onnx_weights
from ..networks.backbone import Backbone
from ..networks.estimator import PRIOR_SIZE, Estimator
from ..networks.linear_probe import CalibratedHeads
from ..trainers.onnx_export import convert_to_onnx, export_onnx


class _QuantizedLinear(nn.Module):
    """A linear layer with int8 weights, whose input is quantized at run time. It only runs once exported.

    After the GELU, a few tokens have activations a hundred times the others', and one range for the whole tensor would
    round the others to 0. `scales_tokens` brings each token to the same range first.
    """

    codes: Tensor
    scales: Tensor

    def __init__(self, layer: nn.Linear, scales_tokens: bool) -> None:
        super().__init__()
        codes, scales = quantize_matrix(layer.weight.detach().cpu().numpy())
        self.register_buffer("codes", torch.from_numpy(codes))
        self.register_buffer("scales", torch.from_numpy(scales))
        self.bias = layer.bias
        self.scales_tokens = scales_tokens

    def _multiply(self, activations: Tensor) -> Tensor:
        codes, scale, zero_point = torch.onnx.ops.symbolic_multi_out(
            "DynamicQuantizeLinear",
            [activations],
            dtypes=[torch.uint8, torch.float32, torch.uint8],
            shapes=[activations.shape, [], []],
        )
        shape = [*activations.shape[:-1], len(self.scales)]
        product = torch.onnx.ops.symbolic(
            "MatMulInteger", [codes, self.codes, zero_point], dtype=torch.int32, shape=shape
        )
        return product.float() * (scale * self.scales)

    def forward(self, activations: Tensor) -> Tensor:
        if not self.scales_tokens:
            return self._multiply(activations) + self.bias
        token_scales = activations.amax(-1, True).clamp(min=0.2)
        return self._multiply(activations / token_scales) * token_scales + self.bias


def _create_example_image(patch_count: int) -> Tensor:
    row_count, column_count = select_patch_grid(4 / 3, patch_count)
    return torch.rand(1, 3, row_count * PATCH_SIZE, column_count * PATCH_SIZE)


def export_backbone(backbone: Backbone, patch_count: int, path: Path, is_published: bool = False) -> None:
    """Write the backbone with int8 matrix products, for frames of about `patch_count` patches.

    If `is_published`, the file names its weights without holding them, and the runtime supplies the published ones.
    """
    backbone = copy.deepcopy(backbone)
    for block in backbone.blocks:
        for name, layer in block.named_children():
            if isinstance(layer, nn.Linear):
                block.add_module(name, _QuantizedLinear(layer, scales_tokens=name == "mlp_output"))
    model = convert_to_onnx(backbone, {"image": _create_example_image(patch_count)}, {"image": (2, 3)}, optimize=False)
    metadata = {PATCH_COUNT_KEY: str(patch_count)}
    onnx.helper.set_model_props(model, metadata)
    weight_names = set(backbone.state_dict()) if is_published else set()
    for initializer in model.graph.initializer:
        if initializer.name in weight_names:
            onnx.external_data_helper.set_external_data(initializer, BACKBONE_FILENAME)
            initializer.ClearField("raw_data")
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(model.SerializeToString())


@torch.no_grad()
def export_heads(network: Estimator, heads: CalibratedHeads, patch_count: int, model_directory: Path) -> None:
    """Write `estimator.onnx` and `dense_decoder.onnx`."""
    network = network.cpu()
    image = _create_example_image(patch_count)
    inputs = {"features": network.backbone(image)["features"], "image": image, "prior": torch.zeros(1, PRIOR_SIZE)}
    dynamic_axes = {"features": (1,), "image": (2, 3)}
    export_onnx(heads, inputs, model_directory / "estimator.onnx", dynamic_axes, optimize=False)
    inputs = {"tokens": heads(**inputs)["tokens"], "image": image}
    dynamic_axes = {"tokens": (1,), "image": (2, 3)}
    export_onnx(network.dense_decoder, inputs, model_directory / "dense_decoder.onnx", dynamic_axes, optimize=False)


def load_heads(network: Estimator, heads: CalibratedHeads, model_directory: Path) -> None:
    """Invert `export_heads`."""
    load_onnx_weights(heads, model_directory / "estimator.onnx")
    load_onnx_weights(network.dense_decoder, model_directory / "dense_decoder.onnx")
