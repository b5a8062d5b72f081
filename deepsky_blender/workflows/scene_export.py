"""Export of the camera and the proxy geometry, as USD or Alembic."""

from pathlib import Path

import bpy
from bpy.types import Collection, Object, Scene

from ...model_runtime.atomic_write import write_atomically
from ...model_runtime.errors import OutputError, ValidationError
from ...model_runtime.output_guard import check_replaceable
from ..bpy_utils.camera_backgrounds import find_plate, is_moving
from ..bpy_utils.narrowing import require
from ..data.properties import get_settings

_ALEMBIC_SUFFIX = ".abc"
_SUFFIXES = (".usd", ".usda", ".usdc", _ALEMBIC_SUFFIX)


def _get_proxy_objects(scene: Scene) -> list[Object]:
    """Return the catchers and holdouts. The canopy and the occluder represent no surface of the plate."""
    excluded = (get_settings(scene).canopy, get_settings(scene).occluder)
    return [
        member for member in scene.objects if (member.is_shadow_catcher or member.is_holdout) and member not in excluded
    ]


def _write_collection(scene: Scene, collection: Collection, path: Path, is_alembic: bool) -> None:
    is_animated = is_moving(find_plate(scene, scene.camera))
    if is_alembic:
        start, end = (scene.frame_start, scene.frame_end) if is_animated else (scene.frame_current,) * 2
        bpy.ops.wm.alembic_export(
            filepath=str(path), collection=collection.name, start=start, end=end, as_background_job=False
        )
    else:
        bpy.ops.wm.usd_export(
            filepath=str(path),
            collection=collection.name,
            export_animation=is_animated,
            export_materials=False,
            export_custom_properties=False,
            convert_world_material=False,
            convert_orientation=True,
        )


def export_camera_and_proxies(scene: Scene, path: Path, is_confirmed: bool = False) -> None:
    """Write the scene's camera, catchers and holdouts with Y up, over the frame range if the plate moves.

    Args:
        scene: The context's scene, with a composite.
        path: Its suffix selects the format.
        is_confirmed: Whether the user has agreed to replace the file at `path`.
    """
    if path.suffix not in _SUFFIXES:
        raise ValidationError(f"the camera is written as one of {', '.join(_SUFFIXES)}.", path)
    if not (get_settings(scene).has_composite and scene.camera):
        raise ValidationError("The scene has no matched camera yet. Click Set Up Composite first.")
    is_alembic = path.suffix == _ALEMBIC_SUFFIX
    if not getattr(bpy.app.build_options, "alembic" if is_alembic else "usd"):
        raise ValidationError(f"this build of Blender cannot write {path.suffix} files.", path)
    check_replaceable(path, lambda _: is_confirmed)
    collection = require(bpy.data.collections.new("Deep Sky Export"))
    try:
        for member in (scene.camera, *_get_proxy_objects(scene)):
            collection.objects.link(member)
        with write_atomically(path) as temporary_path:
            _write_collection(scene, collection, temporary_path, is_alembic)
    except RuntimeError as error:
        raise OutputError(f"Blender's exporter failed ({str(error).strip()}).", path) from error
    finally:
        bpy.data.collections.remove(collection)
