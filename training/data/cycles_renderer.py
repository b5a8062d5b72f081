"""Rendering to NumPy arrays with Cycles, in bpy 5."""

import tempfile
from pathlib import Path
from typing import cast

import bpy
import numpy as np
import OpenImageIO as oiio

from ...deepsky_blender.bpy_utils.narrowing import require
from ...deepsky_blender.bpy_utils.stdout_redirect import suppress_stdout


def create_empty_scene(sample_count: int) -> bpy.types.Scene:
    """Reset Blender, and return a Cycles scene with only a camera and a world."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = require(bpy.context.scene)
    scene.render.engine = "CYCLES"  # type: ignore[assignment]
    scene.render.use_persistent_data = True
    scene.render.use_compositing = False
    scene.render.use_sequencer = False
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.render.image_settings.color_mode = "RGBA"
    scene.render.image_settings.exr_codec = "NONE"
    scene.cycles.samples = sample_count  # type: ignore[attr-defined]
    scene.cycles.use_adaptive_sampling = False  # type: ignore[attr-defined]
    scene.cycles.use_denoising = False  # type: ignore[attr-defined]
    camera = bpy.data.cameras.new("Camera")
    camera.clip_end = 1e4
    camera.panorama_type = "EQUIRECTANGULAR"
    scene.camera = add_object(scene, camera)
    scene.world = bpy.data.worlds.new("World")
    return scene


def add_object(scene: bpy.types.Scene, data: bpy.types.ID) -> bpy.types.Object:
    scene_object = bpy.data.objects.new(data.name, data)
    scene.collection.objects.link(scene_object)
    return scene_object


def add_node[NodeType: bpy.types.Node](
    tree: bpy.types.NodeTree, node_type: type[NodeType], *inputs: bpy.types.NodeSocket
) -> NodeType:
    """Add a node, and link `inputs` to its first input sockets."""
    node = cast(NodeType, tree.nodes.new(node_type.__name__))
    for source, target in zip(inputs, node.inputs):
        tree.links.new(source, target)
    return node


def add_world_texture[NodeType: bpy.types.Node](scene: bpy.types.Scene, node_type: type[NodeType]) -> NodeType:
    """Add a texture node that drives the colour of the world's background."""
    tree = require(require(scene.world).node_tree)
    texture = add_node(tree, node_type)
    tree.links.new(texture.outputs[0], tree.nodes["Background"].inputs[0])
    return texture


def render_image(scene: bpy.types.Scene, row_count: int, column_count: int) -> np.ndarray:
    """Return the (row_count, column_count, 4) linear RGBA render of a scene from `create_empty_scene`."""
    scene.render.resolution_x = column_count
    scene.render.resolution_y = row_count
    with tempfile.TemporaryDirectory() as temporary_directory, suppress_stdout():
        scene.render.filepath = str(Path(temporary_directory) / "render.exr")
        bpy.ops.render.render(write_still=True)
        return require(oiio.ImageBuf(scene.render.filepath).get_pixels(oiio.FLOAT))


def render_panorama(scene: bpy.types.Scene, position: np.ndarray, heading: float, row_count: int) -> np.ndarray:
    """Return the (row_count, 2 * row_count, 3) map at `position`, centred on `heading`, clockwise radians from +Y."""
    camera_object = require(scene.camera)
    camera_object.location = position.tolist()
    camera_object.rotation_euler = (np.pi / 2, 0, -heading)
    cast(bpy.types.Camera, camera_object.data).type = "PANO"
    return render_image(scene, row_count, 2 * row_count)[..., :3]
