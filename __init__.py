"""Deep Sky lights a virtual object to match an outdoor photo. Names load on first use, so Blender starts fast."""

from importlib import import_module
from typing import Any

_MODULES_BY_NAME = {
    "Camera": "geometry.camera",
    "DeepSkyError": "errors",
    "Edits": "lighting.edits",
    "Estimate": "estimation.lighting_estimate",
    "Geometry": "reconstruction.scene_geometry",
    "ImageReadError": "errors",
    "Lighting": "lighting.environment",
    "ModelLoadError": "errors",
    "ModelRegistry": "inference.model_registry",
    "OutputError": "errors",
    "Plate": "estimation.plate",
    "Sun": "lighting.environment",
    "ValidationError": "errors",
    "WorkerError": "errors",
    "editable_panorama": "estimation.sky_fitting",
    "estimate_geometry": "reconstruction.scene_geometry",
    "estimate_lighting": "estimation.single_image",
    "estimate_shot": "multiview.shared_lighting",
    "fit_panorama": "estimation.sky_fitting",
    "load_panorama": "estimation.panorama",
    "load_plate": "estimation.plate",
    "match_metadata": "estimation.corrections",
    "match_shade": "estimation.corrections",
    "match_shadow": "estimation.corrections",
    "other_sun": "estimation.corrections",
    "write_geometry": "serialization.geometry_export",
    "write_light": "serialization.hdri_export",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = getattr(import_module(f".model_runtime.{_MODULES_BY_NAME[name]}", __name__), name)
    if not isinstance(value, type):
        value = import_module(".model_runtime.blas_threads", __name__).limit_blas_threads(value)
        value.__module__ = __name__  # Pickle finds a function by its module and name.
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return [*_MODULES_BY_NAME, "register", "unregister"]


def register() -> None:
    """Add the panel and operators to Blender."""
    from .deepsky_blender import registration

    registration.register()


def unregister() -> None:
    """Remove the panel and operators from Blender."""
    from .deepsky_blender import registration

    registration.unregister()
