"""Resolution of RNA paths."""

from typing import cast

from bpy.types import bpy_struct


def resolve_property(root: bpy_struct, path: str) -> tuple[bpy_struct, str]:
    """Return the struct that has the property at `path`, and the property's name. Raise ValueError if it is gone."""
    owner_path, _, property_name = path.rpartition(".")
    owner = cast(bpy_struct, root.path_resolve(owner_path)) if owner_path else root
    return owner, property_name
