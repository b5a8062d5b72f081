# mypy: disable-error-code="valid-type"
"""The properties that choose between the user's camera and the add-on's matched camera."""

from typing import cast

from bpy.props import BoolProperty, FloatProperty, PointerProperty
from bpy.types import Object, PropertyGroup, Scene

from ..bpy_utils.camera_backgrounds import find_plate, is_moving


def _is_tracked(scene: Scene, camera_object: Object | None) -> bool:
    """Return whether the camera has a solver constraint, or is animated over a moving plate."""
    if camera_object is None:
        return False
    is_animated = camera_object.animation_data and camera_object.animation_data.action
    if is_animated and is_moving(find_plate(scene, camera_object)):
        return True
    return any(constraint.type == "CAMERA_SOLVER" for constraint in camera_object.constraints)


def _get_use_scene_camera(group: PropertyGroup) -> bool:
    settings = cast(CameraProperties, group)
    if settings.has_camera_choice:
        return settings.scene_camera_choice
    scene = cast(Scene, group.id_data)
    return _is_tracked(scene, settings.own_camera or scene.camera)


def _set_use_scene_camera(group: PropertyGroup, value: bool) -> None:
    settings = cast(CameraProperties, group)
    settings.has_camera_choice = True
    settings.scene_camera_choice = value


class CameraProperties:
    use_scene_camera: BoolProperty(
        name="Use Scene Camera",
        description="The camera is already matched to the plate: estimate with its lens and tilt, and keep it",
        get=_get_use_scene_camera,
        set=_set_use_scene_camera,
        options=set(),
    )

    # Internal properties. `camera` is the matched camera, and `own_camera` the user's camera that it replaces.
    # `axes_rotation` is the radians clockwise that the matched camera orbits the origin from an unposed user's camera.
    has_camera_choice: BoolProperty()
    scene_camera_choice: BoolProperty()
    has_camera_motion: BoolProperty()
    axes_rotation: FloatProperty()
    camera: PointerProperty(type=Object)
    own_camera: PointerProperty(type=Object)
