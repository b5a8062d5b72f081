"""Random skies: measured ones with a displaced sun, and physical ones under measured or fractal clouds."""

from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
from scipy import ndimage
from tqdm import tqdm

from ...model_runtime.geometry import equirectangular
from ...model_runtime.imaging.colour import LUMA, normalize_luminance
from ...model_runtime.lighting.environment import SOLAR_WIDTH, Lighting
from .panoramas import Panorama
from .random_sampling import sample_fractal_noise, sample_log_uniform
from .sky_transforms import is_unoccluded, normalize_lighting, remove_skyline, resize_sky, warp_sun_elevation


class CloudCover(Enum):
    CLEAR = auto()
    BROKEN = auto()
    VEILED = auto()
    OVERCAST = auto()


@dataclass(frozen=True)
class CloudLayer:
    """Two (rows, columns) fields over a hemisphere. `thickness` has zero mean and about unit variance."""

    thickness: np.ndarray
    log_shading: np.ndarray


_COVER_PROBABILITIES = (0.27, 0.38, 0.13, 0.22)
_THICKNESS_OFFSETS = {CloudCover.BROKEN: (-1.8, 0.7), CloudCover.VEILED: (-0.3, 2.0), CloudCover.OVERCAST: (1.5, 5.0)}
_MEASURED_SKY_PROBABILITY = 0.5
_MEASURED_CLOUD_PROBABILITY = 0.5
_HIDDEN_SUN_PROBABILITY = 0.15
_MIN_SHARP_SUN_TRANSMITTANCE = 0.3
_PHYSICAL_NEIGHBOUR_COUNT = 6
_MULTIPLE_SCATTERING_COLOUR = np.array([0.62, 0.98, 1.9])
_DAYLIGHT_WHITE_BALANCE = np.array([0.94, 1.0, 1.1])
_SOURCE_ROW_COUNT = 128


def extract_unoccluded_skies(panoramas: list[Panorama]) -> list[Lighting]:
    """Return the normalized 128-row hemispheres of those HDR `panoramas` that have a low skyline."""
    lightings = []
    for panorama in tqdm(panoramas, "Unoccluded skies"):
        lighting = normalize_lighting(Lighting.from_map(panorama.read_pixels()))
        if is_unoccluded(equirectangular.get_upper_hemisphere(lighting.sky)):
            lightings.append(normalize_lighting(resize_sky(remove_skyline(lighting), _SOURCE_ROW_COUNT)))
    return lightings


def _is_similar_elevation(source: float, target: float) -> bool:
    """A measured sky's colours hold only for nearby sun elevations, and change fastest near the horizon."""
    return bool(abs(np.log((target + 0.08) / (source + 0.08))) < 0.45 and abs(target - source) < 0.45)


def _sample_sun_transmittance(rng: np.random.Generator, cover: CloudCover) -> float:
    if cover is CloudCover.OVERCAST:
        return 0.0
    if cover is CloudCover.VEILED:
        return sample_log_uniform(rng, 0.01, 0.5)
    if rng.random() < _HIDDEN_SUN_PROBABILITY:
        return sample_log_uniform(rng, 0.001, 0.1)
    return rng.uniform(0.6, 1)


def _sample_sun_width(rng: np.random.Generator, transmittance: float) -> float:
    if transmittance > _MIN_SHARP_SUN_TRANSMITTANCE:
        return SOLAR_WIDTH
    return float(np.radians(sample_log_uniform(rng, 0.6, 7) if transmittance else 6))


def _sample_cloud_radiance(
    rng: np.random.Generator, clear: Lighting, cover: CloudCover, log_shading: np.ndarray
) -> np.ndarray:
    """Return the hemisphere of an opaque cloud layer that scatters the light of the `clear` sky above it."""
    is_overcast = cover is CloudCover.OVERCAST
    rays = equirectangular.get_pixel_directions(*clear.sky.shape[:2])
    sun_distance = np.arccos(np.clip(rays @ clear.sun.direction.astype(np.float32), -1, 1))
    glow_amplitude = sample_log_uniform(rng, 0.1, 3) if is_overcast else sample_log_uniform(rng, 1, 6)
    glow = 1 + glow_amplitude * np.exp(-sun_distance / rng.uniform(0.2, 0.8))
    if not is_overcast:
        glow += sample_log_uniform(rng, 1, 15) * np.exp(-sun_distance / rng.uniform(0.05, 0.12))
    zenith_gradient = 1 + rng.uniform(0, 2 if is_overcast else 0.3) * (rays[..., 2] - 0.4)
    scattered_sunlight = clear.sun.energy * (0.05 + np.sin(clear.sun.elevation)) * rng.uniform(0.12, 0.55)
    irradiance = equirectangular.compute_irradiance(clear.sky) + scattered_sunlight
    tint = normalize_luminance(irradiance) ** rng.uniform(0.1, 0.8)
    tint = tint * np.exp(rng.uniform(0, 0.16) * np.array([-1, 0, 1.3]))
    pattern = (glow * zenith_gradient * np.exp(log_shading))[..., None]
    return pattern / pattern.mean() * tint * (irradiance @ LUMA) / np.pi * rng.uniform(0.5, 1.1)


