"""The proxy's two objects: a shadow catcher for the plate's surfaces, and a holdout for their outlines.

Cycles lets a shadow catcher hide objects even where its material is transparent, so the outlines, which are cut by a
texture, need an object of their own. Neither blocks shadow rays: the canopy casts the plate's shadows.
"""

import io
from typing import cast

import bpy
import numpy as np
import PIL.Image
from bpy.types import Image, Mesh, NodesModifier, NodeSocket, NodeTree, Object, Scene
from mathutils import Matrix

from ...model_runtime.geometry.camera import Viewpoint
from ...model_runtime.reconstruction.proxy_mesh import Proxy, QuadMesh
from ..bpy_utils.colour_management import create_data_image, get_scene_from_rec709
from ..bpy_utils.narrowing import require
from ..bpy_utils.node_builder import NodeInput, NodeTreeBuilder
from ..bpy_utils.node_updater import update_node_tree
from ..bpy_utils.ownership import is_owned, mark_owned
from ..data.properties import get_settings
from ..data.scene_objects import ObjectProperty, ensure_mesh_object, release_shader, remove_object
from .object_roles import LIGHT_RAY_FLAGS
from .occlusion_matte import BEHIND_THRESHOLD, FRONT_THRESHOLD

PROXY_PROPERTIES: tuple[ObjectProperty, ...] = ("proxy", "occluder")
UV_LAYER = "UVMap"
_MODIFIER_NAME = "Deep Sky"
_CARD_DEPTH = 0.15
"""In eye heights. The regions that are painted in front lie on a card at this depth."""
_MAX_CARD_DISTANCE = 0.4
# In eye heights. The estimated light already includes distant surroundings, so only near surfaces alter it.
_FULL_LIGHT_DISTANCE = 1.0
_MAX_LIGHT_DISTANCE = 2.0
_MAX_CATCHING_DISTANCE = 20.0
"""From the camera. Farther surfaces only occlude: their depth is too unsure for shadows, and they would catch noise."""
_BOUNDS_EXTENT = 20_000.0
"""The viewport draws the objects as bounding boxes. Two loose vertices move their edges beyond the clip range."""


def _write_mesh(mesh: Mesh, quads: QuadMesh) -> None:
    positions = np.vstack([quads.positions, np.full(3, -_BOUNDS_EXTENT), np.full(3, _BOUNDS_EXTENT)])
    mesh.clear_geometry()
    mesh.vertices.add(len(positions))
    mesh.loops.add(quads.faces.size)
    mesh.polygons.add(len(quads.faces))
    mesh.vertices.foreach_set("co", positions.astype(np.float32).ravel())
    mesh.loops.foreach_set("vertex_index", quads.faces.astype(np.int32).ravel())
    mesh.polygons.foreach_set("loop_start", np.arange(0, quads.faces.size, 4, dtype=np.int32))
    uv = (0, 1) + quads.image_points[quads.faces] * (1, -1)
    layer = mesh.uv_layers.get(UV_LAYER) or mesh.uv_layers.new(name=UV_LAYER)
    require(layer).uv.foreach_set("vector", uv.astype(np.float32).ravel())
    mesh.update(calc_edges=True)


def _create_card(viewpoint: Viewpoint) -> QuadMesh:
    corners = np.array([(0.0, 0), (0, 1), (1, 1), (1, 0)])
    return QuadMesh(viewpoint.camera.get_rays(corners, viewpoint.aspect) * _CARD_DEPTH, corners, np.arange(4)[None])


def _build_object(scene: Scene, property_name: ObjectProperty, quads: QuadMesh) -> tuple[Object, NodeTree]:
    mesh_object, tree = ensure_mesh_object(scene, property_name)
    mesh_object.display_type = "BOUNDS"
    if is_owned(require(mesh_object.data)):
        _write_mesh(cast(Mesh, mesh_object.data), quads)
    return mesh_object, tree


def _create_edge_image(matte: np.ndarray) -> Image:
    """Return a packed 8-bit image of (H, W) `matte`. Blender's own packing encodes RGBA, which is ten times slower."""
    stream = io.BytesIO()
    PIL.Image.fromarray((matte * 255 + 0.5).astype(np.uint8)).save(stream, "PNG", compress_level=1)
    image = bpy.data.images.new("Deep Sky Edges", 1, 1, is_data=True)
    image.pack(data=stream.getvalue(), data_len=stream.tell())
    image.source = "FILE"
    return mark_owned(image)


def _add_texture(builder: NodeTreeBuilder, name: str, image: Image) -> NodeSocket:
    uv = builder.add_node("ShaderNodeAttribute", attribute_name=UV_LAYER).outputs["Vector"]
    return builder.add_node("ShaderNodeTexImage", {0: uv}, name, image=image, extension="EXTEND").outputs[0]


