"""Changes to the user's scene settings, recorded so that Remove can revert them.

`scene.deepsky.changed` is a JSON object that maps each RNA path to `[original value, applied value]`.
"""

import json
from contextlib import suppress

from bpy.types import Scene

from ..bpy_utils.rna_paths import resolve_property
from .properties import get_settings

# The display limits the valid view transforms, and the view transform limits the valid looks.
_RESTORE_ORDER = {"view_transform": 1, "look": 2}


def override_setting(scene: Scene, path: str, value: float | str) -> None:
    """Set the property at `path`, relative to the scene, and record the user's latest value of it."""
    settings = get_settings(scene)
    overrides = json.loads(settings.changed)
    owner, property_name = resolve_property(scene, path)
    current_value = getattr(owner, property_name)
    setattr(owner, property_name, value)
    original_value, applied_value = overrides.get(path, (current_value, current_value))
    if current_value != applied_value:
        original_value = current_value
    overrides[path] = (original_value, getattr(owner, property_name))
    settings.changed = json.dumps(overrides)


def discard_override(scene: Scene, path: str) -> None:
    """Make `restore_settings` leave the property at `path` as it is."""
    settings = get_settings(scene)
    overrides = json.loads(settings.changed)
    overrides.pop(path, None)
    settings.changed = json.dumps(overrides)


def restore_settings(scene: Scene) -> None:
    """Revert each overridden setting, unless the user has changed it since."""
    settings = get_settings(scene)
    pending = []
    for path, (original_value, applied_value) in json.loads(settings.changed).items():
        try:
            owner, property_name = resolve_property(scene, path)
        except ValueError:
            continue  # The view layer or node has been deleted.
        if getattr(owner, property_name) == applied_value:
            pending.append((owner, property_name, original_value))
    for owner, property_name, original_value in sorted(pending, key=lambda entry: _RESTORE_ORDER.get(entry[1], 0)):
        with suppress(TypeError):  # The user has since chosen a view transform that lacks this look.
            setattr(owner, property_name, original_value)
    settings.changed = "{}"
