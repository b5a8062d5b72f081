"""The one-click corrections of the light. Image points are (u, v) in [0, 1] from the upright plate's top left."""

from collections.abc import Callable
from dataclasses import replace

from bpy.types import Scene

from ...model_runtime.errors import ValidationError
from ...model_runtime.estimation import light_corrections
from ...model_runtime.estimation.corrections import is_clipped, sample_colour
from ...model_runtime.estimation.lighting_estimate import Estimate
from ...model_runtime.estimation.plate import Plate
from ..builders import composite_setup
from ..data import scene_state
from ..data.addon_state import LIGHTING_STAGES
from ..data.properties import get_settings
from ..plate import plate_reader

_SUN_SLIDERS = ("sun_azimuth", "sun_elevation", "sun_intensity", "sun_reveal")


def _apply_sky_correction(scene: Scene, correct: Callable[[Estimate], Estimate]) -> None:
    settings = get_settings(scene)
    estimate = scene_state.get_estimate(scene).corrected(settings.sun_azimuth, settings.sun_elevation)
    composite_setup.apply_estimate(scene, correct(estimate), _SUN_SLIDERS, LIGHTING_STAGES)


def make_overcast(scene: Scene) -> None:
    _apply_sky_correction(scene, light_corrections.make_overcast)


def make_shaded(scene: Scene) -> None:
    _apply_sky_correction(scene, light_corrections.make_shaded)


def match_grey_point(scene: Scene, image_point: tuple[float, float], albedo: float | None) -> None:
    """Make neutral level ground of reflectance `albedo` render as the plate's colour. None corrects only the tint."""
    estimate = scene_state.get_estimate(scene)
    plate = Plate(plate_reader.create_reader(scene, plate_reader.get_plate(scene))().pixels)
    colour = sample_colour(plate, image_point)
    if is_clipped(plate, colour):
        raise ValidationError("The grey point is clipped to white. Pick a darker one.")
    # The sun's sliders and the drift still apply afterwards, so their effect is divided out.
    sun_edits = replace(scene_state.get_edits(scene), exposure=0, warmth=0)
    gain = estimate.lighting(sun_edits).irradiance() / estimate.lighting().irradiance()
    gain *= scene_state.get_drift(scene).get_gain(scene.frame_current)
    matched = light_corrections.match_grey_point(estimate, colour / gain, albedo)
    reset_sliders = ("warmth",) if albedo is None else ("warmth", "exposure")
    composite_setup.apply_estimate(scene, matched, reset_sliders, LIGHTING_STAGES)
