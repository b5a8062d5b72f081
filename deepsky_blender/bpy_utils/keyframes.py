"""Bulk insertion of keyframes."""

from collections.abc import Sequence
from typing import cast

import bpy
import numpy as np
from bpy.types import Action, bpy_struct
from numpy.typing import ArrayLike

from .baked_curves import get_animated_indices, mark_baked
from .compat import get_fcurves
from .narrowing import require
from .ownership import mark_owned

# `foreach_set` takes the integer values of `Keyframe.interpolation`.
_CONSTANT_INTERPOLATION = 0
_LINEAR_INTERPOLATION = 1


def insert_keyframes(
    owner: bpy_struct, property_name: str, frames: Sequence[int], values: ArrayLike, is_stepped: bool = True
) -> None:
    """Animate the components of a property that have no keyframes or driver yet, and mark the curves as baked.

    Args:
        owner: The struct that has the property.
        property_name: A scalar or vector property of `owner`.
        frames: N scene frames.
        values: Shape (N,) or (N, component_count).
        is_stepped: Use constant interpolation instead of linear.
    """
    components = np.array(values, np.float32).reshape(len(frames), -1).T
    datablock = require(owner.id_data)
    animated_indices = get_animated_indices(owner, property_name)
    if len(animated_indices) == len(components):
        return
    if get_fcurves(datablock) is None:
        # Inserting one keyframe creates the action, its slot and its channelbag. It may reuse a related action.
        action_count = len(bpy.data.actions)
        owner.keyframe_insert(property_name, frame=frames[0])
        if len(bpy.data.actions) > action_count:
            mark_owned(cast(Action, datablock.path_resolve("animation_data.action")))
        require(get_fcurves(datablock)).clear()
    interpolation = _CONSTANT_INTERPOLATION if is_stepped else _LINEAR_INTERPOLATION
    for index, component in enumerate(components):
        if index in animated_indices:
            continue
        fcurve = require(get_fcurves(datablock)).new(owner.path_from_id(property_name), index=index)
        fcurve.keyframe_points.add(len(frames))
        fcurve.keyframe_points.foreach_set("co", np.column_stack([frames, component]).ravel())
        fcurve.keyframe_points.foreach_set("interpolation", [interpolation] * len(frames))
        fcurve.update()
        mark_baked(datablock, [fcurve])
