"""The matched camera's heading that makes the world's axes follow the plate's walls or kerb."""

import math
from collections.abc import Collection

from bpy.types import Object, Scene

from ..data.properties import get_settings
from ..plate import camera_conversion

_TOLERANCE = 1e-4
_INVISIBLE_TYPES = ("CAMERA", "LIGHT")


def _is_posed(member: Object) -> bool:
    """Return whether a camera orbit about the world's z axis would move the object in the picture."""
    if member.parent or member.type in _INVISIBLE_TYPES:
        return False
    return member.animation_data is not None or member.location.xy.length > _TOLERANCE


def can_align_axes(scene: Scene, unplaced_objects: Collection[Object] = ()) -> bool:
    """Return whether the add-on orients the camera, and the user has posed neither that nor an object.

    The positions of `unplaced_objects` are ignored, since the caller will set them.
    """
    settings = get_settings(scene)
    if settings.use_scene_camera or settings.has_composite or settings.axes_rotation:
        return False
    user_camera = camera_conversion.get_user_camera(scene)
    return (
        camera_conversion.has_default_pose(user_camera)
        # Vanishing lines set another heading.
        and math.isclose(settings.heading, camera_conversion.get_heading(user_camera), abs_tol=_TOLERANCE)
        and not any(_is_posed(member) for member in scene.objects if member not in unplaced_objects)
    )


def align_axes(scene: Scene, azimuth: float | None) -> None:
    """Orbit the plate's viewpoint about the origin until the world's +Y is at `azimuth` radians from its heading.

    None changes nothing. No object is moved, so the caller must rebuild the matched camera and the lighting.
    """
    if azimuth is not None:
        settings = get_settings(scene)
        settings.axes_rotation = -azimuth - settings.heading
        settings.heading = -azimuth
