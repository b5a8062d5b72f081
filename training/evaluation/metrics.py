"""Error metrics between two lightings. docs/accuracy.md defines each one."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

import numpy as np

from ...model_runtime.estimation.lighting_estimate import Estimate
from ...model_runtime.geometry import equirectangular
from ...model_runtime.geometry.camera import get_pixel_centres
from ...model_runtime.imaging.colour import LUMA
from ...model_runtime.lighting.distribution_bins import MIN_SUNNY_SHARE
from ...model_runtime.lighting.environment import Lighting

_MIN_CLEAR_SHARE = 0.6
_ROW_COUNT = 32
_UP = np.array([0, 0, 1])
"""Also the centre of the unit sphere, which rests on the origin."""


class Weather(StrEnum):
    CLEAR = "clear"
    HAZY = "hazy or broken"
    OVERCAST = "overcast or hidden"


def classify_weather(sun_share: float) -> Weather:
    if sun_share > _MIN_CLEAR_SHARE:
        return Weather.CLEAR
    return Weather.HAZY if sun_share > MIN_SUNNY_SHARE else Weather.OVERCAST


@dataclass(frozen=True)
class LightingErrors:
    """The errors of one lighting against the truth.

    Attributes:
        irradiance_ratio: Luminance of the irradiance on level ground, over the true one; `r_ill` in the docs.
        colour_deg: The angle between the two RGB irradiances.
        rmse: Relative RMSE of a relit white sphere on white ground.
        scale_invariant_rmse: The same after the optimal scalar gain; `si_rmse` in the docs.
    """

    true_share: float
    share: float
    sun_deg: float
    azimuth_deg: float
    irradiance_ratio: float
    colour_deg: float
    rmse: float
    scale_invariant_rmse: float

    @property
    def is_sunny(self) -> bool:
        return self.true_share > MIN_SUNNY_SHARE

    @property
    def is_weather_correct(self) -> bool:
        return (self.share > MIN_SUNNY_SHARE) == self.is_sunny

    @property
    def exposure_stops(self) -> float:
        """Positive if the lighting is too bright."""
        return float(np.log2(self.irradiance_ratio))


@dataclass(frozen=True)
class EstimateScore:
    errors: LightingErrors
    uncertainty_deg: float


def _compute_light_transport(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Return the (point count, sky pixel count) direct transport to white surfaces that the sphere may occlude."""
    rays = equirectangular.get_pixel_directions(_ROW_COUNT, 4 * _ROW_COUNT).reshape(-1, 3)
    offsets = _UP - points
    projections = offsets @ rays.T
    is_occluded = (projections > 0) & (projections**2 > (offsets**2).sum(-1, keepdims=True) - 1)
    solid_angles = equirectangular.get_solid_angles(_ROW_COUNT, 4 * _ROW_COUNT).repeat(4 * _ROW_COUNT)
    cosines = np.where(is_occluded, 0, np.maximum(normals @ rays.T, 0))
    return (cosines * solid_angles / np.pi).astype(np.float32)


@cache
def _get_probe_transport() -> np.ndarray:
    """Return the transport to the camera-facing half of the sphere, and to the ground within three radii."""
    grid = 2 * get_pixel_centres(32, 32).reshape(-1, 2) - 1
    radii = np.linalg.norm(grid, axis=1)
    normals = np.insert(grid[radii < 1], 1, -np.sqrt(1 - radii[radii < 1] ** 2), 1)
    ground_points = np.insert(3 * grid[radii > 1 / 6], 2, 0, 1)
    ground_transport = _compute_light_transport(ground_points, np.broadcast_to(_UP, ground_points.shape))
    return np.vstack([_compute_light_transport(normals + _UP, normals), ground_transport])


