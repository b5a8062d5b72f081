"""Selection of the compositor backend for the running Blender."""

from bpy.types import Scene

from ..bpy_utils.compat import IS_BLENDER_5
from .compositor_backend import CompositorBackend
from .compositor_blender4 import Blender4Backend
from .compositor_blender5 import Blender5Backend, Blender5EffectsBackend


def _select_backend() -> CompositorBackend:
    if not IS_BLENDER_5:
        return Blender4Backend()
    return Blender5EffectsBackend() if "compositor_effects" in Scene.bl_rna.properties else Blender5Backend()


BACKEND = _select_backend()
