"""The custom property that distinguishes the add-on's datablocks and nodes from the user's.

Its value is the name of what it marks. A copy inherits the value and gets another name, so it belongs to the user.
"""

from typing import TypeVar

import bpy
from bpy.types import ID, Node

OWNERSHIP_KEY = "deepsky"
FORMAT_1_MARK = "part"
"""The value that format 1 gives to originals and copies alike."""
_USER_MARK = ""
# Each type precedes the types that it references, so one pass removes whole chains. Node groups can be nested.
_PURGE_ORDER = ("meshes", "lights", "cameras", "worlds", "materials", "node_groups", "node_groups", "actions", "images")

MarkedT = TypeVar("MarkedT", bound=ID | Node)


def mark_owned(struct: MarkedT) -> MarkedT:
    """Mark a datablock or node that has its final name as the add-on's, and return it."""
    struct[OWNERSHIP_KEY] = struct.name
    return struct


def is_owned(struct: ID | Node) -> bool:
    return struct.get(OWNERSHIP_KEY) == struct.name


def is_owned_or_copy(struct: ID | Node) -> bool:
    return struct.get(OWNERSHIP_KEY) is not None


def retain_for_user(datablock: ID) -> None:
    """Make a datablock the user's, with a fake user so that it is saved when nothing references it."""
    datablock.pop(OWNERSHIP_KEY, None)
    datablock.use_fake_user = True


def retain_if_last_reference(datablock: ID | None) -> None:
    """Keep the user's datablock in the file, if the pointer that the caller is about to clear is its only user."""
    if datablock is not None and datablock.users == 1:
        datablock.use_fake_user = True


def purge_unused(retained_image_count: int = 0) -> None:
    """Delete owned datablocks that have no users, except for the newest `retained_image_count` images."""
    for collection_name in _PURGE_ORDER:
        datablocks = getattr(bpy.data, collection_name)
        unused = []
        for datablock in datablocks:
            mark = datablock.get(OWNERSHIP_KEY)
            if mark is None or datablock.library:
                continue
            if mark == datablock.name:
                if not datablock.users:
                    unused.append(datablock)
            elif mark not in (_USER_MARK, FORMAT_1_MARK):
                # The copy would otherwise become owned if it were later given the original's name.
                datablock[OWNERSHIP_KEY] = _USER_MARK
        if collection_name == "images" and retained_image_count:
            unused = sorted(unused, key=lambda datablock: datablock.session_uid)[:-retained_image_count]
        for datablock in unused:
            datablocks.remove(datablock)
