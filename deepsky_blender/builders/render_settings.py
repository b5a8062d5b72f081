"""The render and colour management settings under which the composite reproduces the plate's pixels."""

from collections.abc import Sequence

from bpy.types import Scene

from ...model_runtime.imaging.image_io import ImageHeader
from ..bpy_utils.narrowing import require
from ..data.properties import get_settings
from ..data.setting_overrides import override_setting
from .motion_blur import match_motion_blur

# Names differ between OpenColorIO configs. These are in order of preference.
_SRGB_DISPLAYS = ("sRGB", "sRGB - Display")
_UNTONEMAPPED_VIEWS = ("Standard", "Un-tone-mapped", "sRGB", "Raw")
_DATA_PASS_SETTINGS = {"use_pass_z": True, "use_pass_cryptomatte_object": True, "pass_cryptomatte_depth": 6}
_REQUIRED_SETTINGS: dict[str, float | str] = {
    "view_settings.exposure": 0,
    "view_settings.gamma": 1,
    "view_settings.use_curve_mapping": False,
    "view_settings.use_white_balance": False,
    "render.engine": "CYCLES",
    "render.film_transparent": True,
    "render.dither_intensity": 0,
    "render.use_compositing": True,
    "render.compositor_device": "CPU",
}


def set_resolution(scene: Scene, header: ImageHeader) -> None:
    """Give the render the plate's upright size and pixel aspect ratio."""
    width, height = header.size
    override_setting(scene, "render.resolution_x", width)
    override_setting(scene, "render.resolution_y", height)
    override_setting(scene, "render.pixel_aspect_x", max(header.pixel_aspect, 1))
    override_setting(scene, "render.pixel_aspect_y", max(1 / header.pixel_aspect, 1))


def enable_shadow_catcher_pass(scene: Scene) -> None:
    for view_layer in scene.view_layers:
        override_setting(scene, f"{view_layer.path_from_id()}.cycles.use_pass_shadow_catcher", True)


def enable_data_passes(scene: Scene) -> None:
    for view_layer in scene.view_layers:
        for name, value in _DATA_PASS_SETTINGS.items():
            override_setting(scene, f"{view_layer.path_from_id()}.{name}", value)


def _override_with_first_available(scene: Scene, path: str, identifiers: Sequence[str]) -> None:
    for identifier in identifiers:
        try:
            override_setting(scene, path, identifier)
        except TypeError:
            continue  # The OpenColorIO config lacks this identifier.
        return


def apply_render_settings(scene: Scene, is_moving_plate: bool) -> None:
    """Override the settings that the composite requires. Preferences are set on the first set-up only."""
    override_setting(scene, "view_settings.look", "None")
    # Changing the display can change the view transform, so the user's is recorded first.
    override_setting(scene, "view_settings.view_transform", require(scene.view_settings).view_transform)
    _override_with_first_available(scene, "display_settings.display_device", _SRGB_DISPLAYS)
    _override_with_first_available(scene, "view_settings.view_transform", _UNTONEMAPPED_VIEWS)
    for path, value in _REQUIRED_SETTINGS.items():
        override_setting(scene, path, value)
    enable_shadow_catcher_pass(scene)
    if not get_settings(scene).has_composite:
        override_setting(scene, "render.resolution_percentage", 100)
        if is_moving_plate:
            match_motion_blur(scene)
