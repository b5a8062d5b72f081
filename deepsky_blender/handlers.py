"""Application handlers: they bake changed animation before it is needed, and invalidate running jobs."""

from collections.abc import Callable
from pathlib import Path

import bpy
from bpy.app.handlers import persistent
from bpy.types import Depsgraph, Scene

from ..model_runtime.jobs import run_job
from . import lazy
from .bpy_utils import relative_paths
from .bpy_utils.narrowing import require
from .data.addon_state import STATE
from .data.composite_properties import MASK_DIGEST_KEY
from .data.properties import get_settings

_BAKE_DEBOUNCE_SECONDS = 0.4


@persistent
def _invalidate_running_jobs(*_arguments: object) -> None:
    STATE.data_generation += 1


def _may_be_animated(scene: Scene) -> bool:
    return bool(scene.animation_data or get_settings(scene).drift)


def _shares_compositor(scene: Scene) -> bool:
    """Return whether a duplicated scene still has the original's node group, which reads only one scene's render."""
    return get_settings(scene).has_composite and scene.is_editable and lazy.scene_objects.is_shared(scene, "compositor")


def _bake_scene(scene: Scene) -> None:
    settings = get_settings(scene)
    if _shares_compositor(scene):
        lazy.compositor_backends.BACKEND.claim_tree(scene)
    if settings.token and (_may_be_animated(scene) or settings.baked) and scene.is_editable:
        lazy.keyframe_baking.bake_if_changed(scene)


@persistent
def _bake_all_scenes() -> None:
    for scene in bpy.data.scenes:
        _bake_scene(scene)


@persistent
def _migrate_after_load(*_arguments: object) -> None:
    lazy.migration.migrate_scenes()


@persistent
def _report_missing_files(*_arguments: object) -> None:
    if any(get_settings(scene).source for scene in bpy.data.scenes):
        lazy.farm_scenes.report_missing_files()


@persistent
def _pack_painted_masks(*_arguments: object) -> None:
    # Blender saves an image's packed file, and discards the pixels that have been painted since it was packed.
    for image in bpy.data.images:
        if image.is_dirty and image.get(MASK_DIGEST_KEY) is not None and image.is_editable:
            image.pack()


@persistent
def _bake_before_save(blend_path: str, *_arguments: object) -> None:
    _bake_all_scenes()
    # Rebaking deletes the farm scenes, which must not happen to one that a window shows.
    displayed_sources = {
        get_settings(window.scene).source for manager in bpy.data.window_managers for window in manager.windows
    }
    sources = [scene for scene in bpy.data.scenes if get_settings(scene).photos and scene.is_editable]
    for scene in sources:
        if scene in displayed_sources:
            continue
        settings = get_settings(scene)
        lazy.photo_list.save_active_photo(scene)
        if settings.has_composite and blend_path:
            error_messages = run_job(lazy.farm_scenes.bake_farm_scenes_job(scene, Path(blend_path)))
            settings.fault = error_messages[0] if error_messages else ""


@persistent
def _leave_farm_scenes(*_arguments: object) -> None:
    if not bpy.app.background:
        for window in require(bpy.context.window_manager).windows:
            if source := get_settings(window.scene).source:
                window.scene = source


@persistent
def _bake_before_frame(scene: Scene, *_arguments: object) -> None:
    # Motion blur changes the frame during a render, and baking would free data that Cycles is using.
    if not STATE.is_rendering:
        _bake_scene(scene)


@persistent
def _begin_render(scene: Scene, *_arguments: object) -> None:
    # An interactive render calls this on another thread, which must not modify data.
    if not bpy.app.is_job_running("RENDER"):
        _bake_scene(scene)
    STATE.is_rendering = True


@persistent
def _end_render(*_arguments: object) -> None:
    STATE.is_rendering = False


def _cancel_scheduled_bake() -> None:
    if bpy.app.timers.is_registered(_bake_all_scenes):
        bpy.app.timers.unregister(_bake_all_scenes)


@persistent
def _schedule_bake(scene: Scene, depsgraph: Depsgraph) -> None:
    settings = get_settings(scene)
    is_outdated = depsgraph.id_type_updated("ACTION") or not settings.baked
    if (settings.token and _may_be_animated(scene) and is_outdated) or _shares_compositor(scene):
        _cancel_scheduled_bake()
        bpy.app.timers.register(_bake_all_scenes, first_interval=_BAKE_DEBOUNCE_SECONDS)


_HANDLERS: tuple[tuple[str, Callable[..., None]], ...] = (
    ("undo_pre", _invalidate_running_jobs),
    ("redo_pre", _invalidate_running_jobs),
    ("load_pre", _invalidate_running_jobs),
    ("load_post", _migrate_after_load),
    ("load_post", _leave_farm_scenes),
    ("load_post", _report_missing_files),
    ("save_pre", _pack_painted_masks),
    ("save_pre", _bake_before_save),
    ("save_pre", relative_paths.prepare_first_save),
    ("save_post", relative_paths.finish_first_save),
    ("save_post_fail", relative_paths.finish_first_save),
    ("render_init", _begin_render),
    ("render_complete", _end_render),
    ("render_cancel", _end_render),
    ("frame_change_pre", _bake_before_frame),
    ("depsgraph_update_post", _schedule_bake),
)


def register() -> None:
    for event_name, handler in _HANDLERS:
        getattr(bpy.app.handlers, event_name).append(handler)


def unregister() -> None:
    for event_name, handler in _HANDLERS:
        getattr(bpy.app.handlers, event_name).remove(handler)
    _cancel_scheduled_bake()
