"""Switching off the user's lamps, which would add their own light and shadows to the plate's.

The record is on the lamp object, so that it follows renaming, duplication and copies of the scene.
"""

import json

from bpy.types import Object, Scene

from ..bpy_utils.baked_curves import get_animated_indices
from .properties import get_settings
from .scene_objects import is_only_composite

_HIDDEN_LAYERS_KEY = "deepsky_switched_off"
"""A JSON list of the view layers in which the lamp was hidden from the viewport too."""


def get_active_lamps(scene: Scene) -> list[Object]:
    """Return the user's lamps that render, and the collection instances that contain one."""
    active_lamps = []
    pending_collections = [scene.collection]
    while pending_collections:
        collection = pending_collections.pop()
        pending_collections += [child for child in collection.children if not child.hide_render]
        active_lamps += [member for member in collection.objects if _emits_light(member)]
    return sorted(set(active_lamps) - {get_settings(scene).lamp}, key=lambda lamp: lamp.name)


def _emits_light(scene_object: Object) -> bool:
    if scene_object.hide_render:
        return False
    if scene_object.instance_type == "COLLECTION" and scene_object.instance_collection:
        return any(map(_emits_light, scene_object.instance_collection.all_objects))
    return scene_object.type == "LIGHT"


def switch_off_lamps(scene: Scene) -> list[Object]:
    """Hide the user's lamps from renders and the viewport, and return them.

    A lamp stays on if it is linked or instanced, if its visibility is animated, or if the user switched it on again.
    """
    lamps = [
        lamp
        for lamp in get_active_lamps(scene)
        if lamp.type == "LIGHT"
        and lamp.is_editable
        and lamp.get(_HIDDEN_LAYERS_KEY) is None
        and not get_animated_indices(lamp, "hide_render")
    ]
    for view_layer in scene.view_layers:
        view_layer.update()
    for lamp in lamps:
        view_layers = [layer for layer in scene.view_layers if lamp.visible_get(view_layer=layer)]
        for view_layer in view_layers:
            lamp.hide_set(True, view_layer=view_layer)
        lamp[_HIDDEN_LAYERS_KEY] = json.dumps([layer.name for layer in view_layers])
        lamp.hide_render = True
    return lamps


def restore_lamps(scene: Scene) -> None:
    """Switch on what `switch_off_lamps` switched off, except for lamps that another scene's composite has too."""
    for lamp in list(scene.objects):
        if lamp.get(_HIDDEN_LAYERS_KEY) is None or not is_only_composite(scene, lamp):
            continue
        layer_names = json.loads(lamp.pop(_HIDDEN_LAYERS_KEY))
        lamp.hide_render = False
        for view_layer in (layer for user in lamp.users_scene for layer in user.view_layers):
            if view_layer.name in layer_names and view_layer.objects.get(lamp.name) == lamp:
                lamp.hide_set(False, view_layer=view_layer)
