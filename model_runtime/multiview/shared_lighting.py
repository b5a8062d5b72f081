"""Fusion of several views under the same lighting into one estimate. Angles are in radians."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import ValidationError
from ..estimation.lighting_estimate import Estimate, SceneKind
from ..estimation.plate import Plate
from ..estimation.single_image import estimate_lighting
from ..geometry.calibration import change_fov
from ..geometry.camera import Camera, Viewpoint
from ..geometry.equirectangular import get_row_elevations
from ..imaging.colour import LUMA
from ..imaging.resampling import downscale_image
from ..inference.model_registry import ModelRegistry
from ..lighting.backdrop import Backdrop
from ..lighting.sun_distribution import SunDistribution
from .observations import PointObservations, sample_observations, sample_proxy_points, solve_log_irradiances

_THUMBNAIL_SIZE = 64
_DEFAULT_POSITION = np.array([0, 0, 1.0])
_MIN_STATIC_CORRELATION = 0.75
_VARIANCE_FLOOR = 1e-4
_OUTLIER_PROBABILITY = 0.05
"""Weight of the uniform component added to each view's sun distribution, so that no view can exclude a direction."""
_HEADING_BANDWIDTH = np.radians(20)
_POSITION_BANDWIDTH = 3.0  # In eye heights.
_MAX_DENSITY_SAMPLE_COUNT = 512
_ELEVATION_PRIOR = (np.radians([50, 70]), (1, 0.3))
"""Sun elevations and their relative frequency in the training data."""
_ADDITIONAL_VIEW_WEIGHT = 0.33
"""Views of one scene have correlated errors, so each view after the first counts as this fraction of one."""


@dataclass(frozen=True)
class ViewEstimate:
    """One view's independent estimate.

    Attributes:
        thumbnail: The plate's linear pixels, downscaled.
        is_static: Whether the pose is unknown, and `viewpoint` is a placeholder at heading 0.
    """

    estimate: Estimate
    viewpoint: Viewpoint
    thumbnail: np.ndarray
    is_static: bool


def estimate_view(
    plate: Plate, viewpoint: Viewpoint | None, use_metadata: bool = True, models: ModelRegistry | None = None
) -> ViewEstimate:
    """Estimate one view. Without a `viewpoint`, the camera is taken to be fixed at heading 0."""
    estimate = estimate_lighting(plate, viewpoint.camera if viewpoint else None, use_metadata, models)
    placeholder = Viewpoint(Camera(1.0), plate.aspect, _DEFAULT_POSITION, 0.0, 0.0)
    thumbnail = downscale_image(plate.pixels, _THUMBNAIL_SIZE)
    return ViewEstimate(estimate, viewpoint or placeholder, thumbnail, is_static=viewpoint is None)


def estimate_shot(
    plates: Sequence[Plate],
    cameras: Sequence[Camera] | None = None,
    headings: Sequence[float] | None = None,
    models: ModelRegistry | None = None,
) -> list[Estimate]:
    """Return the common lighting of `plates`, expressed in each plate's own frame and exposure.

    Args:
        plates: Views under the same lighting.
        cameras: One for each plate, or None if all are from one untracked camera.
        headings: One for each camera, increasing to the right. Defaults to 0.
        models: Defaults to `get_default_registry()`.
    """
    if not plates:
        raise ValidationError("plates is empty. A shot needs at least one plate.")
    for name, values in (("cameras", cameras), ("headings", headings)):
        if values is not None and len(values) != len(plates):
            raise ValidationError(
                f"{name} has {len(values)} entries for {len(plates)} plates. Pass one for each plate."
            )
    if headings is not None and cameras is None:
        raise ValidationError("headings requires cameras.")
    view_estimates = []
    for index, plate in enumerate(plates):
        heading = 0.0 if headings is None else headings[index]
        viewpoint = (
            None if cameras is None else Viewpoint(cameras[index], plate.aspect, _DEFAULT_POSITION, heading, 0.0)
        )
        view_estimates.append(estimate_view(plate, viewpoint, models=models))
    return fuse_view_estimates(view_estimates)


def fuse_view_estimates(
    view_estimates: Sequence[ViewEstimate], observations: Sequence[PointObservations] | None = None
) -> list[Estimate]:
    """Return the common lighting in each view's own frame and exposure.

    Relative exposures come from each view's `observations` of a reconstruction, or else from overlapping thumbnails.
    """
    if len(view_estimates) == 1:
        return [view_estimates[0].estimate]
    if observations is None and has_untracked_motion(view_estimates):
        return _fuse_untracked_views(view_estimates)
    if observations is None:
        observations = _observe_proxy_points(view_estimates)
    priors = np.log([view.estimate.lighting().irradiance() for view in view_estimates])
    log_irradiances = solve_log_irradiances(observations, priors)
    fused = _fuse_in_world_frame(view_estimates)
    gains = fused.gain * np.exp(log_irradiances) / fused.lighting().irradiance()
    static_camera = _compute_median_camera(view_estimates)
    return [
        replace(
            fused.rotate_azimuth(-view.viewpoint.heading),
            gain=gain,
            camera=static_camera if view.is_static else view.estimate.camera,
        )
        for view, gain in zip(view_estimates, gains, strict=True)
    ]


def _correlate_thumbnails(first: np.ndarray, second: np.ndarray) -> float:
    """Return the correlation of log luminance along the rows, which neither exposure nor the horizon contributes to."""
    if first.shape != second.shape:
        return 0.0
    log_luminances = np.log(np.maximum(np.stack([first, second]) @ LUMA, 0) + 0.01)
    first, second = log_luminances - log_luminances.mean(2, keepdims=True)
    variances = (first.var() + _VARIANCE_FLOOR) * (second.var() + _VARIANCE_FLOOR)
    return float(((first * second).mean() + _VARIANCE_FLOOR) / np.sqrt(variances))


