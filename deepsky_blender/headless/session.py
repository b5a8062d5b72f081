"""A Blender session without a window."""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy
from bpy.types import Scene

from .. import registration
from ..bpy_utils.narrowing import require
from ..data.properties import get_settings


@contextmanager
def open_session(sample_count: int = 32, use_metadata: bool = True) -> Iterator[Scene]:
    """Reset Blender to an empty file, register the add-on for the duration of the block, and yield the scene.

    Args:
        sample_count: Cycles samples per pixel.
        use_metadata: Whether estimates use the photos' EXIF data.
    """
    bpy.ops.wm.read_factory_settings(use_empty=True)
    registration.register(use_worker=False)
    try:
        scene = require(bpy.context.scene)
        scene.cycles.samples = sample_count  # type: ignore[attr-defined]
        get_settings(scene).use_metadata = use_metadata
        yield scene
    finally:
        registration.unregister()
