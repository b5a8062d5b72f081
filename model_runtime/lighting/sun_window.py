"""The luminous flux near the sun in the final map, as a linear function of the unoccluded hemisphere."""

from dataclasses import dataclass

import numpy as np

from ..geometry.equirectangular import get_row_elevations, get_solid_angles, integrate_radiance
from ..imaging.colour import LUMA
from .backdrop import Backdrop
from .environment import SKY_COLUMN_COUNT, SKY_ROW_COUNT, Lighting, Sun, compute_sun_window


@dataclass(frozen=True)
class SunWindow:
    """Weights on a hemisphere's radiance and sun energy.

    Attributes:
        direct_weights: (32, 128, 3) for the sky that is visible in the window.
        reflected_weights: (32, 128, 3) for the sky's light that the skyline in the window reflects.
        sun_weights: (3,) for the sun, direct and reflected.
    """

    direct_weights: np.ndarray
    reflected_weights: np.ndarray
    sun_weights: np.ndarray

    @staticmethod
    def create(elevation: float, gain: np.ndarray, correction: np.ndarray, backdrop: Backdrop) -> "SunWindow":
        """Return the window at `elevation` radians, after a (3,) RGB `gain` and a (32, 128, 3) sky `correction`."""
        channel_weights = (gain * LUMA).astype(np.float32)
        solid_angles = get_solid_angles(SKY_ROW_COUNT, SKY_COLUMN_COUNT)[..., None]
        window = compute_sun_window(elevation, SKY_ROW_COUNT, SKY_COLUMN_COUNT)[..., None]
        # The skyline's radiance is proportional to the ground's irradiance, and so is linear in the sky and the sun.
        irradiance_weights = integrate_radiance(backdrop.skyline_reflectance * window) / np.pi * channel_weights
        cosines = np.sin(get_row_elevations(SKY_ROW_COUNT, SKY_COLUMN_COUNT))[:, None, None]
        return SunWindow(
            backdrop.sky_transmittance * correction * (window * solid_angles * channel_weights),
            correction * (cosines * solid_angles * irradiance_weights).astype(np.float32),
            channel_weights + irradiance_weights * np.sin(elevation),
        )

    def compute_sun_flux(self, sun: Sun) -> float:
        return float(sun.energy @ self.sun_weights)

    def compute_flux(self, hemisphere: Lighting) -> float:
        sky_flux = np.vdot(hemisphere.sky, self.direct_weights + self.reflected_weights)
        return float(sky_flux) + self.compute_sun_flux(hemisphere.sun)