def has_untracked_motion(view_estimates: Sequence[ViewEstimate]) -> bool:
    """Return whether no view has a pose, and most views show other content than the one half a shot later."""
    if not all(view.is_static for view in view_estimates):
        return False
    pairs = zip(view_estimates, view_estimates[len(view_estimates) // 2 :], strict=False)
    correlations = [_correlate_thumbnails(first.thumbnail, second.thumbnail) for first, second in pairs]
    return statistics.median(correlations) < _MIN_STATIC_CORRELATION


def _fuse_untracked_views(view_estimates: Sequence[ViewEstimate]) -> list[Estimate]:
    """Share the median sky and irradiance. Each view keeps its own sun azimuth and tilt, as the rotation is unknown.

    A pixel shows another surface in each view, so its change of colour says nothing about exposure or white balance.
    """
    estimates = [view.estimate for view in view_estimates]
    irradiance = np.exp(np.median(np.log([estimate.lighting().irradiance() for estimate in estimates]), 0))
    median = _compute_median_estimate(estimates).with_irradiance(irradiance)
    fov = _compute_median_camera(view_estimates).fov
    return [
        replace(
            median,
            azimuth=estimate.azimuth,
            sun_distribution=estimate.sun_distribution,
            camera=change_fov(estimate.camera, fov),
        )
        for estimate in estimates
    ]


def _compute_median_camera(view_estimates: Sequence[ViewEstimate]) -> Camera:
    cameras = [view.estimate.camera for view in view_estimates]
    return Camera(*np.median([(camera.fov, camera.pitch, camera.roll) for camera in cameras], 0).tolist())


def _observe_proxy_points(view_estimates: Sequence[ViewEstimate]) -> list[PointObservations]:
    points = sample_proxy_points([view.viewpoint for view in view_estimates])
    return [
        sample_observations(view.thumbnail, np.arange(len(points)), view.viewpoint.project_points(points))
        for view in view_estimates
    ]


def _compute_inverse_densities(viewpoints: Sequence[Viewpoint]) -> np.ndarray:
    """Return (N,) weights: 1 for an isolated viewpoint, and 1/k for each of k identical ones.

    Each density is a kernel sum over a bounded random sample of the other viewpoints, so the time is linear in N.
    """
    headings = np.array([viewpoint.heading for viewpoint in viewpoints])
    positions = np.array([viewpoint.position / viewpoint.eye_height for viewpoint in viewpoints]) / _POSITION_BANDWIDTH
    sample = np.random.default_rng(0).permutation(len(viewpoints))[:_MAX_DENSITY_SAMPLE_COUNT]
    densities = np.ones(len(viewpoints))
    for index, (heading, position) in enumerate(zip(headings, positions, strict=True)):
        others = sample[sample != index]
        heading_terms = (np.cos(headings[others] - heading) - 1) / _HEADING_BANDWIDTH**2
        similarities = np.exp(heading_terms - ((positions[others] - position) ** 2).sum(1) / 2)
        densities[index] += similarities.sum() * (len(viewpoints) - 1) / max(len(others), 1)
    return 1 / densities


def _fuse_sun_distributions(
    distributions: Sequence[SunDistribution], viewpoints: Sequence[Viewpoint]
) -> SunDistribution:
    """Return the weighted product of world-frame distributions."""
    weights = _compute_inverse_densities(viewpoints)
    weights *= _ADDITIONAL_VIEW_WEIGHT + (1 - _ADDITIONAL_VIEW_WEIGHT) / weights.sum()
    outlier_floor = _OUTLIER_PROBABILITY * SunDistribution.create_uniform().probabilities
    log_probabilities = np.log([distribution.probabilities + outlier_floor for distribution in distributions])
    log_product = np.tensordot(weights, log_probabilities, 1)
    # Every distribution includes the network's elevation prior, which must count only once.
    log_prior = np.log(np.interp(get_row_elevations(*outlier_floor.shape), *_ELEVATION_PRIOR))[:, None]
    return SunDistribution.from_log_probabilities(log_product - (weights.sum() - 1) * log_prior)


def _compute_median_estimate(estimates: Sequence[Estimate]) -> Estimate:
    """Return the median sky, backdrop and eye height of the most common scene kind, with an arbitrary gain."""
    kind = statistics.mode(estimate.kind for estimate in estimates)
    inliers = [estimate for estimate in estimates if estimate.kind == kind]
    backdrop = Backdrop(
        np.median([estimate.backdrop.detail for estimate in inliers], 0),
        np.median([estimate.backdrop.reflectance for estimate in inliers], 0),
    )
    return replace(
        inliers[0],
        z=np.median([estimate.z for estimate in inliers], 0),
        backdrop=backdrop,
        eye_height=statistics.median(estimate.eye_height for estimate in inliers),
    )


def _fuse_in_world_frame(view_estimates: Sequence[ViewEstimate]) -> Estimate:
    """Return the median of the views, with their joint sun, at heading 0 and with an arbitrary gain."""
    views = [replace(view, estimate=view.estimate.rotate_azimuth(view.viewpoint.heading)) for view in view_estimates]
    median = _compute_median_estimate([view.estimate for view in views])
    if median.kind != SceneKind.OUTDOOR:
        return median
    inliers = [view for view in views if view.estimate.kind == median.kind]
    distributions = [view.estimate.sun_distribution for view in inliers]
    return median.with_sun_distribution(_fuse_sun_distributions(distributions, [view.viewpoint for view in inliers]))
