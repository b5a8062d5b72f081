"""Shadow catchers and holdouts: the user's meshes that represent something in the plate."""

import json
from typing import Literal, cast

from bpy.types import Mesh, Object, Scene

from ..bpy_utils.ownership import is_owned_or_copy
from ..data.properties import get_settings
from ..data.scene_objects import is_only_composite

Role = Literal["CATCHER", "HOLDOUT", "OBJECT"]

ANCHOR_KEY = "deepsky_anchor"
"""A placed object's custom property: the point at which it stands on the ground, in its local space."""
_ORIGINAL_FLAGS_KEY = "deepsky_role"
"""A JSON object: the value of each of `_ROLE_FLAGS` and `LIGHT_RAY_FLAGS` before the object got a role."""
_ROLE_FLAGS = ("is_shadow_catcher", "is_holdout")
LIGHT_RAY_FLAGS = (
    "visible_shadow",
    "visible_diffuse",
    "visible_glossy",
    "visible_transmission",
    "visible_volume_scatter",
)


def represents_plate(scene_object: Object) -> bool:
    """Return whether the object is one of the user's catchers or holdouts. Copies of the ground are neither."""
    return (scene_object.is_shadow_catcher or scene_object.is_holdout) and not is_owned_or_copy(scene_object)


def _restore_object(scene: Scene, mesh_object: Object) -> None:
    """Restore the flags that `set_role` changed, and remove the material that it added."""
    materials = cast(Mesh, mesh_object.data).materials
    ground_material = get_settings(scene).ground_material
    if ground_material and represents_plate(mesh_object) and list(materials) == [ground_material]:
        materials.clear()
    for name, value in json.loads(mesh_object.pop(_ORIGINAL_FLAGS_KEY, "{}")).items():
        setattr(mesh_object, name, value)


def set_role(scene: Scene, mesh_object: Object, role: Role) -> None:
    """Set how a mesh renders. A catcher without a material gets the ground's projected plate."""
    _restore_object(scene, mesh_object)
    if role != "OBJECT":
        flags = {name: getattr(mesh_object, name) for name in (*_ROLE_FLAGS, *LIGHT_RAY_FLAGS)}
        mesh_object[_ORIGINAL_FLAGS_KEY] = json.dumps(flags)
    mesh_object.is_shadow_catcher = role == "CATCHER"
    mesh_object.is_holdout = role == "HOLDOUT"
    if role == "HOLDOUT":
        # The plate already has the shadow and the bounce light of what the holdout represents.
        for name in LIGHT_RAY_FLAGS:
            setattr(mesh_object, name, False)
    ground_material = get_settings(scene).ground_material
    materials = cast(Mesh, mesh_object.data).materials
    if role == "CATCHER" and ground_material and not materials:
        materials.append(ground_material)


def restore_roles(scene: Scene) -> None:
    """Revert `set_role`, and clear the anchors of placed objects."""
    for scene_object in list(scene.objects):
        is_placed = scene_object.get(ANCHOR_KEY) is not None
        has_role = represents_plate(scene_object) or scene_object.get(_ORIGINAL_FLAGS_KEY) is not None
        if (is_placed or has_role) and is_only_composite(scene, scene_object):
            scene_object.pop(ANCHOR_KEY, None)
            if scene_object.type == "MESH":
                _restore_object(scene, scene_object)
