"""Migration of scenes stored in format 1, whose ownership marks do not distinguish originals from copies."""

from collections.abc import Container

import bpy
from bpy.types import ID, Camera, NodeTree, Scene

from ..bpy_utils.baked_curves import mark_baked
from ..bpy_utils.camera_backgrounds import ORIGINAL_IMAGE_KEY, find_plate
from ..bpy_utils.compat import IS_BLENDER_5, get_fcurves
from ..bpy_utils.node_updater import NODE_KEY, SINGLETON_TYPES
from ..bpy_utils.ownership import FORMAT_1_MARK, OWNERSHIP_KEY, mark_owned
from .addon_state import suppress_property_updates
from .composite_properties import MASK_PLATE_KEY
from .properties import get_settings

SCENE_FORMAT = 2
_GENERATED_NODE_WIDTH = 170
"""Format 1 does not mark generated nodes, but gives them this width, which is no node type's default."""
_BAKED_LAMP_PATHS = ("rotation_euler", "energy", "color", "angle")
_BAKED_WORLD_NODES = ("Sun Azimuth", "Sky Number", "Sky Level", "White Ground")


def migrate_scenes() -> None:
    """Migrate every scene that has the add-on's data. What a scene's pointers reach is owned, and the rest is not."""
    for scene in bpy.data.scenes:
        if IS_BLENDER_5 and scene.is_editable:
            # Blender 5 also loads a 4.5 file's settings as a custom property, whose pointers would stay users forever.
            scene.pop("deepsky", None)
        settings = get_settings(scene)
        if settings.format < SCENE_FORMAT and settings.world and scene.is_editable:
            _migrate_scene(scene)
            settings.format = SCENE_FORMAT


def _migrate_mark(datablock: ID | None) -> None:
    if datablock is not None and datablock.get(OWNERSHIP_KEY) == FORMAT_1_MARK:
        mark_owned(datablock)
        _migrate_action(datablock)


def _migrate_action(datablock: ID) -> None:
    if animation_data := getattr(datablock, "animation_data", None):
        _migrate_mark(animation_data.action)


def _migrate_tree(tree: NodeTree) -> None:
    _migrate_action(tree)
    for node in tree.nodes:
        if node.width != _GENERATED_NODE_WIDTH or node.get(OWNERSHIP_KEY) is not None:
            continue
        mark_owned(node)
        if node.parent:
            mark_owned(node.parent)
        if node.bl_idname in SINGLETON_TYPES:
            node[NODE_KEY] = node.bl_idname
        elif node.label == node.name:
            node[NODE_KEY] = node.name
        _migrate_mark(getattr(node, "image", None))


def _migrate_baked_curves(datablock: ID, paths: Container[str]) -> None:
    """Mark the curves whose path, up to the first property access, is in `paths`."""
    fcurves = get_fcurves(datablock) or ()
    mark_baked(datablock, [fcurve for fcurve in fcurves if fcurve.data_path.partition(".")[0] in paths])


def _migrate_scene(scene: Scene) -> None:
    settings = get_settings(scene)
    for owned_object in filter(None, (settings.lamp, settings.camera, settings.ground, settings.canopy)):
        _migrate_mark(owned_object)
        _migrate_mark(owned_object.data)
    for plane, property_name in ((settings.ground, "ground_material"), (settings.canopy, "canopy_material")):
        material = plane.data.materials[0] if plane and plane.data.materials else None
        if material and material.get(OWNERSHIP_KEY) is not None:
            setattr(settings, property_name, material)
    for datablock in filter(None, (settings.world, settings.ground_material, settings.canopy_material)):
        _migrate_mark(datablock)
        _migrate_tree(datablock.node_tree)
    if settings.compositor:
        _migrate_mark(settings.compositor)
        _migrate_tree(settings.compositor)
        # Blender 5 converts a 4.5 scene's tree to a node group, and its Composite node to an unmarked output.
        for tree in bpy.data.node_groups:
            marks = {node.get(OWNERSHIP_KEY) for node in tree.nodes if node.type != "GROUP_OUTPUT"}
            if marks == {FORMAT_1_MARK} and tree.contains_tree(settings.compositor):
                mark_owned(tree)
    if scene_tree := getattr(scene, "node_tree", None):
        # The user's duplicates of these nodes come later in the list.
        marked_nodes = [node for node in scene_tree.nodes if node.get(OWNERSHIP_KEY) == FORMAT_1_MARK]
        for node in {node.type: node for node in reversed(marked_nodes)}.values():
            mark_owned(node)
    for camera_object in scene.objects:
        if isinstance(camera_object.data, Camera):
            for entry in camera_object.data.background_images:
                if entry.image and entry.image.get(ORIGINAL_IMAGE_KEY):
                    _migrate_mark(entry.image)
    masks = [(settings.shade_mask, scene.camera), *((photo.shade_mask, photo.camera) for photo in settings.photos)]
    for mask, mask_camera in masks:
        _migrate_mark(mask)
        if mask and (plate := find_plate(scene, mask_camera)):
            mask[MASK_PLATE_KEY] = plate
    if settings.baked:
        _migrate_baked_curves(settings.world.node_tree, [f'nodes["{name}"]' for name in _BAKED_WORLD_NODES])
        if settings.lamp:
            _migrate_baked_curves(settings.lamp, _BAKED_LAMP_PATHS)
            _migrate_baked_curves(settings.lamp.data, _BAKED_LAMP_PATHS)
    # The objects of a finished composite are not marked as placed, so a new estimate must not change its scale.
    settings.is_eye_height_set = settings.has_composite or settings.is_property_set("eye_height")
    has_estimated_camera = settings.camera and not settings.quarters
    settings.applied_eye_height = settings.camera.location.z if has_estimated_camera else settings.eye_height
    if settings.has_composite:
        with suppress_property_updates():
            settings.use_geometry = False
        settings.composite_plate = find_plate(scene, scene.camera)