class SkyBank:
    """Samples hemispheres of `row_count` rows from unoccluded measured skies and cloudless physical skies."""

    def __init__(self, measured_skies: list[Lighting], physical_skies: list[Lighting], row_count: int) -> None:
        self.measured_skies = [resize_sky(lighting, row_count) for lighting in measured_skies]
        self.physical_skies = [resize_sky(lighting, row_count) for lighting in physical_skies]
        self.row_count = row_count

    def sample_sky(self, rng: np.random.Generator, elevation: float) -> Lighting:
        """Return a normalized hemisphere with no skyline, and its sun at `elevation` radians and azimuth 0."""
        candidates = [sky for sky in self.measured_skies if _is_similar_elevation(sky.sun.elevation, elevation)]
        # With few candidates, measured skies are sampled less often, so that none is repeated excessively.
        if len(candidates) * rng.random() > 2 and rng.random() < _MEASURED_SKY_PROBABILITY:
            lighting = warp_sun_elevation(candidates[rng.integers(len(candidates))], elevation)
            sun = replace(lighting.sun, azimuth=0.0, energy=lighting.sun.energy * sample_log_uniform(rng, 0.7, 1.4))
            return normalize_lighting(Lighting(lighting.sky[:, :: rng.choice([-1, 1])], sun))
        return normalize_lighting(self._add_clouds(rng, self._sample_clear_sky(rng, elevation)))

    def _sample_clear_sky(self, rng: np.random.Generator, elevation: float) -> Lighting:
        distances = np.array([abs(lighting.sun.elevation - elevation) for lighting in self.physical_skies])
        physical = self.physical_skies[rng.choice(distances.argsort()[:_PHYSICAL_NEIGHBOUR_COUNT])]
        # Single scattering leaves the sky too dark and its horizon too yellow. Uniform blue approximates the rest.
        mean_luminance = equirectangular.integrate_radiance(physical.sky) @ LUMA / (2 * np.pi)
        sky = physical.sky + (mean_luminance * rng.uniform(0.1, 0.7) * _MULTIPLE_SCATTERING_COLOUR).astype(np.float32)
        # Cameras differ in the saturation that they give the sky.
        grey = (sky @ LUMA)[..., None]
        sky = grey * (sky / grey) ** rng.uniform(0.8, 1.25)
        energy = physical.sun.energy * sample_log_uniform(rng, 0.7, 3.2) * _DAYLIGHT_WHITE_BALANCE
        return warp_sun_elevation(Lighting(sky, replace(physical.sun, energy=energy)), elevation)

    def _sample_measured_clouds(self, rng: np.random.Generator) -> CloudLayer:
        sky = self.measured_skies[rng.integers(len(self.measured_skies))].sky
        log_sky = np.log(equirectangular.rotate_map(sky, rng.uniform(0, 2 * np.pi)) + 1e-3)
        layers = np.stack([log_sky[..., 0] - log_sky[..., 2], log_sky[..., 1]])
        window = (1, self.row_count // 3, self.row_count)
        layers -= ndimage.uniform_filter(layers, window, mode=["nearest", "nearest", "wrap"])
        layers -= layers.mean(2, keepdims=True)
        whiteness, log_brightness = layers
        return CloudLayer(whiteness / (whiteness.std() + 0.02), log_brightness.clip(-1, 1))

    def _sample_fractal_clouds(self, rng: np.random.Generator) -> CloudLayer:
        rays = equirectangular.get_pixel_directions(self.row_count, 4 * self.row_count)
        size = 4 * self.row_count
        plane = rays[..., :2] / (rays[..., 2:] + 0.15) * size * sample_log_uniform(rng, 0.04, 0.2)
        noise = sample_fractal_noise(rng, size, rng.uniform(1.5, 2.0))
        fields = np.dstack([noise, np.roll(noise, size // 100, 1)])
        samples = equirectangular.sample_bilinear(fields, plane[..., 0] % size, plane[..., 1])
        thickness, sunward_thickness = np.moveaxis(samples, -1, 0)
        return CloudLayer(thickness, rng.uniform(0.05, 0.3) * (1.5 * (thickness - sunward_thickness) - thickness))

    def _add_clouds(self, rng: np.random.Generator, clear: Lighting) -> Lighting:
        cover = list(CloudCover)[rng.choice(len(CloudCover), p=_COVER_PROBABILITIES)]
        if cover is CloudCover.CLEAR:
            return clear
        if self.measured_skies and rng.random() < _MEASURED_CLOUD_PROBABILITY:
            layer = self._sample_measured_clouds(rng)
        else:
            layer = self._sample_fractal_clouds(rng)
        thickness = layer.thickness + rng.uniform(*_THICKNESS_OFFSETS[cover])
        opacity = np.clip(thickness * sample_log_uniform(rng, 0.5, 3), 0, 1)[..., None]
        transmittance = _sample_sun_transmittance(rng, cover)
        cloud = _sample_cloud_radiance(rng, clear, cover, layer.log_shading)
        sun = replace(clear.sun, energy=clear.sun.energy * transmittance, width=_sample_sun_width(rng, transmittance))
        return Lighting((clear.sky * (1 - opacity) + cloud * opacity).astype(np.float32), sun)
