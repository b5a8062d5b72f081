"""The distinction between F-curves that the add-on baked and the user's animation on the same datablock.

A datablock stores the digests of its baked curves, so a curve belongs to the user as soon as they edit it.
"""

import hashlib
from array import array
from collections import defaultdict
from collections.abc import Iterable

from bpy.types import ID, Action, AnimData, FCurve, bpy_struct

from .compat import get_fcurves
from .narrowing import require
from .ownership import is_owned_or_copy, mark_owned

_DIGESTS_KEY = "deepsky_baked"
_DIGEST_LENGTH = 16


def _get_animation_data(datablock: ID) -> AnimData | None:
    return getattr(datablock, "animation_data", None)


def _compute_digest(fcurve: FCurve) -> str:
    coordinates = array("f", [0.0]) * (2 * len(fcurve.keyframe_points))
    fcurve.keyframe_points.foreach_get("co", coordinates)
    identity = repr((fcurve.data_path, fcurve.array_index, len(fcurve.modifiers))).encode()
    return hashlib.sha256(identity + coordinates.tobytes()).hexdigest()[:_DIGEST_LENGTH]


def mark_baked(datablock: ID, fcurves: Iterable[FCurve]) -> None:
    digests = [*datablock.get(_DIGESTS_KEY, "").split(), *map(_compute_digest, fcurves)]
    datablock[_DIGESTS_KEY] = " ".join(digests)


def make_actions_single_user(datablocks: Iterable[ID]) -> None:
    """Give `datablocks` a copy of each action that they share with any other datablock."""
    users_by_action: dict[Action, list[AnimData]] = defaultdict(list)
    for animation_data in map(_get_animation_data, datablocks):
        if animation_data and animation_data.action:
            users_by_action[animation_data.action].append(animation_data)
    for action, users in users_by_action.items():
        if action.users - int(action.use_fake_user) > len(users):
            action_copy = mark_owned(require(action.copy()))
            action_copy.use_fake_user = False
            for animation_data in users:
                animation_data.action = action_copy


def remove_baked_curves(datablock: ID) -> None:
    """Remove the unedited baked curves, and the animation data if nothing else is in it."""
    digests = datablock.pop(_DIGESTS_KEY, "").split()
    fcurves = get_fcurves(datablock)
    if not digests or fcurves is None:
        return
    for fcurve in list(fcurves):
        if _compute_digest(fcurve) in digests:
            fcurves.remove(fcurve)
    animation_data = require(_get_animation_data(datablock))
    action = require(animation_data.action)
    if not fcurves and is_owned_or_copy(action):
        mark_owned(action)
        animation_data.action = None
        if not is_animated(datablock):
            datablock.animation_data_clear()


def is_animated(datablock: ID) -> bool:
    """Return whether the datablock has keyframes, drivers or NLA tracks."""
    animation_data = _get_animation_data(datablock)
    return bool(animation_data and (get_fcurves(datablock) or animation_data.drivers or animation_data.nla_tracks))


def get_animated_indices(owner: bpy_struct, property_name: str) -> set[int]:
    """Return the components of a property that have keyframes or a driver. A scalar has the component 0."""
    datablock = require(owner.id_data)
    animation_data = _get_animation_data(datablock)
    if animation_data is None:
        return set()
    path = owner.path_from_id(property_name)
    fcurves = (*(get_fcurves(datablock) or ()), *animation_data.drivers)
    return {fcurve.array_index for fcurve in fcurves if fcurve.data_path == path}


def assign_unless_animated(owner: bpy_struct, property_name: str, value: object) -> None:
    """Set the components of a scalar or vector property that have neither keyframes nor a driver."""
    animated_indices = get_animated_indices(owner, property_name)
    if not animated_indices:
        setattr(owner, property_name, value)
    elif isinstance(value, Iterable):
        for index, component in enumerate(value):
            if index not in animated_indices:
                getattr(owner, property_name)[index] = component
