"""Reading of exported weights back into torch modules."""

from pathlib import Path

import onnx
import torch
from torch import nn


def load_onnx_weights(module: nn.Module, path: Path) -> None:
    """Load the state of `module` from its ONNX file, which must have been exported without constant folding."""
    initializers = {tensor.name: tensor for tensor in onnx.load(path).graph.initializer}
    module.load_state_dict(
        {name: torch.tensor(onnx.numpy_helper.to_array(initializers[name])) for name in module.state_dict()}
    )
