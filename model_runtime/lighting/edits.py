"""User adjustments to an estimate, and the analytic atmosphere behind Reveal Sun and `EditModel.ANALYTIC`."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from ..errors import ValidationError
from ..imaging.colour import LUMA, normalize_luminance
from ..limits import EDIT_LIMITS
from .environment import SOLAR_WIDTH, Sun

MIN_SUN_ENERGY = 1e-3
SUNLESS_WINDOW_LUMINANCE = 2.5
"""Both are relative to the sky's mean luminance."""
MAX_DIMMED_SUN_WIDTH = float(np.radians(6))
_OPTICAL_DEPTH = np.array([0.2, 0.27, 0.39])
_CLEAR_SUN_ENERGY = 20 * np.array([1.02, 1.0, 0.98])
"""RGB energy of an unobscured sun at the zenith, relative to its sky's mean luminance."""
_LOG_GAIN_PER_WARMTH = np.array([0.4, 0, -0.55])
_MAX_SOFTENED_WIDTH = np.radians(30)
_LIMIT_TOLERANCE = 1e-6  # Blender stores properties as float32.


class EditModel(StrEnum):
    """How a sky responds to `sun_elevation` and `sun_intensity`."""

    LEARNT = "learnt"
    """The whole latent vector follows the learnt transport and the decoder's gradient."""
    ANALYTIC = "analytic"
    """Only the sun code moves, by Beer's law. Estimates saved by version 0.1 use it, and so keep their appearance."""


@dataclass(frozen=True)
class Edits:
    """Adjustments to an estimate. The defaults leave it unchanged.

    Attributes:
        sun_azimuth: Radians from the camera heading, or None for the estimated value.
        sun_elevation: Radians above the horizon, or None for the estimated value.
        sun_intensity: Factor on the radiance within 6° of the sun, in [0, 4].
        sun_reveal: Blend towards an unobscured sun, in [0, 1].
        exposure: In stops.
        warmth: Colour shift from blue to orange at constant luminance, in [-1, 1].
        softness: Widens the sun, in [0, 1].
        keep_exposure: Whether `sun_elevation` preserves the RGB irradiance on the ground, as a correction should.
            Otherwise it changes the time of day.
    """

    sun_azimuth: float | None = None
    sun_elevation: float | None = None
    sun_intensity: float = 1.0
    sun_reveal: float = 0.0
    exposure: float = 0.0
    warmth: float = 0.0
    softness: float = 0.0
    keep_exposure: bool = False

    def __post_init__(self) -> None:
        for name, (minimum, maximum) in EDIT_LIMITS.items():
            value = getattr(self, name)
            if value is None or minimum - _LIMIT_TOLERANCE <= value <= maximum + _LIMIT_TOLERANCE:
                continue
            if name == "sun_elevation":
                raise ValidationError(f"{name} must be between 0° and 90°, not {np.degrees(value):g}° ({value:g} rad).")
            raise ValidationError(f"{name} must be between {minimum:g} and {maximum:g}, not {value:g}.")

    def compute_gain(self) -> np.ndarray:
        """Return the (3,) RGB gain for `exposure` and `warmth`."""
        return 2**self.exposure * normalize_luminance(np.exp(self.warmth * _LOG_GAIN_PER_WARMTH))

    def soften_width(self, width: float) -> float:
        """Return a sun's angular diameter, in radians, after `softness`."""
        return float(width + max(_MAX_SOFTENED_WIDTH - width, 0) * self.softness**2)

    def reveal_sun(self, sun: Sun) -> Sun:
        """Return a sun after `sun_reveal`. Both energies are relative to the mean luminance of their own skies."""
        transmittance = _compute_transmittance(sun.elevation) / _compute_transmittance(np.pi / 2)
        clear_energy = _CLEAR_SUN_ENERGY * transmittance / _compute_sky_luminance(sun.elevation)
        added_energy = clear_energy * max(1 - (sun.energy @ LUMA) / (clear_energy @ LUMA), 0) * self.sun_reveal**2
        energy = sun.energy + added_energy
        width = (sun.energy @ LUMA * sun.width + added_energy @ LUMA * SOLAR_WIDTH) / (energy @ LUMA)
        return replace(sun, energy=energy, width=float(width))


DEFAULT_EDITS = Edits()


def compute_dimmed_width(width: float, factor: float) -> float:
    """Return a sun's angular diameter, in radians, at `factor` times its intensity. Cloud that dims it widens it."""
    return float(np.clip(width / max(factor, 0.01), min(SOLAR_WIDTH, width), max(MAX_DIMMED_SUN_WIDTH, width)))


def move_sun_analytically(sun: Sun, elevation: float) -> tuple[Sun, float]:
    """Return `sun` at `elevation` radians, and the gain on its sky. Each energy is relative to its own sky."""
    sky_gain = _compute_sky_luminance(elevation) / _compute_sky_luminance(sun.elevation)
    energy = sun.energy * _compute_transmittance(elevation) / _compute_transmittance(sun.elevation) / sky_gain
    return replace(sun, elevation=elevation, energy=energy), sky_gain


def compute_air_mass(elevation: float) -> float:
    """Return the relative path length through the atmosphere, in an approximation that is finite at the horizon."""
    return float(1 / (np.sin(elevation) + 0.09))


def _compute_transmittance(elevation: float) -> np.ndarray:
    """Return the (3,) RGB transmittance by Beer's law."""
    return np.exp(-_OPTICAL_DEPTH * compute_air_mass(elevation))


def _compute_sky_luminance(sun_elevation: float) -> float:
    """Return the sky's luminance relative to that with the sun at the zenith."""
    return float(np.sqrt((np.sin(sun_elevation) + 0.1) / 1.1))
