"""The panels' preview icons, which are rendered again only when the lighting changes."""

import bpy.utils.previews
from bpy.types import Scene

from .. import lazy
from ..data.addon_state import STATE, LightingSummary
from ..data.light_properties import EDIT_NAMES
from ..data.properties import get_settings

_MAX_THUMBNAIL_COUNT = 300


def get_summary(scene: Scene) -> LightingSummary:
    """Return the summary of a scene that has an estimate."""
    settings = get_settings(scene)
    key = (settings.token, *(getattr(settings, name) for name in EDIT_NAMES))
    if key not in STATE.summaries:
        STATE.summaries.clear()
        if STATE.summary_icons is not None:
            bpy.utils.previews.remove(STATE.summary_icons)
        STATE.summary_icons = bpy.utils.previews.new()
        STATE.summaries[key] = lazy.preview_icons.create_summary(scene, STATE.summary_icons)
    return STATE.summaries[key]


def get_thumbnail_icon(encoded_thumbnail: str) -> int:
    """Return the icon identifier for a photo's `thumbnail` property."""
    if STATE.thumbnail_icons is None:
        STATE.thumbnail_icons = bpy.utils.previews.new()
    icons = STATE.thumbnail_icons
    name = str(hash(encoded_thumbnail))
    if name not in icons:
        if len(icons) > _MAX_THUMBNAIL_COUNT:
            del icons[next(iter(icons))]
        lazy.preview_icons.fill_thumbnail(icons.new(name), encoded_thumbnail)
    return icons[name].icon_id
