"""The one boundary between the modules that load when the add-on is enabled and those that are slow to import.

Access a module at the point of use, as in `lazy.scene_commands.switch_sun(scene)`. The first access imports it.
`from .lazy import scene_commands` would import it at once.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

_PACKAGE_BY_MODULE = {
    "migration": "data",
    "other_lamps": "data",
    "scene_objects": "data",
    "composite_setup": "builders",
    "compositor_backends": "builders",
    "keyframe_baking": "builders",
    "sun_light": "builders",
    "batch_render": "collection",
    "farm_scenes": "collection",
    "photo_list": "collection",
    "collection_estimation": "workflows",
    "estimation_jobs": "workflows",
    "hdri_export": "workflows",
    "occlusion_commands": "workflows",
    "preview_icons": "workflows",
    "scene_commands": "workflows",
    "camera_solving": "workflows",
    "camera_commands": "workflows",
    "light_commands": "workflows",
    "scene_export": "workflows",
    "shadow_tip": "workflows",
}

if TYPE_CHECKING:
    from .builders import composite_setup, compositor_backends, keyframe_baking, sun_light  # noqa: F401
    from .collection import batch_render, farm_scenes, photo_list  # noqa: F401
    from .data import migration, other_lamps, scene_objects  # noqa: F401
    from .workflows import (  # noqa: F401
        camera_commands,
        camera_solving,
        collection_estimation,
        estimation_jobs,
        hdri_export,
        light_commands,
        occlusion_commands,
        preview_icons,
        scene_commands,
        scene_export,
        shadow_tip,
    )
else:
    # Hidden from type checkers, so that they report a misspelt module.
    def __getattr__(name: str) -> ModuleType:
        if name not in _PACKAGE_BY_MODULE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module(f".{_PACKAGE_BY_MODULE[name]}.{name}", __package__)
