"""Placement on the plate's ground: the user's objects, the built-in objects and additional shadow catchers."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import cast

import bmesh
import bpy
import numpy as np
from bmesh.types import BMesh
from bpy.types import Mesh, Object, Scene
from mathutils import Matrix, Vector

from ...model_runtime.errors import ValidationError
from ...model_runtime.geometry.camera import Viewpoint
from ...model_runtime.geometry.equirectangular import angles_to_direction, direction_to_angles
from ..bpy_utils.compat import get_node_tree
from ..bpy_utils.narrowing import require
from ..bpy_utils.node_builder import NodeInput, set_socket_value
from .object_roles import ANCHOR_KEY, set_role

MIN_POINT_DISTANCE = 1e-4
"""In scene units. Two picked ground points that are closer than this coincide."""
_PAWN_PROFILE = (
    (0, 0),
    (0.27, 0),
    (0.28, 0.05),
    (0.25, 0.1),
    (0.17, 0.16),
    (0.1, 0.4),
    (0.08, 0.6),
    (0.17, 0.63),
    (0.08, 0.67),
)
"""(radius, height) in metres."""
_PREFERRED_IMAGE_POINT = (0.5, 0.83)
_LOWEST_IMAGE_POINT = (0.5, 0.94)
# In eye heights. Beyond the preferred distance, an object moves closer if it stays in the frame.
_PREFERRED_MAX_DISTANCE = 4.0
_MAX_DISTANCE = 15.0
_REFERENCE_MATERIALS: dict[str, dict[str, NodeInput]] = {
    "Grey Ball": {"Base Color": (0.18, 0.18, 0.18, 1), "Specular IOR Level": 0},
    "Chrome Ball": {"Base Color": (0.9, 0.9, 0.9, 1), "Metallic": 1, "Roughness": 0},
}


def find_default_position(viewpoint: Viewpoint) -> np.ndarray:
    """Return the world-space ground point, shape (3,), in or nearest to the lower middle of the frame."""
    azimuths, elevations = direction_to_angles(viewpoint.get_rays([_PREFERRED_IMAGE_POINT, _LOWEST_IMAGE_POINT]))
    preferred_distance, nearest_distance = 1 / np.tan(np.maximum(-elevations, 1e-3))
    distance = min(preferred_distance, max(nearest_distance, _PREFERRED_MAX_DISTANCE), _MAX_DISTANCE)
    return viewpoint.position + (distance * angles_to_direction(azimuths[0], 0.0) - (0, 0, 1)) * viewpoint.eye_height


def place_objects(objects: Iterable[Object], position: np.ndarray) -> None:
    """Translate objects and their children so that the bottom centre of their bounding box is at `position`."""
    hierarchy = {member for root in objects for member in (root, *root.children_recursive)}
    corners: list[Vector] = []
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        instanced_object = require(instance.object)
        if instanced_object.type == "MESH" and (instance.parent or instanced_object).original in hierarchy:
            corners += [instance.matrix_world @ Vector(corner) for corner in instanced_object.bound_box]
    if not corners:
        raise ValidationError("There is no mesh to place. Select the object first.")
    minimum = np.array(corners).min(0)
    maximum = np.array(corners).max(0)
    translation = Matrix.Translation(position - np.append((minimum + maximum)[:2] / 2, minimum[2]))
    for member in hierarchy:
        if member.parent not in hierarchy:
            member.matrix_world = translation @ member.matrix_world
            member[ANCHOR_KEY] = member.matrix_world.inverted_safe() @ Vector(position.tolist())


def _add_mesh_object(scene: Scene, name: str, geometry: BMesh, shader_inputs: dict[str, NodeInput]) -> Object:
    """Add a smooth-shaded object with a Principled material, and free `geometry`."""
    mesh = bpy.data.meshes.new(name)
    geometry.to_mesh(mesh)
    geometry.free()
    mesh.shade_smooth()
    material = bpy.data.materials.new(name)
    mesh.materials.append(material)
    shader = next(node for node in get_node_tree(material).nodes if node.type == "BSDF_PRINCIPLED")
    for input_name, value in shader_inputs.items():
        set_socket_value(shader.inputs[input_name], value)
    mesh_object = bpy.data.objects.new(name, mesh)
    scene.collection.objects.link(mesh_object)
    return mesh_object


def _add_sphere(geometry: BMesh, radius: float, centre_height: float) -> None:
    translation = Matrix.Translation((0, 0, centre_height))
    bmesh.ops.create_uvsphere(geometry, u_segments=64, v_segments=32, radius=radius, matrix=translation)


def add_pawn(scene: Scene) -> Object:
    """Add the built-in object, which is one metre tall."""
    geometry = bmesh.new()
    vertices = [geometry.verts.new((radius, 0, height)) for radius, height in _PAWN_PROFILE]
    edges = [geometry.edges.new(pair) for pair in pairwise(vertices)]
    bmesh.ops.spin(geometry, geom=[*edges], axis=(0, 0, 1), angle=2 * np.pi, steps=64)
    bmesh.ops.remove_doubles(geometry, verts=list(geometry.verts), dist=1e-5)
    bmesh.ops.recalc_face_normals(geometry, faces=list(geometry.faces))
    _add_sphere(geometry, radius=0.18, centre_height=0.82)
    pawn = _add_mesh_object(scene, "Pawn", geometry, {"Base Color": (0.4, 0.38, 0.35, 1), "Roughness": 0.3})
    cast(Mesh, pawn.data).set_sharp_from_angle(angle=0.9)
    return pawn


def add_reference_balls(scene: Scene, viewpoint: Viewpoint, position: np.ndarray) -> list[Object]:
    """Add an 18% grey ball and a chrome ball on either side of the world-space `position`."""
    radius = 0.16 * viewpoint.eye_height
    right = viewpoint.camera.get_axes(viewpoint.heading)[0] * (1, 1, 0)
    balls = []
    for side, (name, shader_inputs) in zip((-1, 1), _REFERENCE_MATERIALS.items()):
        geometry = bmesh.new()
        _add_sphere(geometry, radius, centre_height=radius)
        ball = _add_mesh_object(scene, name, geometry, shader_inputs)
        ball.location = Vector(position + 2.6 * side * radius * right)
        ball[ANCHOR_KEY] = (0.0, 0.0, 0.0)
        balls.append(ball)
    return balls


def add_catcher(
    scene: Scene, viewpoint: Viewpoint, image_points: Sequence[tuple[float, float]], tilt: float, step_count: int
) -> Object:
    """Add a shadow catcher that rises away from the camera.

    Args:
        scene: Receives the object.
        viewpoint: The plate's viewpoint.
        image_points: Both ends of the bottom edge, then a point on the top edge. (u, v) in [0, 1] from the top left.
        tilt: Radians from horizontal.
        step_count: The number of stair steps, or 0 for a plane.
    """
    start, end = viewpoint.unproject_to_ground(image_points[:2])
    away = np.cross(end - start, (0, 0, 1))
    if np.linalg.norm(away) < MIN_POINT_DISTANCE:
        raise ValidationError("The first two points are the same. Click both ends of the bottom edge.")
    away *= np.copysign(1 / np.linalg.norm(away), away @ (start - viewpoint.position))
    slope = np.cos(tilt) * away + (0, 0, np.sin(tilt))
    normal = np.cross(end - start, slope)
    ray = viewpoint.get_rays(image_points[2])
    ray_distance = (start - viewpoint.position) @ normal / (ray @ normal)
    rise = slope * ((viewpoint.position + ray_distance * ray - start) @ slope)
    if ray_distance < 0 or rise[2] <= 0:
        raise ValidationError(
            f"The third point is not on that slope of {np.degrees(tilt):.0f}°. Click above the edge, or increase Tilt."
        )
    segments = [rise * (0, 0, 1) / step_count, rise * (1, 1, 0) / step_count] * step_count if step_count else [rise]
    offsets = np.cumsum([np.zeros(3), *segments], 0)
    vertices = [tuple(endpoint + offset) for offset in offsets for endpoint in (start, end)]
    faces = [(2 * index, 2 * index + 1, 2 * index + 3, 2 * index + 2) for index in range(len(segments))]
    mesh = bpy.data.meshes.new("Catcher")
    mesh.from_pydata(vertices, [], faces)
    catcher = bpy.data.objects.new("Catcher", mesh)
    scene.collection.objects.link(catcher)
    catcher.display_type = "WIRE"
    # The flag is set first, so that the object is still a catcher after Remove has reverted its role.
    catcher.is_shadow_catcher = True
    set_role(scene, catcher, "CATCHER")
    return catcher