def _add_mix_shader(builder: NodeTreeBuilder, opacity: NodeSocket, shader: NodeSocket) -> NodeSocket:
    transparent = builder.add_node("ShaderNodeBsdfTransparent").outputs[0]
    return builder.add_node("ShaderNodeMixShader", {0: opacity, 1: transparent, 2: shader}).outputs[0]


def _add_surface_nodes(builder: NodeTreeBuilder, radiance_image: Image, is_reflected: bool) -> None:
    """Camera rays see a matte catcher. Glossy rays, and short diffuse rays, see the plate's own radiance."""
    builder.begin_section("Plate")
    radiance = _add_texture(builder, "Radiance", radiance_image)
    light_path = builder.add_node("ShaderNodeLightPath").outputs

    builder.begin_section("Range")
    incoming = builder.add_node("ShaderNodeNewGeometry").outputs["Incoming"]
    ray = builder.add_vector_math("MULTIPLY", incoming, light_path["Ray Length"])
    local_ray = builder.add_node("ShaderNodeVectorTransform", {0: ray}).outputs[0]
    distance = builder.add_math("SQRT", builder.add_vector_math("DOT_PRODUCT", local_ray, local_ray))
    fade_range: dict[int | str, NodeInput] = {0: distance, 1: _MAX_LIGHT_DISTANCE, 2: _FULL_LIGHT_DISTANCE}
    proximity = builder.add_node("ShaderNodeMapRange", fade_range).outputs[0]
    is_direct = builder.add_math("LESS_THAN", light_path["Diffuse Depth"], 0.5)
    opacity = builder.add_mix(is_direct, proximity, (float(is_reflected),) * 3)

    builder.begin_section("Surface")
    emission = builder.add_node("ShaderNodeEmission", {0: radiance}).outputs[0]
    indirect = _add_mix_shader(builder, opacity, emission)
    # The shadow pass is a ratio, in which the albedo cancels if it is not black.
    albedo = builder.add_vector_math("MINIMUM", builder.add_vector_math("ADD", radiance, 0.1), 0.8)
    diffuse = builder.add_node("ShaderNodeBsdfDiffuse", {0: albedo}).outputs[0]
    is_near = builder.add_math("LESS_THAN", distance, _MAX_CATCHING_DISTANCE)
    catcher = builder.add_node("ShaderNodeMixShader", {0: is_near, 1: emission, 2: diffuse}).outputs[0]
    shader = builder.add_node("ShaderNodeMixShader", {0: light_path["Is Camera Ray"], 1: indirect, 2: catcher})
    builder.add_node("ShaderNodeOutputMaterial", {0: shader.outputs[0]})


def _add_occluder_nodes(builder: NodeTreeBuilder, edge_image: Image, matte: Image) -> None:
    builder.begin_section("Opacity")
    edges = _add_texture(builder, "Edges", edge_image)
    front_range: dict[int | str, NodeInput] = {0: _add_texture(builder, "Occlusion", matte), 1: FRONT_THRESHOLD, 2: 1}
    front = builder.add_node("ShaderNodeMapRange", front_range).outputs[0]
    position = builder.add_node("ShaderNodeTexCoord").outputs["Object"]
    squared_distance = builder.add_vector_math("DOT_PRODUCT", position, position)
    is_rim = builder.add_math("GREATER_THAN", squared_distance, _MAX_CARD_DISTANCE**2)
    opacity = builder.add_math("MAXIMUM", front, builder.add_math("MULTIPLY", edges, is_rim))

    builder.begin_section("Surface")
    shader = _add_mix_shader(builder, opacity, builder.add_node("ShaderNodeHoldout").outputs[0])
    builder.add_node("ShaderNodeOutputMaterial", {0: shader})


def remove_modifier(mesh_object: Object) -> None:
    if modifier := mesh_object.modifiers.get(_MODIFIER_NAME):
        mesh_object.modifiers.remove(modifier)


def add_modifier(mesh_object: Object) -> NodeTreeBuilder:
    """Give the object a new Geometry Nodes modifier in place of its last, and return the builder of its empty group."""
    tree = mark_owned(require(bpy.data.node_groups.new(mesh_object.name, "GeometryNodeTree")))
    for direction in ("INPUT", "OUTPUT"):
        require(tree.interface).new_socket("Geometry", in_out=direction, socket_type="NodeSocketGeometry")  # type: ignore[arg-type]
    remove_modifier(mesh_object)
    cast(NodesModifier, mesh_object.modifiers.new(_MODIFIER_NAME, "NODES")).node_group = tree
    return NodeTreeBuilder(tree)


