"""Conversion between Blender's camera objects and the runtime's `Viewpoint`."""

from typing import cast

import bpy
import numpy as np
from bpy.types import Object, Scene
from mathutils import Euler, Matrix

from ...model_runtime.errors import ValidationError
from ...model_runtime.geometry.camera import Camera, Viewpoint
from ...model_runtime.lens import LensDistortion
from ..bpy_utils.camera_backgrounds import find_background
from ..bpy_utils.narrowing import require
from ..data.properties import get_settings
from ..data.scene_objects import ensure_object, get_metres_per_unit, remove_object
from ..data.scene_state import get_estimate
from . import footage, framing, plate_reader, proxies

MIN_CAMERA_HEIGHT = 0.01
"""In metres. A camera at or below this z does not have its ground at z = 0."""
DEFAULT_POSE_KEY = "deepsky_default_pose"
"""On a camera that Choose Plate added: its initial (4, 4) pose, flattened."""
_STARTUP_POSE = Matrix.LocRotScale((7.3589, -6.9258, 4.9583), Euler((1.1093, 0, 0.8149)), None)
"""Of the camera in Blender's factory scene."""
_POSE_TOLERANCE = 1e-3
_LENS_KEY = "deepsky_lens"
_CLIP_END = 1e4


def get_camera_data(camera_object: Object) -> bpy.types.Camera:
    return cast(bpy.types.Camera, camera_object.data)


def get_pose(scene_object: Object) -> np.ndarray:
    """Return the current (4, 4) world-from-object matrix.

    The cost of evaluating the dependency graph grows with the camera count, so simple hierarchies are composed here.
    """
    parent = scene_object.parent
    has_simple_parent = parent is None or (parent.type == "EMPTY" and scene_object.parent_type == "OBJECT")
    if scene_object.constraints or scene_object.animation_data or not has_simple_parent:
        return np.array(scene_object.evaluated_get(bpy.context.evaluated_depsgraph_get()).matrix_world)
    local_pose = np.array(scene_object.matrix_basis)
    return get_pose(parent) @ np.array(scene_object.matrix_parent_inverse) @ local_pose if parent else local_pose


