"""The point at which an object stands when the user clicks the plate: on the ground, the proxy or a catcher."""

from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Scene
from mathutils import Matrix, Vector
from mathutils.bvhtree import BVHTree

from ...model_runtime.geometry.camera import Viewpoint
from ..data.properties import get_settings
from .object_placement import find_default_position
from .object_roles import represents_plate

_MIN_SUPPORT_NORMAL_Z = 0.6
# In eye heights.
_WALL_CLEARANCE = 0.25
_PROBE_OFFSETS = np.array([(0, 0, 0.05), (-0.18, 0, 0.05), (0.18, 0, 0.05), (0, 0, 0.3), (0, 0, 0.6)])
"""Points on an object of about a metre: to the right, forwards and up from where it stands."""
_WALL_PROBE_OFFSETS = np.array([(0, 0, 1.4), (-0.6, 0, 0.3), (0.6, 0, 0.3)])
_MAX_GROUND_DISTANCE = 100
_SEARCH_OFFSETS = [(right, down) for down in (0, 0.05, 0.1) for right in (0, -0.1, 0.1, -0.2, 0.2, -0.3, 0.3)]
"""From the default position, as fractions of the frame, in order of preference."""
_NORMAL_SAMPLE_OFFSETS = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)]) * 0.008


@dataclass(frozen=True)
class _Hit:
    """In world space. `normal` faces the camera."""

    position: np.ndarray
    normal: np.ndarray
    is_proxy: bool


class _PlateSurfaces:
    """The rendered meshes that represent the plate, as the plate's camera sees them."""

    def __init__(self, scene: Scene, viewpoint: Viewpoint) -> None:
        self._viewpoint = viewpoint
        depsgraph = bpy.context.evaluated_depsgraph_get()
        proxy = get_settings(scene).proxy
        self._trees: list[tuple[BVHTree, Matrix, bool]] = [
            (BVHTree.FromObject(member, depsgraph), member.matrix_world.copy(), member == proxy)
            for member in scene.objects
            if member.type == "MESH" and (member == proxy or represents_plate(member))
            if member.visible_get() and not member.hide_render
        ]

    def cast_ray(self, direction: np.ndarray) -> _Hit | None:
        """Return the first hit above the ground. The user's meshes are exact, so they precede the proxy."""
        origin = Vector(self._viewpoint.position.tolist())
        hits = []
        for tree, pose, is_proxy in self._trees:
            inverse = pose.inverted_safe()
            location, normal, _, _ = tree.ray_cast(inverse @ origin, inverse.to_3x3() @ Vector(direction.tolist()))
            if location is not None and normal is not None and (pose @ location).z > self._viewpoint.ground_height:
                world_normal = np.array((inverse.to_3x3().transposed() @ normal).normalized())
                hits.append(
                    _Hit(np.array(pose @ location), world_normal * -np.sign(world_normal @ direction), is_proxy)
                )
        return min(hits, key=lambda hit: (hit.is_proxy, hit.position @ direction), default=None)

    def find_hidden(self, position: np.ndarray, offsets: np.ndarray) -> list[bool]:
        """Return whether each point at (N, 3) `offsets` from `position` is behind a surface."""
        viewpoint = self._viewpoint
        right = viewpoint.camera.get_axes(viewpoint.heading)[0] * (1, 1, 0)
        points = position + (offsets[:, :1] * right + offsets * (0, 0, 1)) * viewpoint.eye_height
        rays = points - viewpoint.position
        return [
            (hit := self.cast_ray(ray)) is not None and (hit.position - point) @ ray < 0
            for point, ray in zip(points, rays)
        ]


def pick_position(scene: Scene, viewpoint: Viewpoint, image_point: tuple[float, float]) -> np.ndarray:
    """Return the (3,) world position at which to stand an object.

    A click on something upright means the ground behind it, unless it would hide the whole object, as a wall does.
    The object then stands at its foot.
    """
    surfaces = _PlateSurfaces(scene, viewpoint)
    ray = viewpoint.get_rays(image_point)
    hit = surfaces.cast_ray(ray)
    if hit is None:
        return viewpoint.unproject_to_ground([image_point])[0]
    normal = hit.normal
    if hit.is_proxy:
        neighbours = [surfaces.cast_ray(other) for other in viewpoint.get_rays(image_point + _NORMAL_SAMPLE_OFFSETS)]
        normal = np.median([neighbour.normal for neighbour in neighbours if neighbour], 0)
    if normal[2] > _MIN_SUPPORT_NORMAL_Z or (not hit.is_proxy and normal[2] > 0.1):
        return hit.position
    if ray[2] < -1 / _MAX_GROUND_DISTANCE:
        behind = viewpoint.unproject_to_ground([image_point])[0]
        if not all(surfaces.find_hidden(behind, _WALL_PROBE_OFFSETS)):
            return behind
    foot = hit.position + normal * _WALL_CLEARANCE * viewpoint.eye_height
    return np.array([*foot[:2], viewpoint.ground_height])


def find_open_position(scene: Scene, viewpoint: Viewpoint) -> np.ndarray:
    """Return the default position, or else the nearest point on the ground at which nothing hides an object."""
    surfaces = _PlateSurfaces(scene, viewpoint)
    default_position = find_default_position(viewpoint)
    if not any(surfaces.find_hidden(default_position, _PROBE_OFFSETS)):
        return default_position
    default_point = viewpoint.project_points(default_position)
    for image_point in default_point + np.array(_SEARCH_OFFSETS):
        if image_point[1] < 1 and viewpoint.get_rays(image_point)[2] < -1 / _MAX_GROUND_DISTANCE:
            position = viewpoint.unproject_to_ground([image_point])[0]
            if not any(surfaces.find_hidden(position, _PROBE_OFFSETS)):
                return position
    hit = surfaces.cast_ray(default_position - viewpoint.position)
    if hit is None:
        return default_position
    # Nothing in the lower middle is open ground, so the object stands in front of what is there.
    position = hit.position + hit.normal * (1, 1, 0) * _WALL_CLEARANCE * viewpoint.eye_height
    return position if hit.normal[2] > _MIN_SUPPORT_NORMAL_Z else np.array([*position[:2], viewpoint.ground_height])
