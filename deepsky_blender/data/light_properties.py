# mypy: disable-error-code="valid-type"
"""The properties of the estimate, the sliders that edit it, and the world and lamp that show it."""

import math
from typing import Any, cast

from bpy.props import BoolProperty, FloatProperty, IntProperty, PointerProperty, StringProperty
from bpy.types import Context, Object, PropertyGroup, Scene, World

from ...model_runtime.limits import EDIT_LIMITS
from .addon_state import STATE

SLIDER_NAMES = tuple(EDIT_LIMITS)
EDIT_NAMES = (*SLIDER_NAMES, "keep_exposure")
"""The properties that are fields of `Edits`."""
MIN_DISPLAYED_SUN_SHARE = 0.1
"""Below this share of direct sun, the interface reports no sun instead of an uncertainty."""


def _update_lighting(settings: PropertyGroup, _context: Context) -> None:
    if STATE.update_callbacks and cast(EstimateProperties, settings).token:
        STATE.update_callbacks.update_lighting(cast(Scene, settings.id_data))


def _define_slider(edit_name: str, name: str, description: str, **options: Any) -> object:
    """Return a float property with the limits of the `Edits` field `edit_name`."""
    minimum, maximum = EDIT_LIMITS[edit_name]
    return FloatProperty(
        name=name, description=description, min=minimum, max=maximum, update=_update_lighting, **options
    )


class EstimateProperties:
    """A stored estimate, of a scene or of one photo in a collection. docs/formats.md describes each property."""

    estimate: StringProperty()
    token: StringProperty()
    heading: FloatProperty()
    quarters: IntProperty()


class LightProperties:
    sun_azimuth: _define_slider(
        "sun_azimuth",
        "Sun Azimuth",
        "The sun's direction from the camera's heading, growing to the right",
        soft_min=-math.pi,
        soft_max=math.pi,
        subtype="ANGLE",
        step=100,
    )
    sun_elevation: _define_slider(
        "sun_elevation", "Sun Elevation", "The sun's height. The whole sky follows it", subtype="ANGLE", step=50
    )
    sun_intensity: _define_slider(
        "sun_intensity", "Sun Intensity", "A factor on the light within 6° of the sun", default=1
    )
    sun_reveal: _define_slider("sun_reveal", "Bring Sun Out", "Add a clear sun to a sky that has little or none")
    exposure: _define_slider(
        "exposure", "Exposure", "Brighten or darken all the light, in stops", soft_min=-3, soft_max=3
    )
    warmth: _define_slider("warmth", "Warmth", "Tint all the light towards blue or amber")
    softness: _define_slider("softness", "Shadow Softness", "Widen the sun, and keep its strength")
    keep_exposure: BoolProperty(
        name="Keep Exposure",
        description="Keep the light on the ground as Sun Elevation moves. Turn it off to change the time of day",
        options=set(),
        update=_update_lighting,
    )
    show_sun_gizmo: BoolProperty(
        name="Sun Gizmo",
        description="Show a ring at the tip of the active object's shadow. Drag it to move the sun",
        default=True,
        options=set(),
    )
    frames_sampled: IntProperty(
        name="Frames Sampled",
        description="How many frames of a clip are read. More follow its exposure more closely, and take longer",
        default=12,
        min=1,
        max=200,
        options=set(),
    )
    use_metadata: BoolProperty(
        name="Use Photo Metadata",
        description="Use the photo's lens, time, GPS position and heading as evidence. The position is never stored",
        default=True,
        options=set(),
    )

    # Internal properties.
    drift: StringProperty()
    key_frame: IntProperty(default=1)
    baked: StringProperty()
    world: PointerProperty(type=World)
    own_world: PointerProperty(type=World)
    lamp: PointerProperty(type=Object)