def read_world_vertices(mesh_object: Object, max_count: int) -> np.ndarray:
    """Return the (N, 3) world positions of an evenly strided selection of a mesh object's vertices."""
    vertices = cast(bpy.types.Mesh, mesh_object.data).vertices
    points = np.empty((len(vertices), 3), np.float32)
    vertices.foreach_get("co", points.ravel())
    pose = get_pose(mesh_object)
    return points[:: len(points) // max_count + 1] @ pose[:3, :3].T + pose[:3, 3]


def get_heading(camera_object: Object) -> float:
    """Return the camera's heading in radians, clockwise from +Y."""
    return Viewpoint.from_pose(Camera(1.0), 1.0, get_pose(camera_object)).heading


def has_default_pose(camera_object: Object) -> bool:
    """Return whether the camera is still where Choose Plate or Blender's factory scene put it."""
    if camera_object.animation_data or camera_object.constraints or camera_object.parent:
        return False
    default_pose = np.reshape(camera_object.get(DEFAULT_POSE_KEY, _STARTUP_POSE), (4, 4))
    return np.allclose(get_pose(camera_object), default_pose, atol=_POSE_TOLERANCE)


def find_user_camera(scene: Scene) -> Object | None:
    """Return the scene's camera, or the user's camera if the matched camera replaces it."""
    settings = get_settings(scene)
    return settings.own_camera if scene.camera == settings.camera and settings.own_camera else scene.camera


def get_user_camera(scene: Scene) -> Object:
    """Like `find_user_camera`, for a scene that is known to have a camera."""
    return require(find_user_camera(scene))


def _get_axes_rotation(scene: Scene) -> float:
    """Return the matched camera's clockwise orbit from the user's camera. It ends when the user poses that camera."""
    rotation = get_settings(scene).axes_rotation
    return rotation if rotation and has_default_pose(get_user_camera(scene)) else 0.0


def get_default_heading(scene: Scene) -> float:
    """Return the estimated camera's heading in radians, clockwise from +Y, unless vanishing lines have set one."""
    return get_heading(get_user_camera(scene)) + _get_axes_rotation(scene)


def get_lens(camera_object: Object) -> LensDistortion | None:
    """Return the distortion that `deepsky collection` stored on the camera, if any."""
    coefficients = get_camera_data(camera_object).get(_LENS_KEY)
    return LensDistortion(tuple(coefficients[:-1]), coefficients[-1]) if coefficients else None


def set_lens(camera_object: Object, distortion: LensDistortion | None) -> None:
    if distortion:
        get_camera_data(camera_object)[_LENS_KEY] = [*distortion.radial, distortion.stretch]


def get_viewpoint(scene: Scene, camera_object: Object, aspect: float, quarter_turns: int = 0) -> Viewpoint:
    """Return a camera object's viewpoint of the upright plate.

    Args:
        scene: Supplies Eye Height, for a camera that is not above z = 0.
        camera_object: A perspective camera.
        aspect: The upright plate's width over its height.
        quarter_turns: Anticlockwise turns from the image that the camera is matched to, to the upright plate.
    """
    camera_data = get_camera_data(camera_object)
    if camera_data.type != "PERSP":
        raise ValidationError(
            f"Camera {camera_object.name!r} has type {camera_data.type}, not perspective. Turn off Use Scene Camera."
        )
    if quarter_turns % 2:
        aspect = 1 / aspect
    sensor_size = camera_data.sensor_height if camera_data.sensor_fit == "VERTICAL" else camera_data.sensor_width
    relative_width = framing.get_relative_width(camera_data, aspect)
    camera = Camera(
        float(2 * np.arctan(sensor_size * relative_width / 2 / camera_data.lens)),
        principal_point=(
            0.5 - camera_data.shift_x / relative_width,
            0.5 + camera_data.shift_y * aspect / relative_width,
        ),
    )
    pose = get_pose(camera_object)
    is_above_ground = pose[2, 3] * get_metres_per_unit(scene) > MIN_CAMERA_HEIGHT
    ground_height = 0.0 if is_above_ground else pose[2, 3] - get_settings(scene).eye_height
    return Viewpoint.from_pose(camera, aspect, pose, ground_height).rotate_quarter_turns(quarter_turns)


def get_plate_viewpoint(scene: Scene) -> Viewpoint:
    """Return the plate's viewpoint in world space: the user's camera if it is matched, or else the estimated one."""
    settings = get_settings(scene)
    plate_reader.get_plate(scene)  # Raises if there is none.
    aspect = framing.get_framing(scene).header.aspect
    user_camera = get_user_camera(scene)
    if settings.use_scene_camera:
        return get_viewpoint(scene, user_camera, aspect, settings.quarters)
    orbit = np.array(Matrix.Rotation(-_get_axes_rotation(scene), 2))
    position = np.array([*orbit @ get_pose(user_camera)[:2, 3], settings.eye_height])
    return Viewpoint(get_estimate(scene).camera, aspect, position, settings.heading, 0.0)


def apply_viewpoint(camera_object: Object, viewpoint: Viewpoint) -> None:
    """Set the camera object's pose, field of view and shift."""
    camera_object.matrix_world = Matrix(viewpoint.pose.tolist())
    principal_x, principal_y = viewpoint.camera.principal_point
    camera_data = get_camera_data(camera_object)
    camera_data.sensor_fit = "HORIZONTAL"
    camera_data.clip_end = _CLIP_END
    camera_data.angle_x = viewpoint.camera.fov
    camera_data.shift_x = 0.5 - principal_x
    camera_data.shift_y = (principal_y - 0.5) / viewpoint.aspect


def ensure_matched_camera(scene: Scene) -> Object:
    return ensure_object(scene, "camera", lambda: bpy.data.cameras.new("Deep Sky Camera"))


def bind_markers_to_user_camera(scene: Scene) -> None:
    """Give the timeline markers of the matched camera back to the camera that it replaces."""
    settings = get_settings(scene)
    if user_camera := settings.own_camera:
        for marker in scene.timeline_markers:
            if marker.camera and marker.camera == settings.camera:
                marker.camera = user_camera


def _check_markers(scene: Scene) -> None:
    """Raise if a timeline marker would render the current frame through a camera that is not the plate's."""
    settings = get_settings(scene)
    markers = [marker for marker in scene.timeline_markers if marker.camera and not marker.camera.hide_render]
    if not markers or settings.photos:
        return
    markers.sort(key=lambda marker: marker.frame)
    active_marker = next((marker for marker in reversed(markers) if marker.frame <= scene.frame_current), markers[0])
    marker_camera = require(active_marker.camera)
    if marker_camera not in (scene.camera, find_user_camera(scene), settings.camera):
        raise ValidationError(
            f"Timeline marker {active_marker.name!r} renders frame {scene.frame_current} through camera "
            f"{marker_camera.name!r}, not {get_user_camera(scene).name!r}. Bind it to the plate's camera, or delete it."
        )


def activate_matched_camera(scene: Scene, viewpoint: Viewpoint) -> Object:
    """Make the add-on's camera the scene's camera, at `viewpoint`, and return it. The user's camera is unchanged."""
    user_camera = find_user_camera(scene)
    matched_camera = ensure_matched_camera(scene)
    apply_viewpoint(matched_camera, viewpoint)
    # The next set-up would overwrite a manual transform.
    matched_camera.lock_location = (True, True, True)  # type: ignore[assignment]
    matched_camera.lock_rotation = (True, True, True)  # type: ignore[assignment]
    if user_camera != matched_camera:
        bind_markers_to_user_camera(scene)
        get_settings(scene).own_camera = user_camera
        for marker in scene.timeline_markers:
            if marker.camera == user_camera:
                marker.camera = matched_camera
    scene.camera = matched_camera
    return matched_camera


def set_up_camera(scene: Scene, viewpoint: Viewpoint) -> None:
    """Activate the matched camera at `viewpoint`, or the user's camera if that already matches the upright plate."""
    _check_markers(scene)
    settings = get_settings(scene)
    background = require(find_background(scene, scene.camera))
    # Blender would show nothing behind the camera of a collection's HEIC or AVIF photo.
    is_shown = not settings.photos or plate_reader.get_header(background.plate).is_blender_readable
    if settings.use_scene_camera and not settings.quarters and is_shown:
        restore_user_camera(scene)
        if find_background(scene, scene.camera):
            proxies.refresh_background(scene)
        return
    timing = footage.get_timing(scene)
    is_matched_camera_active = scene.camera == settings.camera
    matched_camera = activate_matched_camera(scene, viewpoint)
    proxies.show_plate(get_camera_data(matched_camera), background.plate, timing)
    if not is_matched_camera_active:
        framing.copy_transform(
            background.entry, require(find_background(scene, matched_camera)).entry, viewpoint.aspect
        )


def restore_user_camera(scene: Scene) -> None:
    """Make the user's camera the scene's camera again, and delete the matched camera."""
    settings = get_settings(scene)
    bind_markers_to_user_camera(scene)
    scene.camera = find_user_camera(scene)
    if scene.camera != settings.camera:
        remove_object(scene, "camera")
    settings.own_camera = None
    settings.axes_rotation = 0
