"""Export of torch modules to the ONNX files that the runtime loads."""

import logging
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from ...model_runtime.atomic_write import write_atomically

# The newest versions that the oldest supported onnxruntime reads.
_OPSET_VERSION = 20
_IR_VERSION = 9


def convert_to_onnx(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    dynamic_axes: Mapping[str, tuple[int, ...]] | None = None,
    optimize: bool = True,
) -> onnx.ModelProto:
    """Return the ONNX model of `module`, which is moved to the CPU, float32 and evaluation mode in place.

    Args:
        module: Takes `inputs` as keyword arguments and returns a dict, whose keys name the outputs.
        inputs: Example tensors by input name. A dynamic axis needs an example size above 1.
        dynamic_axes: The axes of each input whose size may vary.
        optimize: Whether to fold constants. False keeps every parameter as an initializer under its torch name.
    """
    module = module.cpu().float().eval()
    dynamic_axes = dynamic_axes or {}
    shapes = {name: dict.fromkeys(dynamic_axes.get(name, ()), torch.export.Dim.DYNAMIC) for name in inputs}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module,
            kwargs=dict(inputs),
            dynamic_shapes=shapes,
            output_names=list(module(**inputs)),
            opset_version=_OPSET_VERSION,
            optimize=optimize,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    model.ir_version = _IR_VERSION
    graph = model.graph
    # The exporter's metadata holds source paths of the exporting machine.
    messages: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for message in messages:
        message.ClearField("metadata_props")
    graph.ClearField("value_info")
    return model


def export_onnx(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    path: Path,
    dynamic_axes: Mapping[str, tuple[int, ...]] | None = None,
    optimize: bool = True,
) -> None:
    """Write the result of `convert_to_onnx` to `path` atomically."""
    model = convert_to_onnx(module, inputs, dynamic_axes, optimize)
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(model.SerializeToString())
