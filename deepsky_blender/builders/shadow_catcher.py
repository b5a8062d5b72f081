"""The ground, a shadow catcher textured with the plate, and the canopy, which casts the plate's own shadows."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from bpy.types import Image, Material, Mesh, Node, NodeSocketFloat, NodeSocketVector, NodeTree, Object, Scene
from mathutils import Matrix, Vector

from ...model_runtime.geometry.camera import Viewpoint
from ..bpy_utils.baked_curves import assign_unless_animated
from ..bpy_utils.colour_management import create_data_image, get_scene_from_rec709
from ..bpy_utils.compat import get_node_tree
from ..bpy_utils.node_builder import set_socket_value
from ..bpy_utils.node_updater import find_owned_node, update_node_tree
from ..bpy_utils.ownership import is_owned
from ..data.properties import get_settings
from ..data.scene_objects import ObjectProperty, ensure_mesh_object, get_metres_per_unit, release_shader, remove_object
from .projection import add_projection
from .sun_light import ensure_lamp

# Half of each plane's width, in eye heights.
_GROUND_EXTENT = 300
_CANOPY_EXTENT = 100
_MAX_LAMP_DISTANCE = 20
"""From the camera, in eye heights."""
_NOISE_CYCLES_PER_METRE = 2
_SHADE_FEATHER_WIDTH = 0.3
"""Shade at the frame's border continues outside it, so that a tall object in a shaded street has no sunlit top."""
_ORIGIN_NODE = "Camera Position"
_GROUND_HEIGHT_NODE = "Ground Height"
_SHADER_TYPE = "ShaderNodeBsdfPrincipled"
_SUN_CONE_ANGLE = np.radians(16)
"""The canopy blocks only the rays within this angle of the sun."""


def _build_plane(
    scene: Scene, property_name: ObjectProperty, half_width: float, local_z: float
) -> tuple[Object, NodeTree]:
    """Make an owned object a square in its local XY plane. Return it, and the nodes of its owned material."""
    plane, tree = ensure_mesh_object(scene, property_name)
    mesh = cast(Mesh, plane.data)
    if not mesh.vertices:
        plane.is_shadow_catcher = True
        plane.display_type = "WIRE" if property_name == "ground" else "BOUNDS"
    if is_owned(mesh):
        mesh.clear_geometry()
        vertices = [(x * half_width, y * half_width, local_z) for x in (-1, 1) for y in (-1, 1)]
        mesh.from_pydata(vertices, [], [(0, 2, 3, 1)])
    return plane, tree


def _find_node(material: Material | None, key: str) -> Node | None:
    return find_owned_node(get_node_tree(material), key) if material else None


def update_gloss(scene: Scene) -> bool:
    """Apply Wet Ground to the existing material. Return False if its shader node is missing."""
    settings = get_settings(scene)
    shader = _find_node(settings.ground_material, _SHADER_TYPE)
    if shader:
        set_socket_value(shader.inputs["Roughness"], 0.3 * (1 - settings.gloss) + 0.03)
        set_socket_value(shader.inputs["Specular IOR Level"], settings.gloss)
    return shader is not None


def update_shade_visibility(scene: Scene) -> bool:
    """Apply Receive Plate's Shadows to the existing canopy. Return False if it is missing."""
    settings = get_settings(scene)
    if settings.canopy:
        settings.canopy.hide_render = not settings.use_shade
        settings.canopy.hide_viewport = not settings.use_shade
    return settings.canopy is not None or not settings.use_shade


def scale_planes(scene: Scene, scaling: Matrix, factor: float) -> bool:
    """Apply a uniform world-space `scaling` by `factor` to the planes. Return False if their nodes are missing."""
    settings = get_settings(scene)
    origin_nodes = [
        _find_node(settings.ground_material, _ORIGIN_NODE),
        _find_node(settings.canopy_material, _ORIGIN_NODE),
    ]
    height_node = _find_node(settings.canopy_material, _GROUND_HEIGHT_NODE)
    if not (all(origin_nodes) and height_node and settings.ground and settings.canopy):
        return False
    for node in filter(None, origin_nodes):
        origin_socket = cast(NodeSocketVector, node.inputs[1])
        set_socket_value(origin_socket, scaling @ Vector(origin_socket.default_value))  # type: ignore[arg-type]
    height_socket = cast(NodeSocketFloat, height_node.inputs[0])
    height_socket.default_value = (scaling @ Vector((0, 0, height_socket.default_value))).z
    settings.ground.location = scaling @ settings.ground.location
    for plane in (settings.ground, settings.canopy):
        if is_owned(plane.data):
            plane.data.transform(Matrix.Scale(factor, 4))
            plane.data.update()
    _centre_lamp(ensure_lamp(scene), settings.ground.location, settings.eye_height)
    return True


def _centre_lamp(lamp: Object, ground_position: Vector, eye_height: float) -> None:
    """Keep the lamp, which is the canopy's parent, near the camera. One that the user has moved nearby stays there."""
    position = ground_position + Vector((0, 0, 2 * eye_height))
    if lamp.location.length == 0 or (lamp.location - position).length > _MAX_LAMP_DISTANCE * eye_height:
        assign_unless_animated(lamp, "location", position)


