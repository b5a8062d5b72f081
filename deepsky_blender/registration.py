"""Registration of the add-on with Blender. Nothing that this module imports loads NumPy."""

import atexit

import bpy

from ..model_runtime.worker.dispatch import replace_worker
from ..model_runtime.worker.process import WorkerProcess
from . import handlers, lazy
from .data import properties
from .data.addon_state import STATE, UpdateCallbacks
from .operators import camera, collection, composite, hdri, lighting, placement, plate
from .ui import (
    camera_panel,
    collection_panel,
    composite_panel,
    light_panel,
    more_panel,
    output_panel,
    plate_panel,
    sun_gizmo,
)

_OPERATOR_MODULES = (plate, lighting, hdri, camera, composite, placement, collection)
_PANEL_MODULES = (plate_panel, collection_panel, light_panel, composite_panel, camera_panel, output_panel, more_panel)
"""In the sidebar's order."""
CLASSES = tuple(
    cls for module in (properties, *_OPERATOR_MODULES, *_PANEL_MODULES, sun_gizmo) for cls in module.CLASSES
)

# The lambdas defer each import until the first update.
_UPDATE_CALLBACKS = UpdateCallbacks(
    update_lighting=lambda scene: lazy.sun_light.update_lighting(scene),
    run_stages=lambda scene, stages: lazy.composite_setup.run_stages(scene, stages),
    select_photo=lambda scene, index: lazy.photo_list.select_photo(scene, index),
)


def register(use_worker: bool = True) -> None:
    """Add the interface. Unless `use_worker` is False, decoding and inference then run in a worker process."""
    for cls in CLASSES:
        bpy.utils.register_class(cls)
    bpy.types.Scene.deepsky = bpy.props.PointerProperty(type=properties.DEEPSKY_PG_settings)  # type: ignore[attr-defined]
    STATE.update_callbacks = _UPDATE_CALLBACKS
    handlers.register()
    if use_worker:
        replace_worker(WorkerProcess())
    if bpy.app.module:
        # The bpy 4.5 module hangs at exit while an add-on is registered.
        atexit.register(unregister)


def unregister() -> None:
    atexit.unregister(unregister)
    handlers.unregister()
    if worker := replace_worker(None):
        worker.stop()
    STATE.clear()
    del bpy.types.Scene.deepsky  # type: ignore[attr-defined]
    for cls in reversed(CLASSES):
        bpy.utils.unregister_class(cls)
