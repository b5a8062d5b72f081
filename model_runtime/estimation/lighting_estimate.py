"""A lighting estimate, and its evaluation under edits. Angles are in radians."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ..geometry.camera import Camera
from ..geometry.equirectangular import wrap_azimuth
from ..imaging.colour import LUMA
from ..inference.latent_editing import has_editing_models
from ..inference.model_registry import ModelRegistry, get_default_registry
from ..inference.skynet import decode_sky, fit_latent_to_sun, scale_sun_intensity
from ..lighting.backdrop import Backdrop
from ..lighting.edits import DEFAULT_EDITS, MIN_SUN_ENERGY, EditModel, Edits, move_sun_analytically
from ..lighting.environment import SKY_COLUMN_COUNT, SKY_ROW_COUNT, Lighting, Sun
from ..lighting.sun_distribution import SunDistribution
from ..lighting.sun_window import SunWindow
from ..worker.dispatch import runs_in_worker
from .sky_edits import EditedSky, move_sun, reveal_sun, scale_sun

REPORT_FORMAT = 1
DEFAULT_EYE_HEIGHT = 1.6
_ELEVATION_TOLERANCE = 1e-6  # Blender stores the slider as float32.


class SceneKind(StrEnum):
    """The scene classifier's classes, in the order of its logits."""

    OUTDOOR = "outdoor"
    INDOOR = "indoor"
    NIGHT = "night"


@dataclass(frozen=True, eq=False)
class Estimate:
    """The lighting of one image, in the frame whose +y is the camera heading.

    Attributes:
        z: (64,) SkyNet latent vector of the sky and its sun.
        gain: (3,) RGB factor from the decoded sky to the image's exposure and white balance.
        azimuth: The sun's azimuth.
        correction: (32, 128, 3) factor on the decoded sky. It preserves an estimate made with other model weights.
        models: The registry whose decoder `z` belongs to.
        eye_height: The camera's height above the ground, in metres.
        edit_model: How the sky responds to edits.
    """

    z: np.ndarray
    gain: np.ndarray
    azimuth: float
    backdrop: Backdrop
    camera: Camera
    sun_distribution: SunDistribution
    kind: SceneKind = SceneKind.OUTDOOR
    correction: np.ndarray = field(default_factory=lambda: np.ones((SKY_ROW_COUNT, SKY_COLUMN_COUNT, 3), np.float32))
    models: ModelRegistry = field(default_factory=get_default_registry, repr=False)
    eye_height: float = field(default=DEFAULT_EYE_HEIGHT, kw_only=True)
    edit_model: EditModel = field(default=EditModel.LEARNT, kw_only=True)

    @cached_property
    def _unedited_sky(self) -> EditedSky:
        return EditedSky(self.z, decode_sky(self.z, self.models))

    @property
    def elevation(self) -> float:
        """The sun's elevation."""
        return self._unedited_sky.hemisphere.sun.elevation

    @cached_property
    def uncertainty(self) -> float:
        """The angular radius around the estimated sun that contains the true sun with probability 0.8."""
        return self.sun_distribution.compute_uncertainty(self.azimuth, self.elevation)

    def get_edited_sky(self, edits: Edits) -> EditedSky:
        """Return the latent vector and its hemisphere after the edits that change the sky's shape."""
        elevation = self.elevation if edits.sun_elevation is None else edits.sun_elevation
        return _solve_edits(self, elevation, edits.sun_reveal, edits.sun_intensity)

    def _correct_sky(self, edited: EditedSky) -> Lighting:
        return replace(edited.hemisphere, sky=edited.hemisphere.sky * self.correction)

    def _compute_exposure_compensation(self, elevation: float) -> np.ndarray:
        """Return the (3,) RGB gain that restores the ground's irradiance after the sun moves to `elevation`."""
        original, moved = (
            self.backdrop.compute_ground_irradiance(self._correct_sky(sky))
            for sky in (self._unedited_sky, _solve_elevation(self, elevation))
        )
        return original / moved

    def get_hemisphere(self, edits: Edits = DEFAULT_EDITS) -> Lighting:
        """Return the unoccluded upper hemisphere and its sun, without the backdrop."""
        hemisphere = self._correct_sky(self.get_edited_sky(edits))
        gain = self.gain * edits.compute_gain()
        if edits.keep_exposure and edits.sun_elevation is not None:
            gain = gain * self._compute_exposure_compensation(edits.sun_elevation)
        azimuth = self.azimuth if edits.sun_azimuth is None else edits.sun_azimuth
        sun = replace(hemisphere.sun, azimuth=wrap_azimuth(azimuth), width=edits.soften_width(hemisphere.sun.width))
        return replace(hemisphere, sun=sun).apply_gain(gain)

    def lighting(self, edits: Edits = DEFAULT_EDITS) -> Lighting:
        """Return the full-sphere lighting in the image's exposure."""
        return self.backdrop.compose_environment(self.get_hemisphere(edits))

    def with_irradiance(self, irradiance: np.ndarray) -> "Estimate":
        """Return a copy whose gain gives this (3,) RGB irradiance on horizontal ground."""
        return replace(self, gain=self.gain * irradiance / self.lighting().irradiance())

    def with_sun(self, sun: Sun) -> "Estimate":
        """Return a copy with `z` refitted to `sun`, whose energy is in the image's exposure."""
        relative_sun = replace(sun, energy=np.maximum(sun.energy / self.gain, MIN_SUN_ENERGY))
        return replace(self, z=fit_latent_to_sun(self.z, relative_sun, self.models), azimuth=wrap_azimuth(sun.azimuth))

    def corrected(self, azimuth: float, elevation: float) -> "Estimate":
        """Return a copy with a known sun direction. Unlike an edit, it keeps ground irradiance and shadow contrast."""
        sun = self.get_hemisphere().sun
        incidence_ratio = (np.sin(elevation) + 0.1) / (np.sin(sun.elevation) + 0.1)
        corrected_sun = replace(sun, azimuth=azimuth, elevation=elevation, energy=sun.energy / incidence_ratio)
        return self.with_sun(corrected_sun).with_irradiance(self.lighting().irradiance())

    def rotate_azimuth(self, offset: float) -> "Estimate":
        """Return a copy with `offset` added to every azimuth, as seen from a heading `offset` further left."""
        distribution = self.sun_distribution.rotate_azimuth(offset)
        return replace(self, azimuth=wrap_azimuth(self.azimuth + offset), sun_distribution=distribution)

    def with_sun_distribution(self, distribution: SunDistribution) -> "Estimate":
        """Return a copy with a new distribution, and the sun corrected to its strongest mode."""
        return replace(self, sun_distribution=distribution).corrected(*distribution.find_modes()[0])

    def report(self, edits: Edits = DEFAULT_EDITS) -> dict[str, Any]:
        """Return the JSON report that docs/formats.md specifies."""
        lighting = self.lighting(edits)
        sun = lighting.sun
        strength = float(sun.energy.max())
        return {
            "format": REPORT_FORMAT,
            "kind": str(self.kind),
            "sun": {
                "azimuth_deg": _round_degrees(sun.azimuth),
                "elevation_deg": _round_degrees(sun.elevation),
                "uncertainty_deg": _round_degrees(self.uncertainty),
                "share": round(lighting.sun_share(), 4),
            },
            "lamp": {
                "strength": strength,
                "colour": (sun.energy / strength).tolist(),
                "angle_deg": _round_degrees(sun.width),
            },
            "camera": {
                "fov_deg": _round_degrees(self.camera.fov),
                "pitch_deg": _round_degrees(self.camera.pitch),
                "roll_deg": _round_degrees(self.camera.roll),
                "height_m": round(float(self.eye_height), 3),
            },
            "ground_light": float(lighting.irradiance() @ LUMA),
            "z": self.get_edited_sky(edits).z.astype(float).round(5).tolist(),
        }


