"""The ground, skyline and fine detail that extend a modelled hemisphere to a full environment map."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..geometry.equirectangular import get_row_elevations, get_upper_hemisphere, resize_map, upsample_map
from .environment import SKY_COLUMN_COUNT, SKY_ROW_COUNT, Lighting

UNIFORM_BACKDROP_ROW_COUNT = 2 * SKY_ROW_COUNT


def compute_skyline_coverage(skyline_height: float, row_count: int) -> np.ndarray:
    """Return the (rows,) fraction of each hemisphere row that an uneven skyline of this height in radians occludes."""
    return np.exp(-((get_row_elevations(row_count, 4 * row_count) / skyline_height) ** 2)).astype(np.float32)


@dataclass(frozen=True)
class Backdrop:
    """Two (rows, 2 * rows, 3) full-sphere maps, centred on the sun's azimuth and unaffected by edits.

    Attributes:
        detail: Multiplies the sky's radiance; 0 where the sky is occluded.
        reflectance: Multiplies the radiance of white ground under that sky. The two products are added.
    """

    detail: np.ndarray
    reflectance: np.ndarray

    @staticmethod
    def create_uniform(
        skyline_height: float, skyline_reflectance: np.ndarray, ground_reflectance: np.ndarray
    ) -> "Backdrop":
        """Return a backdrop that is constant in azimuth, from a height in radians and (3,) RGB reflectances."""
        ones = np.ones((SKY_ROW_COUNT, SKY_COLUMN_COUNT, 3), np.float32)
        coverage = compute_skyline_coverage(skyline_height, SKY_ROW_COUNT)[:, None, None] * ones
        reflectance = np.concatenate([coverage * skyline_reflectance, ones * ground_reflectance]).astype(np.float32)
        return Backdrop(np.concatenate([1 - coverage, np.zeros_like(ones)]), reflectance)

    @cached_property
    def sky_transmittance(self) -> np.ndarray:
        """The upper hemisphere of `detail`, resized to (SKY_ROW_COUNT, SKY_COLUMN_COUNT, 3)."""
        return resize_map(get_upper_hemisphere(self.detail), SKY_ROW_COUNT)

    @cached_property
    def skyline_reflectance(self) -> np.ndarray:
        """The upper hemisphere of `reflectance`, resized to (SKY_ROW_COUNT, SKY_COLUMN_COUNT, 3)."""
        return resize_map(get_upper_hemisphere(self.reflectance), SKY_ROW_COUNT)

    def scale_skyline(self, gain: np.ndarray) -> "Backdrop":
        """Return a copy with a (3,) RGB gain on the reflectance above the horizon."""
        reflectance = self.reflectance.copy()
        get_upper_hemisphere(reflectance)[:] *= gain
        return replace(self, reflectance=reflectance)

    def compute_ground_irradiance(self, hemisphere: Lighting) -> np.ndarray:
        """Return the (3,) RGB irradiance of `compose_environment(hemisphere)`, without composing it."""
        skyline = self.skyline_reflectance * compute_white_ground_radiance(hemisphere)
        return replace(hemisphere, sky=hemisphere.sky * self.sky_transmittance + skyline).irradiance()

    def compose_environment(self, hemisphere: Lighting) -> Lighting:
        """Return the full-sphere lighting, at the backdrop's size, under an unoccluded `hemisphere`."""
        image = self.reflectance * compute_white_ground_radiance(hemisphere)
        sky = upsample_map(hemisphere.sky, len(image) // 2)
        get_upper_hemisphere(image)[:] += sky * get_upper_hemisphere(self.detail)
        return replace(hemisphere, sky=image)


def compute_white_ground_radiance(hemisphere: Lighting) -> np.ndarray:
    """Return the (3,) RGB radiance of horizontal Lambertian ground with albedo 1."""
    return (hemisphere.irradiance() / np.pi).astype(np.float32)