@cache
def _get_image_transport(size: int) -> np.ndarray:
    """Return the transport to the pixels of an orthographic view from 30° above the horizon."""
    right, up, forward = np.array([(1, 0, 0), (0, 0.5, 0.866), (0, 0.866, -0.5)])
    x, y = np.moveaxis(5.4 * (get_pixel_centres(size, size).reshape(-1, 1, 2) - 0.5), -1, 0)
    plane_points = x * right - y * up
    depths = np.sqrt(np.maximum(1 - x**2 - y**2, 0))
    sphere_normals = plane_points - depths * forward
    ground_points = plane_points + _UP + forward * (plane_points[:, 2:] + 1) / -forward[2]
    is_sphere = depths > 0
    points = np.where(is_sphere, sphere_normals + _UP, ground_points)
    return _compute_light_transport(points, np.where(is_sphere, sphere_normals, _UP))


def _flatten_hemisphere(lighting: Lighting) -> np.ndarray:
    hemisphere = Lighting(equirectangular.get_upper_hemisphere(lighting.sky), lighting.sun)
    return hemisphere.to_map(_ROW_COUNT).reshape(-1, 3)


def render_sphere(lighting: Lighting, size: int = 72) -> np.ndarray:
    """Return the (size, size, 3) radiance of a white sphere on white ground, in direct light only."""
    return (_get_image_transport(size) @ _flatten_hemisphere(lighting)).reshape(size, size, 3)


def compare_lighting(actual: Lighting, expected: Lighting) -> LightingErrors:
    actual_probe = (_get_probe_transport() @ _flatten_hemisphere(actual)).ravel()
    expected_probe = (_get_probe_transport() @ _flatten_hemisphere(expected)).ravel()
    cosine = actual_probe @ expected_probe / np.linalg.norm(actual_probe) / np.linalg.norm(expected_probe)
    sun_angle = equirectangular.compute_angular_distance(actual.sun.direction, expected.sun.direction)
    colour_angle = equirectangular.compute_angular_distance(actual.irradiance(), expected.irradiance())
    return LightingErrors(
        true_share=expected.sun_share(),
        share=actual.sun_share(),
        sun_deg=float(np.degrees(sun_angle)),
        azimuth_deg=float(abs(np.degrees(equirectangular.wrap_azimuth(actual.sun.azimuth - expected.sun.azimuth)))),
        irradiance_ratio=float(actual.irradiance() @ LUMA / (expected.irradiance() @ LUMA)),
        colour_deg=float(np.degrees(colour_angle)),
        rmse=float(np.linalg.norm(actual_probe - expected_probe) / np.linalg.norm(expected_probe)),
        scale_invariant_rmse=float(np.sqrt(max(1 - cosine**2, 0))),
    )


def score_estimate(estimate: Estimate, expected: Lighting) -> EstimateScore:
    return EstimateScore(compare_lighting(estimate.lighting(), expected), float(np.degrees(estimate.uncertainty)))


def format_median(values: Sequence[float], template: str) -> str:
    """Format the median of `values` with a `str.format` template, or return "" if there are none."""
    return template.format(np.median(values)) if values else ""


def format_mean(values: Sequence[float], template: str) -> str:
    """Format the mean of `values` with a `str.format` template, or return "" if there are none."""
    return template.format(np.mean(values)) if values else ""


def summarize_errors(errors: Sequence[LightingErrors]) -> dict[str, str]:
    """Return table cells: medians, except for the mean share error. The sun error is of sunny cases only."""
    return {
        "Sun": format_median([error.sun_deg for error in errors if error.is_sunny], "{:.1f}°"),
        "Share": format_mean([abs(error.share - error.true_share) for error in errors], "{:.3f}"),
        "Stops": format_median([abs(error.exposure_stops) for error in errors], "{:.2f}"),
        "Colour": format_median([error.colour_deg for error in errors], "{:.1f}°"),
        "rmse": format_median([error.rmse for error in errors], "{:.3f}"),
    }


def summarize_scores(scores: Sequence[EstimateScore]) -> dict[str, str]:
    """Return the cells of `summarize_errors`, and the coverage of the stated uncertainty on sunny cases."""
    is_covered = [score.errors.sun_deg <= score.uncertainty_deg for score in scores if score.errors.is_sunny]
    coverage = {"Within the uncertainty": format_mean(is_covered, "{:.0%}")}
    return summarize_errors([score.errors for score in scores]) | coverage
