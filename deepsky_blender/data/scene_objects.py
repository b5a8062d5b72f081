"""The add-on's datablocks in a scene: those that `scene.deepsky` points to, and the collection of its objects."""

from collections.abc import Callable
from typing import Literal, TypeVar, cast, get_args

import bpy
from bpy.types import ID, Material, Mesh, NodeTree, Object, Scene, World

from ..bpy_utils.baked_curves import is_animated, make_actions_single_user
from ..bpy_utils.compat import get_node_tree
from ..bpy_utils.narrowing import require
from ..bpy_utils.node_updater import has_user_nodes
from ..bpy_utils.ownership import is_owned, is_owned_or_copy, mark_owned, retain_for_user
from .migration import SCENE_FORMAT, migrate_scenes
from .properties import get_settings

ObjectProperty = Literal["lamp", "camera", "ground", "canopy", "proxy", "occluder"]
"""The properties of `scene.deepsky` that point to owned objects. A parent precedes its children."""
OBJECT_PROPERTIES: tuple[ObjectProperty, ...] = get_args(ObjectProperty)
_MATERIAL_PROPERTIES = ("ground_material", "canopy_material", "proxy_material", "occluder_material")

DatablockT = TypeVar("DatablockT", bound=ID)


def get_metres_per_unit(scene: Scene) -> float:
    """Return the length of one Blender unit in metres. Unit Scale has no effect without a unit system."""
    units = require(scene.unit_settings)
    return 1.0 if units.system == "NONE" else units.scale_length


def get_owned_objects(scene: Scene) -> list[Object]:
    settings = get_settings(scene)
    return [owned_object for name in OBJECT_PROPERTIES if (owned_object := getattr(settings, name))]


def is_shared(scene: Scene, property_name: str) -> bool:
    """Return whether another scene points to the same datablock, as a copy of a scene does at first."""
    datablock = getattr(get_settings(scene), property_name)
    return datablock is not None and any(
        other != scene and getattr(get_settings(other), property_name) == datablock for other in bpy.data.scenes
    )


def is_only_composite(scene: Scene, user_object: Object) -> bool:
    """Return whether Remove in `scene` may restore the object: it is editable, and in no other scene's composite."""
    other_scenes = (other for other in user_object.users_scene if other != scene)
    return user_object.is_editable and not any(get_settings(other).has_composite for other in other_scenes)


def copy_datablock(original: DatablockT) -> DatablockT:
    """Return an owned copy that shares no action with the original."""
    duplicate = mark_owned(require(original.copy()))
    animated_datablocks = list(filter(None, (duplicate, getattr(duplicate, "node_tree", None))))
    make_actions_single_user(animated_datablocks)
    for datablock in animated_datablocks:
        # Blender may have copied the action already.
        if (animation_data := getattr(datablock, "animation_data", None)) and animation_data.action:
            mark_owned(animation_data.action)
    return duplicate


def claim_datablocks(scene: Scene) -> None:
    """Make what `scene.deepsky` points to owned by this scene alone. Call it before modifying any of that.

    A linked copy of a scene shares every datablock with the original, and a full copy has the user's marks on its own.
    """
    settings = get_settings(scene)
    migrate_scenes()
    if settings.format < SCENE_FORMAT:
        settings.format = SCENE_FORMAT
    if is_shared(scene, "collection"):
        _copy_collection(scene)
    for owned_object in get_owned_objects(scene):
        data = require(owned_object.data)
        if not is_owned(owned_object):
            mark_owned(owned_object)
            mark_owned(data)
        if data.users > 1 and is_owned(data):
            owned_object.data = copy_datablock(data)
    if is_shared(scene, "world"):
        world_copy = copy_datablock(settings.world)
        if scene.world == settings.world:
            scene.world = world_copy
        settings.world = world_copy
    for property_name in _MATERIAL_PROPERTIES:
        if is_shared(scene, property_name):
            _copy_material(scene, property_name)
    for property_name in ("world", *_MATERIAL_PROPERTIES):
        datablock = getattr(settings, property_name)
        if datablock and not is_owned(datablock):
            mark_owned(datablock)


def _copy_material(scene: Scene, property_name: str) -> None:
    """Replace a shared material in the owned objects, and in the catchers that only this scene has."""
    settings = get_settings(scene)
    shared_material = getattr(settings, property_name)
    material_copy = copy_datablock(shared_material)
    setattr(settings, property_name, material_copy)
    for scene_object in scene.objects:
        for slot in scene_object.material_slots:
            if slot.material == shared_material and (is_owned(scene_object) or _is_exclusive(scene_object)):
                slot.material = material_copy


def _is_exclusive(user_object: Object) -> bool:
    is_single_user = len(user_object.users_scene) == 1 and require(user_object.data).users == 1
    return is_single_user and not is_owned_or_copy(user_object)


