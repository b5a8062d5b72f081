"""Eye Height. A new value scales the scene about a pivot, so that everything stays on its point of the plate."""

from bpy.types import Object, Scene
from mathutils import Matrix, Vector

from ...model_runtime.estimation.lighting_estimate import DEFAULT_EYE_HEIGHT
from ..bpy_utils.baked_curves import get_animated_indices
from ..data.addon_state import suppress_property_updates
from ..data.properties import get_settings
from ..data.scene_objects import get_metres_per_unit, get_owned_objects
from ..data.scene_state import get_estimate
from ..plate.camera_conversion import find_user_camera, get_camera_data, get_pose
from . import proxy_geometry, shadow_catcher
from .object_roles import ANCHOR_KEY, represents_plate

# In eye heights.
_MAX_CLIP_START = 0.1
_MIN_CLIP_END = 1000


def set_default_eye_height(scene: Scene) -> None:
    """Set Eye Height to the estimate's, in scene units, unless the user has set it. `apply_eye_height` must follow."""
    settings = get_settings(scene)
    if not settings.is_eye_height_set:
        metres = DEFAULT_EYE_HEIGHT if settings.use_scene_camera else get_estimate(scene).eye_height
        with suppress_property_updates():
            settings.eye_height = metres / get_metres_per_unit(scene)


def extend_clip_range(scene: Scene) -> None:
    """Extend the matched camera's clip range, if necessary, to cover the ground at the scene's scale."""
    settings = get_settings(scene)
    if settings.camera:
        camera_data = get_camera_data(settings.camera)
        camera_data.clip_start = min(camera_data.clip_start, _MAX_CLIP_START * settings.eye_height)
        camera_data.clip_end = max(camera_data.clip_end, _MIN_CLIP_END * settings.eye_height)


def apply_eye_height(scene: Scene) -> bool:
    """Scale the scene from the last applied Eye Height to the current one. Return False if planes need a rebuild."""
    settings = get_settings(scene)
    previous_height = settings.applied_eye_height or settings.eye_height
    pivot = _find_pivot(scene, previous_height)
    settings.applied_eye_height = settings.eye_height
    if pivot is None or previous_height == settings.eye_height:
        return True
    factor = settings.eye_height / previous_height
    scaling = Matrix.Translation(pivot[:]) @ Matrix.Scale(factor, 4) @ Matrix.Translation((-pivot)[:])
    _move_user_objects(scene, scaling, factor)
    proxy_geometry.scale_proxy(scene, scaling, factor)
    if settings.camera:
        settings.camera.location = scaling @ settings.camera.location
        extend_clip_range(scene)
    return not settings.has_composite or shadow_catcher.scale_planes(scene, scaling, factor)


def _find_pivot(scene: Scene, previous_height: float) -> Vector | None:
    """Return the world-space point that a change of Eye Height leaves fixed, or None if it has no effect."""
    settings = get_settings(scene)
    has_estimated_camera = bool(settings.camera and not settings.quarters)
    if has_estimated_camera or not settings.use_scene_camera:
        camera_object = settings.camera or find_user_camera(scene)
        return Vector((*get_pose(camera_object)[:2, 3], 0)) if camera_object else None
    # The ground of the user's camera is at z = 0, or else an eye height below that camera.
    if settings.ground is None or settings.ground.location.z == 0:
        return None
    return settings.ground.location + Vector((0, 0, previous_height))


def _move_user_objects(scene: Scene, scaling: Matrix, factor: float) -> None:
    """Scale catchers and holdouts. Placed objects keep their size, and move with the point that they stand on."""
    affected_objects = {
        scene_object
        for scene_object in scene.objects
        if scene_object.is_editable and (represents_plate(scene_object) or scene_object.get(ANCHOR_KEY) is not None)
    } - set(get_owned_objects(scene))
    # Every pose is read before any object moves.
    poses = {member: Matrix(get_pose(member).tolist()) for member in affected_objects}
    for member, pose in poses.items():
        if _has_ancestor_in(member, affected_objects):
            continue
        is_scaled = represents_plate(member)
        anchor = pose.translation if is_scaled else pose @ Vector(member[ANCHOR_KEY])
        parent_from_world = (member.matrix_basis @ pose.inverted_safe()).to_3x3()
        offset = parent_from_world @ (scaling @ anchor - anchor)
        # Keyframes would overwrite a change of the transform itself, but not of the delta transform.
        location = member.delta_location if get_animated_indices(member, "location") else member.location
        location[:] = location + offset
        if is_scaled:
            scale = member.delta_scale if get_animated_indices(member, "scale") else member.scale
            scale[:] = scale * factor


def _has_ancestor_in(scene_object: Object, candidates: set[Object]) -> bool:
    parent = scene_object.parent
    return parent is not None and (parent in candidates or _has_ancestor_in(parent, candidates))
