"""The relation between the sun and the tip of an object's shadow. Positions are in world space."""

import math
from dataclasses import replace

from bpy.types import Object, Scene
from mathutils import Vector

from ...model_runtime.errors import ValidationError
from ...model_runtime.geometry.equirectangular import angles_to_direction
from ..builders import sun_light
from ..builders.object_roles import ANCHOR_KEY
from ..data import scene_state
from ..data.properties import get_settings

_MIN_ELEVATION = math.radians(1)
"""Keeps the tip at a finite distance."""


def _measure_object(scene: Scene, caster: Object) -> tuple[Vector, float]:
    """Return the point on the ground under the centre of the object's bounds, and the height of their top above it."""
    corners = [caster.matrix_world @ Vector(corner[:]) for corner in caster.bound_box]
    foot = sum(corners, Vector()) / len(corners)
    ground = get_settings(scene).ground
    if caster.get(ANCHOR_KEY) is not None:
        foot.z = (caster.matrix_world @ Vector(caster[ANCHOR_KEY])).z
    else:
        foot.z = ground.location.z if ground else 0
    return foot, max(corner.z for corner in corners) - foot.z


def find_shadow_tip(scene: Scene, caster: Object) -> Vector | None:
    """Return where the object's top casts its shadow, or None if the object is not above the ground."""
    settings = get_settings(scene)
    foot, height = _measure_object(scene, caster)
    if height <= 0:
        return None
    x, y, z = angles_to_direction(settings.heading + settings.sun_azimuth, max(settings.sun_elevation, _MIN_ELEVATION))
    return foot - Vector((x, y, 0)) * float(height / z)


def set_sun_direction(scene: Scene, azimuth: float, elevation: float) -> None:
    """Set both sliders, in radians, with one update of the light."""
    scene_state.set_edits(scene, replace(scene_state.get_edits(scene), sun_azimuth=azimuth, sun_elevation=elevation))
    sun_light.update_lighting(scene)


def move_shadow_tip(scene: Scene, caster: Object, tip: Vector) -> None:
    """Set the sun so that the object's top casts its shadow at the x and y of `tip`."""
    foot, height = _measure_object(scene, caster)
    if height <= 0:
        raise ValidationError(f"Object {caster.name!r} is not above the ground, so it casts no shadow. Place it first.")
    offset = (foot - tip).xy
    azimuth = math.remainder(math.atan2(offset.x, offset.y) - get_settings(scene).heading, math.tau)
    set_sun_direction(scene, azimuth, max(math.atan2(height, offset.length), _MIN_ELEVATION))