def ensure_object(scene: Scene, property_name: ObjectProperty, create_data: Callable[[], ID]) -> Object:
    """Return the scene's own object at `property_name`. It is created if missing, and relinked if it was deleted."""
    settings = get_settings(scene)
    claim_datablocks(scene)
    owned_object = getattr(settings, property_name)
    if owned_object is None:
        data = mark_owned(create_data())
        owned_object = mark_owned(bpy.data.objects.new(data.name, data))
    if scene.objects.get(owned_object.name) != owned_object:
        if settings.collection not in scene.collection.children_recursive:
            _create_collection(scene)
        settings.collection.objects.link(owned_object)
        setattr(settings, property_name, owned_object)
    return owned_object


def ensure_mesh_object(scene: Scene, property_name: ObjectProperty) -> tuple[Object, NodeTree]:
    """Return the scene's own mesh object at `property_name`, and the nodes of its owned material.

    A material that the user has assigned in place of the owned one stays assigned.
    """
    settings = get_settings(scene)
    name = f"Deep Sky {property_name.title()}"
    is_new = getattr(settings, property_name) is None
    mesh_object = ensure_object(scene, property_name, lambda: bpy.data.meshes.new(name))
    if is_new:
        mesh_object.hide_select = True
    material = getattr(settings, f"{property_name}_material")
    if material is None:
        material = mark_owned(require(bpy.data.materials.new(name)))
        get_node_tree(material).nodes.clear()
        setattr(settings, f"{property_name}_material", material)
    mesh = cast(Mesh, mesh_object.data)
    if is_owned(mesh) and not any(mesh.materials):
        mesh.materials.clear()
        mesh.materials.append(material)
    return mesh_object, get_node_tree(material)


def _create_collection(scene: Scene) -> None:
    collection = bpy.data.collections.new("Deep Sky")
    scene.collection.children.link(collection)
    get_settings(scene).collection = collection


def _copy_collection(scene: Scene) -> None:
    """Replace a shared collection with one that has copies of the owned objects and links to the user's."""
    settings = get_settings(scene)
    shared_collection = settings.collection
    shared_objects = get_owned_objects(scene)
    is_linked = shared_collection in scene.collection.children_recursive
    if shared_collection in scene.collection.children.values():
        scene.collection.children.unlink(shared_collection)
    _create_collection(scene)
    if is_linked:
        for member in shared_collection.objects:
            if member not in shared_objects:
                settings.collection.objects.link(member)
        for child in shared_collection.children:
            settings.collection.children.link(child)
    duplicates: dict[Object | None, Object] = {}
    for property_name in OBJECT_PROPERTIES:
        if original := getattr(settings, property_name):
            duplicate = copy_datablock(original)
            duplicates[original] = duplicate
            duplicate.data = copy_datablock(original.data)
            if original.parent in duplicates:
                duplicate.parent = duplicates[original.parent]
            settings.collection.objects.link(duplicate)
            setattr(settings, property_name, duplicate)
    scene.camera = duplicates.get(scene.camera, scene.camera)
    for marker in scene.timeline_markers:
        marker.camera = duplicates.get(marker.camera, marker.camera)


def remove_object(scene: Scene, property_name: ObjectProperty) -> None:
    """Clear `property_name`, and delete its object. One that the user has animated or reused is only unlinked."""
    claim_datablocks(scene)
    settings = get_settings(scene)
    owned_object = getattr(settings, property_name)
    if owned_object is None:
        return
    if not is_shared(scene, property_name):
        for child in owned_object.children:
            pose = child.matrix_world.copy()
            child.parent = None
            child.matrix_world = pose
        is_reused = any(other != scene for other in owned_object.users_scene)
        if is_reused or is_animated(owned_object) or is_animated(owned_object.data):
            retain_for_user(owned_object)
            for collection in {scene.collection, *scene.collection.children_recursive}:
                if collection in owned_object.users_collection:
                    collection.objects.unlink(owned_object)
        else:
            bpy.data.objects.remove(owned_object)
    setattr(settings, property_name, None)


def release_shader(scene: Scene, property_name: str) -> None:
    """Clear the pointer to an owned world or material, which stays in the file if it has the user's nodes or keys."""
    settings = get_settings(scene)
    datablock: World | Material | None = getattr(settings, property_name)
    if datablock and datablock.node_tree and (has_user_nodes(datablock.node_tree) or is_animated(datablock.node_tree)):
        retain_for_user(datablock)
    setattr(settings, property_name, None)


def remove_collection(scene: Scene) -> None:
    """Remove the add-on's collection from the scene, unless the user has added something to it."""
    claim_datablocks(scene)
    settings = get_settings(scene)
    collection = settings.collection
    if collection and not collection.all_objects and not collection.children:
        bpy.data.collections.remove(collection)
    settings.collection = None
