"""Nodes that fit full-frame images and passes to the render region.

They are driven by the render settings, so a region that is drawn later needs neither a new set-up nor the add-on.
"""

from typing import cast

from bpy.types import FCurve, NodeSocket

from ..bpy_utils.compat import HALF_PIXEL_ROUNDING
from ..bpy_utils.narrowing import require
from ..bpy_utils.node_builder import NodeTreeBuilder

_COMMON_VARIABLES = {"region": "use_border", "crop": "use_crop_to_border", "percentage": "resolution_percentage"}
_FRAME_SIZE = "floor(size * percentage / 100)"
# Blender truncates in single precision, in which a product such as 0.7 * 240 rounds up to a whole number.
_START = f"floor(low * {_FRAME_SIZE} + 1e-4)"
_END = f"floor(high * {_FRAME_SIZE} + 1e-4)"
_SCALE = f"{_FRAME_SIZE} / max({_END} - {_START}, 1) if region and crop else 1"
_OFFSET = f"{HALF_PIXEL_ROUNDING}(({_FRAME_SIZE} - {_START} - {_END}) / 2) if region and crop else 0"
_UNRENDERED_THRESHOLD = "0 if region and not crop else -1"


def _drive_socket(socket: NodeSocket, expression: str, axis: str) -> None:
    driver = require(cast(FCurve, socket.driver_add("default_value")).driver)
    driver.expression = expression
    if driver.variables:
        return
    axis_variables = {"size": f"resolution_{axis}", "low": f"border_min_{axis}", "high": f"border_max_{axis}"}
    for name, property_name in (_COMMON_VARIABLES | axis_variables).items():
        variable = driver.variables.new()
        variable.name = name
        variable.type = "CONTEXT_PROP"
        variable.targets[0].context_property = "ACTIVE_SCENE"
        variable.targets[0].data_path = f"render.{property_name}"


def add_region_mask(builder: NodeTreeBuilder, shadow: NodeSocket) -> NodeSocket:
    """Return 0 outside a region that the render is not cropped to, where the `shadow` pass is exactly 0, and else 1."""
    node = builder.add_node("ShaderNodeMath", {0: shadow}, "Is Rendered", operation="GREATER_THAN")
    _drive_socket(node.inputs[1], _UNRENDERED_THRESHOLD, "x")
    return node.outputs[0]


def add_region_crop(builder: NodeTreeBuilder, image: NodeSocket, render: NodeSocket, name: str) -> NodeSocket:
    """Return the part of `image`, which has been stretched to the render's size, that the `render` pass covers.

    The result is a vector. `name` prefixes the nodes' names.
    """
    scale = builder.add_node("CompositorNodeScale", {0: image}, f"{name} Region Scale")
    offset = builder.add_node("CompositorNodeTranslate", {0: scale.outputs[0]}, f"{name} Region Offset")
    for axis in "xy":
        _drive_socket(scale.inputs[axis.upper()], _SCALE, axis)
        _drive_socket(offset.inputs[axis.upper()], _OFFSET, axis)
    # A math node's output has the size of its first input.
    return builder.add_vector_math("MULTIPLY_ADD", render, 0, offset.outputs[0])
