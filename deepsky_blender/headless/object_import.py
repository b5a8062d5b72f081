"""Import of the file that `--object` names."""

from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

import bpy
from bpy.types import LayerCollection, Object, Scene

from ...model_runtime.errors import ValidationError
from ..bpy_utils.narrowing import require
from ..plate.plate_selection import check_filename

_IMPORT_OPERATORS = {
    **dict.fromkeys((".gltf", ".glb"), "import_scene.gltf"),
    **dict.fromkeys((".usd", ".usda", ".usdc", ".usdz"), "wm.usd_import"),
    ".obj": "wm.obj_import",
    ".fbx": "wm.fbx_import",
}


def _iter_rendered_objects(layer_collection: LayerCollection) -> Iterator[Object]:
    """Yield the objects that neither they nor all of their collections hide from renders."""
    collection = require(layer_collection.collection)
    if collection.hide_render:
        return
    # Excluding a collection does not exclude a child that the user has included again.
    if not layer_collection.exclude:
        yield from (member for member in collection.objects if not member.hide_render)
    for child in layer_collection.children:
        yield from _iter_rendered_objects(child)


def _append_blend_objects(scene: Scene, path: Path) -> None:
    """Append the objects of the file's first scene, or all of its objects if it has no scene.

    Those that the file does not render are hidden. They are still appended, since one may be a parent or a cutter.
    """
    with bpy.data.libraries.load(str(path.resolve())) as (available, appended):  # type: ignore[func-returns-value, attr-defined]
        appended.scenes = available.scenes[:1]
        appended.objects = [] if available.scenes else available.objects
    if appended.scenes:
        objects = list(appended.scenes[0].objects)
        view_layers = [layer for layer in appended.scenes[0].view_layers if layer.use]
        for view_layer in view_layers:
            view_layer.update()  # An appended scene has no layer collections until it is synchronised.
        rendered_objects = {
            member for layer in view_layers for member in _iter_rendered_objects(layer.layer_collection)
        }
    else:
        objects = appended.objects
        rendered_objects = {member for member in objects if not member.hide_render}
    bpy.data.batch_remove(appended.scenes)
    for member in objects:
        scene.collection.objects.link(member)
        member.hide_viewport = False
    # Only visible objects are evaluated, and placement needs every object's matrix but only the visible bounds.
    require(bpy.context.view_layer).update()
    for member in objects:
        member.hide_render = member not in rendered_objects
        member.hide_viewport = member.hide_render


def import_objects(scene: Scene, path: Path) -> list[Object]:
    """Import a .blend, glTF, OBJ, FBX or USD file without its cameras and lights, and return the new objects."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise ValidationError("There is no such file. Check the path.", path)
    check_filename(path)
    if suffix not in (".blend", *_IMPORT_OPERATORS):
        raise ValidationError(f"An object must be a .blend, glTF, OBJ, FBX or USD file, not {suffix!r}.", path)
    existing_objects = set(bpy.data.objects)
    try:
        if suffix == ".blend":
            _append_blend_objects(scene, path)
        else:
            attrgetter(_IMPORT_OPERATORS[suffix])(bpy.ops)(filepath=str(path))
    except (OSError, RuntimeError) as error:
        cause = str(error).strip().splitlines()[-1]
        raise ValidationError(f"Blender cannot import the file ({cause}).", path) from error
    new_objects = set(scene.objects) - existing_objects
    bpy.data.batch_remove([new_object for new_object in new_objects if new_object.type in ("CAMERA", "LIGHT")])
    return list(set(scene.objects) - existing_objects)