def _uses_learnt_edits(estimate: Estimate) -> bool:
    return estimate.edit_model == EditModel.LEARNT and has_editing_models(estimate.models)


@runs_in_worker
def _move_sun(source: EditedSky, elevation: float, is_learnt: bool, models: ModelRegistry) -> EditedSky:
    if is_learnt:
        return move_sun(source, elevation, models)
    sun, sky_gain = move_sun_analytically(source.hemisphere.sun, elevation)
    z = fit_latent_to_sun(source.z, sun, models)
    return EditedSky(z, decode_sky(z, models).apply_gain(sky_gain))


@runs_in_worker
def _change_sun_strength(
    source: EditedSky, reveal: float, intensity: float, window: SunWindow, is_learnt: bool, models: ModelRegistry
) -> EditedSky:
    if is_learnt:
        revealed = reveal_sun(source, reveal, models) if reveal > 0 else source
        return revealed if intensity == 1 else scale_sun(revealed, intensity, window, models)
    decoded = decode_sky(source.z, models)
    z = fit_latent_to_sun(source.z, Edits(sun_reveal=reveal).reveal_sun(decoded.sun), models)
    if intensity != 1:
        z = scale_sun_intensity(z, intensity, window, models)
    return EditedSky(z, decode_sky(z, models).apply_gain(source.hemisphere.sun.energy / decoded.sun.energy))


@lru_cache(maxsize=4)
def _solve_elevation(estimate: Estimate, elevation: float) -> EditedSky:
    """Solve from the unedited `z`, so that edits never accumulate. Cached, as a slider step needs it repeatedly."""
    if abs(elevation - estimate.elevation) < _ELEVATION_TOLERANCE:
        return estimate._unedited_sky
    return _move_sun(estimate._unedited_sky, elevation, _uses_learnt_edits(estimate), estimate.models)


@lru_cache(maxsize=4)
def _solve_edits(estimate: Estimate, elevation: float, reveal: float, intensity: float) -> EditedSky:
    moved = _solve_elevation(estimate, elevation)
    if reveal == 0 and intensity == 1:
        return moved
    window = SunWindow.create(elevation, estimate.gain, estimate.correction, estimate.backdrop)
    return _change_sun_strength(moved, reveal, intensity, window, _uses_learnt_edits(estimate), estimate.models)


def _round_degrees(radians: float) -> float:
    return round(float(np.degrees(radians)), 3)
