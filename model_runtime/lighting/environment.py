"""Lighting as a sunless radiance map plus a sun disc, and conversions to and from a single map.

Angles are in radians, in the frame of `geometry.equirectangular`. Colours are linear Rec.709.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..geometry.equirectangular import (
    Angle,
    angles_to_direction,
    compute_angular_distance,
    compute_irradiance,
    direction_to_angles,
    get_pixel_directions,
    get_solid_angles,
    get_upper_hemisphere,
    integrate_radiance,
    resize_map,
    rotate_map,
    upsample_map,
    wrap_azimuth,
)
from ..imaging.colour import LUMA

SKY_ROW_COUNT = 32
SKY_COLUMN_COUNT = 128
"""The size of the upper hemisphere that every sky model produces."""
SOLAR_WIDTH = float(np.radians(0.53))
"""The angular diameter of the unobscured sun."""
SUN_WINDOW_RADIUS = float(np.radians(6))
"""Sun intensity and sun share count all radiance within this angle of the sun's centre."""
_SUN_CORE_RADIUS = np.radians(4.5)
_SEARCH_ROW_COUNT = 64
_COARSE_SEARCH_ROW_COUNT = 12
_MIN_DETECTABLE_SUN_SHARE = 0.01
_BACKGROUND_MARGIN = 1.25