def build_ground(scene: Scene, viewpoint: Viewpoint, albedo: np.ndarray, mean_albedo: np.ndarray) -> None:
    """Build the ground plane under the camera.

    Args:
        scene: Supplies Wet Ground.
        viewpoint: The plate's viewpoint.
        albedo: Shape (H, W, 3), linear Rec.709. The plate without its lighting.
        mean_albedo: Shape (3,), linear Rec.709. The ground's albedo outside the frame.
    """
    ground, tree = _build_plane(scene, "ground", _GROUND_EXTENT * viewpoint.eye_height, 0)
    ground.location[:] = (*viewpoint.position[:2], viewpoint.ground_height)
    scene_from_rec709 = get_scene_from_rec709()

    with update_node_tree(tree) as builder:
        builder.begin_section("Projected plate")
        position = builder.add_node("ShaderNodeNewGeometry").outputs["Position"]
        direction = builder.add_vector_math("SUBTRACT", position, tuple(viewpoint.position), name=_ORIGIN_NODE)
        albedo_image = create_data_image("Deep Sky Albedo", albedo @ scene_from_rec709.T)
        plate_colour, weight = add_projection(builder, viewpoint, direction, albedo_image)
        noise = builder.add_noise(position, _NOISE_CYCLES_PER_METRE * get_metres_per_unit(scene), 6)
        variation = builder.add_math("ADD", noise, 0.5)
        outside_colour = builder.add_vector_math("MULTIPLY", tuple(scene_from_rec709 @ mean_albedo), variation)
        colour = builder.add_mix(weight, outside_colour, plate_colour)

        builder.begin_section("Surface")
        shader = builder.add_node(_SHADER_TYPE, {"Base Color": colour})
        builder.add_node("ShaderNodeOutputMaterial", {0: shader.outputs[0]})
    update_gloss(scene)


def build_canopy(
    scene: Scene, viewpoint: Viewpoint, shade_mask: Image, other_views: Sequence[tuple[Viewpoint, np.ndarray]] = ()
) -> None:
    """Build an invisible plane that faces the sun and blocks the rays that hit the ground where `shade_mask` is 1.

    The canopy is a shadow catcher too, so its shadow is present both with and without the object and cancels out.
    `other_views` holds the (H, W) shade of a clip's other frames, which applies outside the frame of `viewpoint`.
    """
    lamp = ensure_lamp(scene)
    _centre_lamp(lamp, Vector((*viewpoint.position[:2], viewpoint.ground_height)), viewpoint.eye_height)
    extent = _CANOPY_EXTENT * viewpoint.eye_height
    canopy, tree = _build_plane(scene, "canopy", extent, extent)
    canopy.parent = lamp
    for ray_type in ("camera", "diffuse", "glossy", "transmission", "volume_scatter"):
        setattr(canopy, f"visible_{ray_type}", False)

    with update_node_tree(tree) as builder:
        builder.begin_section("Ray and ground intersection")
        geometry = builder.add_node("ShaderNodeNewGeometry").outputs
        position = geometry["Position"]
        ray = geometry["Incoming"]
        height_offset = builder.add_math(
            "SUBTRACT", viewpoint.ground_height, builder.separate_xyz(position)[2], name=_GROUND_HEIGHT_NODE
        )
        distance = builder.add_math("DIVIDE", height_offset, builder.separate_xyz(ray)[2])
        ground_point = builder.add_vector_math("MULTIPLY_ADD", ray, distance, position)
        direction = builder.add_vector_math("SUBTRACT", ground_point, tuple(viewpoint.position), name=_ORIGIN_NODE)

        builder.begin_section("Projected shade mask")
        shade, weight = add_projection(builder, viewpoint, direction, shade_mask, _SHADE_FEATHER_WIDTH)
        shade = builder.add_math("MULTIPLY", shade, weight)
        for other_viewpoint, other_shade in other_views:
            offset = tuple(viewpoint.position - other_viewpoint.position)
            image = create_data_image("Deep Sky Frame Shade", other_shade[..., None], is_float=False)
            other_value, other_weight = add_projection(
                builder, other_viewpoint, builder.add_vector_math("ADD", direction, offset), image, name=""
            )
            is_better = builder.add_math("GREATER_THAN", other_weight, weight)
            shade = builder.add_mix(is_better, shade, builder.add_math("MULTIPLY", other_value, other_weight))
            weight = builder.add_math("MAXIMUM", weight, other_weight)
        sun_cosine = builder.add_vector_math("DOT_PRODUCT", ray, geometry["Normal"])
        is_sun_ray = builder.add_math("GREATER_THAN", sun_cosine, np.cos(_SUN_CONE_ANGLE))
        opacity = builder.add_math("MULTIPLY", shade, is_sun_ray)
        transparent = builder.add_node("ShaderNodeBsdfTransparent").outputs[0]
        shader = builder.add_node("ShaderNodeMixShader", {0: opacity, 1: transparent})
        builder.add_node("ShaderNodeOutputMaterial", {0: shader.outputs[0]})
    update_shade_visibility(scene)


def remove_planes(scene: Scene) -> None:
    remove_object(scene, "canopy")
    remove_object(scene, "ground")
    release_shader(scene, "canopy_material")
    release_shader(scene, "ground_material")
