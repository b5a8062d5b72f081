"""Differences between Blender 4.5 and 5.x. Those of the compositor are in `builders.compositor_backends`."""

from typing import TYPE_CHECKING

import bpy
from bpy.types import ID, Material, NodeTree, World

from .narrowing import require

if TYPE_CHECKING:
    from bpy.types import ActionChannelbagFCurves

IS_BLENDER_5 = bpy.app.version >= (5, 0)
HALF_PIXEL_ROUNDING = "ceil" if IS_BLENDER_5 else "floor"
"""The driver function that cancels the compositor's half-pixel shift between images whose sizes differ in parity."""


def get_node_tree(datablock: World | Material) -> NodeTree:
    """Return the shader node tree, which Blender 4.5 creates only when nodes are enabled."""
    if not IS_BLENDER_5:
        datablock.use_nodes = True
    return require(datablock.node_tree)


def get_working_space() -> str:
    """Return the OpenColorIO config's name for the scene-linear colour space."""
    return require(bpy.data.colorspace).working_space if IS_BLENDER_5 else "scene_linear"


def get_fcurves(datablock: ID) -> "ActionChannelbagFCurves | None":
    """Return the F-curves of the datablock's action slot, or None if it is not animated."""
    animation_data = getattr(datablock, "animation_data", None)
    if animation_data is None or animation_data.action is None:
        return None
    # Enabling the add-on should not pay for this import.
    from bpy_extras.anim_utils import action_get_channelbag_for_slot

    channelbag = action_get_channelbag_for_slot(animation_data.action, animation_data.action_slot)  # type: ignore[func-returns-value]
    return channelbag.fcurves if channelbag else None