def _delete_faces_behind(mesh_object: Object, matte: Image) -> None:
    """Add a modifier that deletes the faces where `matte` is black, so that a brush stroke takes effect at once."""
    builder = add_modifier(mesh_object)
    uv = builder.add_node("GeometryNodeInputNamedAttribute", {0: UV_LAYER}, data_type="FLOAT_VECTOR").outputs[0]
    texture = builder.add_node("GeometryNodeImageTexture", {"Vector": uv}, extension="EXTEND")
    texture.inputs["Image"].default_value = matte  # type: ignore[attr-defined]
    position = builder.add_node("GeometryNodeInputPosition").outputs[0]
    squared_distance = builder.add_vector_math("DOT_PRODUCT", position, position)
    is_proxy = builder.add_math("GREATER_THAN", squared_distance, _MAX_CARD_DISTANCE**2)
    is_behind = builder.add_math("LESS_THAN", texture.outputs[0], BEHIND_THRESHOLD)
    geometry = builder.add_node("NodeGroupInput").outputs[0]
    selection = builder.add_math("MULTIPLY", is_behind, is_proxy)
    deletion = builder.add_node("GeometryNodeDeleteGeometry", {0: geometry, 1: selection}, domain="FACE")
    builder.add_node("NodeGroupOutput", {0: deletion.outputs[0]})
    builder.arrange_nodes()


def select_kept_faces(positions: np.ndarray, uv: np.ndarray, matte_pixels: np.ndarray) -> np.ndarray:
    """Return which faces `_delete_faces_behind` keeps, given (F, 3) and (F, 2) centres and the (H, W, 3) matte."""
    rows = ((1 - uv[:, 1]) * (matte_pixels.shape[0] - 1)).round().astype(int)
    columns = (uv[:, 0] * (matte_pixels.shape[1] - 1)).round().astype(int)
    is_card = np.linalg.norm(positions, axis=1) <= _MAX_CARD_DISTANCE
    return is_card | (matte_pixels[rows, columns].mean(1) >= BEHIND_THRESHOLD)


def build_proxy_objects(
    scene: Scene, viewpoint: Viewpoint, proxy: Proxy, radiance: np.ndarray, matte: Image | None
) -> None:
    """Build both objects at the camera, scaled by the eye height.

    Args:
        scene: Supplies the image for reflections, if any, which then replaces the proxy in them.
        viewpoint: The plate's viewpoint.
        proxy: The meshes, in eye heights.
        radiance: Shape (H, W, 3), linear Rec.709, laid out like `proxy.matte`.
        matte: The user's occlusion matte, if the plate has one.
    """
    settings = get_settings(scene)
    surface, tree = _build_object(scene, "proxy", proxy.surface)
    surface.location[:] = viewpoint.position
    surface.rotation_euler[:] = (0, 0, -viewpoint.heading)
    surface.scale[:] = (viewpoint.eye_height,) * 3
    surface.is_shadow_catcher = True
    surface.visible_shadow = False
    settings.proxy_material.cycles.emission_sampling = "NONE"
    with update_node_tree(tree) as builder:
        radiance_image = create_data_image("Deep Sky Proxy", radiance @ get_scene_from_rec709().T)
        _add_surface_nodes(builder, radiance_image, settings.reflection_image is None)

    quads = QuadMesh.concatenate([proxy.rim, _create_card(viewpoint)]) if matte else proxy.rim
    occluder, tree = _build_object(scene, "occluder", quads)
    occluder.parent = surface
    for flag in LIGHT_RAY_FLAGS:
        setattr(occluder, flag, False)
    with update_node_tree(tree) as builder:
        edge_image = _create_edge_image(proxy.matte)
        # Every photo of a collection needs the same nodes, each with an image.
        neutral_pixels = np.full((4, 4, 1), 0.5)
        _add_occluder_nodes(builder, edge_image, matte or create_data_image("Deep Sky Neutral", neutral_pixels, False))
    for mesh_object in (surface, occluder):
        if matte:
            _delete_faces_behind(mesh_object, matte)
        else:
            remove_modifier(mesh_object)
    update_visibility(scene)


def update_visibility(scene: Scene) -> bool:
    """Apply Scene Geometry to the existing objects. Return False if it is on and they are missing."""
    settings = get_settings(scene)
    proxy_objects = [getattr(settings, name) for name in PROXY_PROPERTIES]
    for proxy_object in filter(None, proxy_objects):
        proxy_object.hide_render = not settings.use_geometry
        proxy_object.hide_viewport = not settings.use_geometry
    return all(proxy_objects) or not settings.use_geometry


def scale_proxy(scene: Scene, scaling: Matrix, factor: float) -> None:
    """Apply a uniform world-space `scaling` by `factor`."""
    if surface := get_settings(scene).proxy:
        surface.location = scaling @ surface.location
        surface.scale *= factor


def remove_proxy(scene: Scene) -> None:
    for name in reversed(PROXY_PROPERTIES):
        remove_object(scene, name)
        release_shader(scene, f"{name}_material")