@dataclass(frozen=True)
class Sun:
    """A disc of uniform radiance.

    Attributes:
        energy: (3,) RGB irradiance on a surface perpendicular to the sun.
        width: Angular diameter.
    """

    azimuth: float
    elevation: float
    energy: np.ndarray
    width: float = SOLAR_WIDTH

    @property
    def direction(self) -> np.ndarray:
        """The (3,) unit vector towards the sun."""
        return angles_to_direction(self.azimuth, self.elevation)

    def to_vector(self) -> np.ndarray:
        """Return the networks' (5,) layout: elevation, RGB energy and width. It omits the azimuth."""
        return np.array([self.elevation, *self.energy, self.width], np.float32)

    @staticmethod
    def from_vector(vector: np.ndarray) -> "Sun":
        """Invert `to_vector`, with azimuth 0."""
        return Sun(0.0, float(vector[0]), vector[1:4].astype(float), float(vector[4]))

    def irradiance(self) -> np.ndarray:
        """Return the (3,) RGB irradiance on horizontal ground."""
        return self.energy * max(np.sin(self.elevation), 0)

    def _sample_disc(self, sample_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the azimuths and elevations of a Fibonacci spiral that covers the disc uniformly."""
        radii = self.width / 2 * np.sqrt((np.arange(sample_count) + 0.5) / sample_count)
        phases = np.arange(sample_count) * np.pi * (3 - np.sqrt(5))
        right = angles_to_direction(self.azimuth + np.pi / 2, 0.0)
        offsets = np.outer(np.cos(phases), right) + np.outer(np.sin(phases), np.cross(right, self.direction))
        return direction_to_angles(self.direction + np.tan(radii)[:, None] * offsets)

    def add_to_map(self, image: np.ndarray) -> None:
        """Splat the disc into an RGB map in place. Its energy and centroid are independent of the map's size."""
        row_count, column_count = image.shape[:2]
        pixel_angle = 2 * np.pi / column_count
        sample_count = int(np.clip(8 * (self.width / pixel_angle) ** 2, 64, 400_000))
        azimuths, elevations = self._sample_disc(sample_count)
        horizon_row = min(row_count, column_count // 4) - 1
        top, row_fraction = np.divmod(np.clip((np.pi / 2 - elevations) / pixel_angle - 0.5, 0, horizon_row), 1)
        bottom = np.minimum(top + 1, horizon_row)
        left, column_fraction = np.divmod((azimuths + np.pi) / pixel_angle - 0.5, 1)
        solid_angles = get_solid_angles(row_count, column_count)[:, 0]
        for row, row_weight in ((top.astype(int), 1 - row_fraction), (bottom.astype(int), row_fraction)):
            for column, column_weight in ((left, 1 - column_fraction), (left + 1, column_fraction)):
                radiance = np.outer(row_weight * column_weight / solid_angles[row] / sample_count, self.energy)
                np.add.at(image, (row, column.astype(int) % column_count), radiance.astype(image.dtype))


@dataclass(frozen=True)
class Lighting:
    """A sky and its sun.

    Attributes:
        sky: (rows, columns, 3) radiance of the upper hemisphere or the full sphere, without the sun disc. Its centre
            column is at the sun's azimuth.
    """

    sky: np.ndarray
    sun: Sun

    def apply_gain(self, gain: float | np.ndarray) -> "Lighting":
        """Return a copy multiplied by a scalar or a (3,) RGB gain."""
        return Lighting(self.sky * np.asarray(gain, np.float32), replace(self.sun, energy=self.sun.energy * gain))

    def with_sun_azimuth(self, azimuth: float) -> "Lighting":
        """Return a copy with the sun and sky rotated about z to put the sun at `azimuth`."""
        return Lighting(self.sky, replace(self.sun, azimuth=wrap_azimuth(azimuth)))

    def irradiance(self) -> np.ndarray:
        """Return the (3,) RGB irradiance on horizontal ground."""
        return compute_irradiance(self.sky) + self.sun.irradiance()

    def integrate_sun_window(self) -> np.ndarray:
        """Return the (3,) RGB radiance integral within `SUN_WINDOW_RADIUS` of the sun, including the disc."""
        sky = get_upper_hemisphere(self.sky)
        window = compute_sun_window(self.sun.elevation, *sky.shape[:2])
        return self.sun.energy + integrate_radiance(sky * window[..., None])

    def sun_share(self) -> float:
        """Return the sun window's fraction of the luminance integral over the upper hemisphere."""
        total = integrate_radiance(get_upper_hemisphere(self.sky)) + self.sun.energy
        return float(self.integrate_sun_window() @ LUMA / (total @ LUMA))

    def to_map(self, rows: int = 256, with_sun: bool = True) -> np.ndarray:
        """Return one RGB radiance map, `rows` high, with azimuth 0 at its centre column."""
        resized = resize_map(self.sky, rows) if rows <= len(self.sky) else self._upsample_sky(rows)
        image = rotate_map(resized, self.sun.azimuth)
        if with_sun:
            self.sun.add_to_map(image)
        return image

    def _upsample_sky(self, row_count: int) -> np.ndarray:
        # Hemispheres are interpolated separately, so that no radiance crosses the horizon.
        is_full_sphere = self.sky.shape[1] == 2 * len(self.sky)
        hemispheres = np.split(self.sky, 2) if is_full_sphere else [self.sky]
        return np.concatenate([upsample_map(hemisphere, row_count // len(hemispheres)) for hemisphere in hemispheres])

    @staticmethod
    def from_map(image: np.ndarray) -> "Lighting":
        """Separate an RGB radiance map into its sky and sun."""
        sky, sun = extract_sun(image)
        return Lighting(rotate_map(sky, -sun.azimuth), sun)


@dataclass(frozen=True)
class SkyBatch:
    """N outputs of a sky model, each with its sun at azimuth 0.

    Attributes:
        radiance: (N, 3, SKY_ROW_COUNT, SKY_COLUMN_COUNT) sunless upper hemispheres.
        sun_elevation: (N,).
        sun_energy: (N, 3).
        sun_width: (N,).
    """

    radiance: np.ndarray
    sun_elevation: np.ndarray
    sun_energy: np.ndarray
    sun_width: np.ndarray

    @staticmethod
    def from_sun_vectors(radiance: np.ndarray, sun_vectors: np.ndarray) -> "SkyBatch":
        """Unpack (N, 5) rows in the layout of `Sun.to_vector`."""
        return SkyBatch(radiance, sun_vectors[:, 0], sun_vectors[:, 1:4], sun_vectors[:, 4])

    @staticmethod
    def from_lighting(hemisphere: Lighting) -> "SkyBatch":
        """Return a batch of size 1."""
        return SkyBatch.from_sun_vectors(np.moveaxis(hemisphere.sky, -1, 0)[None], hemisphere.sun.to_vector()[None])

    def __len__(self) -> int:
        return len(self.radiance)

    def get_lighting(self, index: int) -> Lighting:
        energy = self.sun_energy[index].astype(float)
        sun = Sun(0.0, float(self.sun_elevation[index]), energy, float(self.sun_width[index]))
        return Lighting(np.moveaxis(self.radiance[index], 0, -1), sun)


def compute_sun_window(elevation: Angle, row_count: int, column_count: int) -> np.ndarray:
    """Return the fraction of each pixel within `SUN_WINDOW_RADIUS` of a sun at azimuth 0.

    The result is shaped (..., rows, columns) for `elevation` shaped (...).
    """
    sun_direction = angles_to_direction(0.0, elevation).astype(np.float32)
    cosines = np.tensordot(sun_direction, get_pixel_directions(row_count, column_count), (-1, -1))
    return np.clip((SUN_WINDOW_RADIUS - np.arccos(cosines.clip(-1, 1))) * column_count / (2 * np.pi) + 0.5, 0, 1)


def _find_brightest_direction(image: np.ndarray, max_row_count: int) -> np.ndarray:
    luminance = resize_map(image, min(max_row_count, len(image))) @ LUMA
    return get_pixel_directions(*luminance.shape).reshape(-1, 3)[luminance.argmax()]


def _estimate_disc_width(distances: np.ndarray, weights: np.ndarray, pixel_angle: float) -> float:
    """Return a disc's angular diameter from its pixels' angular distances to the centroid and their luminous flux."""
    order = distances.argsort()
    half_flux_radius = np.interp(0.5 * weights.sum(), weights[order].cumsum(), distances[order])
    # Half of a disc's flux lies within its diameter over √8. The second term removes the blur of the pixel grid.
    return float(np.sqrt(max(8 * float(half_flux_radius) ** 2 - 2 * pixel_angle**2, SOLAR_WIDTH**2)))


def extract_sun(image: np.ndarray, search_direction: np.ndarray | None = None) -> tuple[np.ndarray, Sun]:
    """Return a copy of an RGB map without its sun, and that sun.

    The sun is the radiance in excess of an annulus around the brightest direction, or around the (3,) unit vector
    `search_direction` if given. A sky without a distinct peak gets a faint sun in its brightest region.
    """
    hemisphere = get_upper_hemisphere(image)
    directions = get_pixel_directions(*hemisphere.shape[:2])
    solid_angles = get_solid_angles(*hemisphere.shape[:2])
    pixel_angle = 2 * np.pi / hemisphere.shape[1]
    peak = _find_brightest_direction(hemisphere, _SEARCH_ROW_COUNT) if search_direction is None else search_direction
    cosines = directions @ peak.astype(np.float32)
    core = cosines > np.cos(max(_SUN_CORE_RADIUS, pixel_angle))
    annulus = ~core & (cosines > np.cos(max(SUN_WINDOW_RADIUS, 3 * pixel_angle)))
    excess = np.maximum(hemisphere[core] - _BACKGROUND_MARGIN * np.percentile(hemisphere[annulus], 75, axis=0), 0)
    fluxes = excess * np.broadcast_to(solid_angles, core.shape)[core][:, None]
    weights = fluxes @ LUMA
    total_flux = integrate_radiance(hemisphere) @ LUMA
    if search_direction is None and weights.sum() < _MIN_DETECTABLE_SUN_SHARE * total_flux:
        return extract_sun(image, _find_brightest_direction(hemisphere, _COARSE_SEARCH_ROW_COUNT))
    # The terms in `peak` keep the centroid defined when there is no excess.
    centroid = weights @ directions[core] + 1e-3 * total_flux * peak + 1e-20 * peak
    width = _estimate_disc_width(compute_angular_distance(directions[core], centroid), weights, pixel_angle)
    sky = image.copy()
    get_upper_hemisphere(sky)[core] -= excess
    azimuth, elevation = direction_to_angles(centroid)
    return sky, Sun(float(azimuth), float(elevation), fluxes.sum(0, dtype=np.float64), width)
