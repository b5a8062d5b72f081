"""Joint refinement of a collection's lighting, from the constraint that a point has the same albedo in every photo."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..estimation.lighting_estimate import Estimate, SceneKind
from ..geometry.equirectangular import (
    angles_to_direction,
    build_interpolation_matrix,
    compute_irradiance,
    get_pixel_directions,
    get_solid_angles,
    resize_map,
    rotate_map,
)
from ..imaging.colour import LUMA, normalize_luminance
from ..lighting.sun_distribution import SunDistribution
from .observations import PointObservations, solve_log_irradiances
from .surface_points import SurfacePoints

_ITERATION_COUNT = 2
_HEMISPHERE_ROW_COUNT = 8
"""Resolution of the sun search grid, and of the sky that shades the points."""
_CANDIDATE_SUN_DIRECTIONS = get_pixel_directions(_HEMISPHERE_ROW_COUNT, 4 * _HEMISPHERE_ROW_COUNT).reshape(-1, 3)
_LOG_RATIO_OFFSETS = np.linspace(-2.5, 2.5, 7)
"""Search grid for the log sun-to-sky ratio, relative to the single-image estimate."""
_LOG_RATIO_STANDARD_DEVIATION = 1.0
_LOG_EXPOSURE_OFFSETS = np.linspace(-0.9, 0.9, 13, dtype=np.float32)
"""Search grid for the log irradiance, relative to the single-image estimate."""
_LOG_EXPOSURE_STANDARD_DEVIATION = 0.35
_MIN_SUN_TO_SKY_RATIO = 0.25
_RESIDUAL_STANDARD_DEVIATION = 0.25
_OUTLIER_LIKELIHOOD = 0.05
_ALBEDO_VARIANCE_SCALE = 0.1
_MIN_POINT_COUNT = 10
_MIN_HORIZONTAL_NORMAL_Z = 0.9
_MAX_HORIZONTAL_POINT_COUNT = 30
_MAX_INCLINED_POINT_COUNT = 90
_ORIENTATION_BANDWIDTH = np.radians(30)
_MAX_WEIGHT_PER_ORIENTATION = 3.0
"""Parallel surfaces share the errors of the shading model, so all their points count as this many independent ones."""


@dataclass(frozen=True)
class PhotoEvidence:
    """One photo's input to the refinement.

    Attributes:
        heading: The camera's world azimuth, in radians.
        observations: N observations that index `SurfacePoints`.
        sunlit_probabilities: (N,) from the segmentation network.
    """

    estimate: Estimate
    heading: float
    observations: PointObservations
    sunlit_probabilities: np.ndarray

    @property
    def visibility_probabilities(self) -> np.ndarray:
        """The (N,) probability that the sun is unoccluded. It stays high, as a dark wall may simply face away."""
        return (0.6 + 0.3 * self.sunlit_probabilities).astype(np.float32)


@dataclass(frozen=True)
class _AlbedoPrior:
    """For one photo's N points: the mean log albedo in the other photos, or NaN if none, and its weight."""

    log_albedos: np.ndarray
    weights: np.ndarray


def refine_estimates(photos: Sequence[PhotoEvidence], surface: SurfacePoints) -> list[Estimate]:
    """Alternate between estimating albedos and fitting each photo's lighting to the other photos' albedos."""
    initial_estimates = [photo.estimate for photo in photos]
    initial_log_irradiances = np.log([estimate.lighting().irradiance() for estimate in initial_estimates])
    counts = [len(photo.sunlit_probabilities) for photo in photos]
    priors = [_AlbedoPrior(np.full(count, np.nan), np.zeros(count)) for count in counts]
    photos, log_albedos = _solve_exposures(photos, surface, priors, initial_log_irradiances)
    for _ in range(_ITERATION_COUNT):
        priors = _compute_leave_one_out_priors(photos, log_albedos, surface)
        photos = [
            replace(photo, estimate=_refit_lighting(photo, initial, surface, prior))
            for photo, initial, prior in zip(photos, initial_estimates, priors, strict=True)
        ]
        photos, log_albedos = _solve_exposures(photos, surface, priors, initial_log_irradiances)
    return [_blend_estimates(initial, photo.estimate) for initial, photo in zip(initial_estimates, photos, strict=True)]


def _solve_exposures(
    photos: Sequence[PhotoEvidence],
    surface: SurfacePoints,
    priors: Sequence[_AlbedoPrior],
    initial_log_irradiances: np.ndarray,
) -> tuple[list[PhotoEvidence], list[np.ndarray]]:
    """Return the photos with mutually consistent irradiances, and each photo's (N,) log albedos."""
    normalized = [
        _normalize_shading(photo, surface, prior.log_albedos) for photo, prior in zip(photos, priors, strict=True)
    ]
    log_irradiances = solve_log_irradiances(normalized, initial_log_irradiances)
    updated_photos = []
    log_albedos = []
    for photo, observations, log_irradiance in zip(photos, normalized, log_irradiances, strict=True):
        updated_photos.append(replace(photo, estimate=photo.estimate.with_irradiance(np.exp(log_irradiance))))
        log_albedos.append((observations.log_colours - log_irradiance).mean(1))
    return updated_photos, log_albedos


def _blend_estimates(initial: Estimate, fitted: Estimate) -> Estimate:
    """Return `initial` with the fitted sun azimuth and the geometric mean of the two irradiances.

    Tone curves and unmodelled shadows make the fitted irradiance about as noisy as the network's. The fitted
    sun-to-sky ratio is a nuisance parameter, and is less accurate than the network's.
    """
    irradiance = np.sqrt(initial.lighting().irradiance() * fitted.lighting().irradiance())
    return replace(initial, azimuth=fitted.azimuth, sun_distribution=fitted.sun_distribution).with_irradiance(
        irradiance
    )


def _compute_sky_irradiances(photo: PhotoEvidence, normals: np.ndarray) -> np.ndarray:
    """Return the (N, 3) unoccluded RGB irradiance without the sun, for (N, 3) world normals."""
    lighting = photo.estimate.lighting()
    lighting = lighting.with_sun_azimuth(lighting.sun.azimuth + photo.heading)
    sky = lighting.to_map(2 * _HEMISPHERE_ROW_COUNT, with_sun=False)
    cosines = np.maximum(normals @ get_pixel_directions(*sky.shape[:2]).reshape(-1, 3).T, 0)
    return cosines @ (sky * get_solid_angles(*sky.shape[:2])[..., None]).reshape(-1, 3) + 1e-9


def _normalize_shading(photo: PhotoEvidence, surface: SurfacePoints, log_albedos: np.ndarray) -> PointObservations:
    """Return the colours that the points would have if horizontal and unshadowed.

    The (N,) `log_albedos`, where not NaN, help to classify each point as sunlit or shaded.
    """
    normals = surface.normals[photo.observations.point_indices]
    lighting = photo.estimate.lighting()
    sky_irradiances = _compute_sky_irradiances(photo, normals)
    sun_direction = angles_to_direction(lighting.sun.azimuth + photo.heading, lighting.sun.elevation)
    sun_irradiances = np.outer(np.maximum(normals @ sun_direction, 0), lighting.sun.energy)
    albedos_if_shaded = photo.observations.log_colours - np.log(sky_irradiances)
    albedos_if_sunlit = photo.observations.log_colours - np.log(sky_irradiances + sun_irradiances)
    error_difference = (albedos_if_shaded.mean(1) - log_albedos) ** 2 - (albedos_if_sunlit.mean(1) - log_albedos) ** 2
    log_likelihood_ratio = error_difference / (2 * (1.5 * _RESIDUAL_STANDARD_DEVIATION) ** 2)
    visibility = photo.visibility_probabilities
    log_odds = np.log(visibility / (1 - visibility)) + np.nan_to_num(log_likelihood_ratio)
    sunlit_posterior = 0.5 + 0.5 * np.tanh(log_odds[:, None] / 2)
    expected_albedos = albedos_if_shaded + sunlit_posterior * (albedos_if_sunlit - albedos_if_shaded)
    return replace(photo.observations, log_colours=expected_albedos + np.log(lighting.irradiance()))


def _compute_leave_one_out_priors(
    photos: Sequence[PhotoEvidence], log_albedos: list[np.ndarray], surface: SurfacePoints
) -> list[_AlbedoPrior]:
    indices = np.concatenate([photo.observations.point_indices for photo in photos])
    values = np.concatenate(log_albedos)
    counts, sums, square_sums = (np.bincount(indices, values**power)[indices] - values**power for power in range(3))
    means = sums / np.maximum(counts, 1)
    variances = square_sums / np.maximum(counts, 1) - means**2
    weights = surface.confidences[indices] * counts / (counts + 2) / (1 + variances / _ALBEDO_VARIANCE_SCALE)
    boundaries = np.cumsum([len(albedos) for albedos in log_albedos])[:-1]
    means = np.where(counts > 0, means, np.nan)
    return list(map(_AlbedoPrior, np.split(means, boundaries), np.split(weights, boundaries)))


def _balance_weights(normals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return (N,) weights that are limited for each orientation; 0 for unused points.

    Otherwise one wall, whose brightness a shadow or a tone curve explains equally well, would overrule the network.
    """
    balanced = np.zeros(len(weights), np.float32)
    is_horizontal = normals[:, 2] > _MIN_HORIZONTAL_NORMAL_Z
    for group, max_count in ((is_horizontal, _MAX_HORIZONTAL_POINT_COUNT), (~is_horizontal, _MAX_INCLINED_POINT_COUNT)):
        reliable = np.flatnonzero(group & (weights > 0.5 * weights[group].sum() / max(group.sum(), 1)))
        selected = reliable[:: len(reliable) // max_count + 1]
        similarities = np.exp((normals[selected] @ normals[selected].T - 1) / _ORIENTATION_BANDWIDTH**2)
        orientation_weights = similarities @ weights[selected]
        balanced[selected] = weights[selected] * np.minimum(1, _MAX_WEIGHT_PER_ORIENTATION / orientation_weights)
    return balanced


def _compute_likelihood(
    log_irradiances: np.ndarray,
    sky_irradiances: np.ndarray,
    normals: np.ndarray,
    visibility: np.ndarray,
    weights: np.ndarray,
    log_ratios: np.ndarray,
) -> np.ndarray:
    """Return the unnormalized (exposure, ratio, sun row, sun column) likelihood, times the exposure and ratio priors.

    Args:
        log_irradiances: (N,) observed log irradiance, relative to the total on horizontal ground.
        sky_irradiances: (N,) irradiance from the sky, relative to that on horizontal ground.
        normals: (N, 3) world normals.
        visibility: (N,) probability that the sun is unoccluded.
        weights: (N,) exponent of each point's likelihood.
        log_ratios: Candidates for the log of sun energy over the sky's irradiance on horizontal ground.
    """
    ratios = np.exp(log_ratios)[:, None, None]
    cosines = np.maximum(_CANDIDATE_SUN_DIRECTIONS @ normals.T, 0)
    ground_irradiances = 1 + ratios * _CANDIDATE_SUN_DIRECTIONS[:, 2:]
    shaded_residuals, sunlit_residuals = (
        (log_irradiances + np.log(ground_irradiances / predicted)).astype(np.float32)
        for predicted in (sky_irradiances, sky_irradiances + ratios * cosines)
    )
    slices = []
    for offset in _LOG_EXPOSURE_OFFSETS:
        shaded, sunlit = (
            np.exp(((residuals - offset) / _RESIDUAL_STANDARD_DEVIATION) ** 2 / -2)
            for residuals in (shaded_residuals, sunlit_residuals)
        )
        slices.append(np.log(shaded + visibility * (sunlit - shaded) + _OUTLIER_LIKELIHOOD) @ weights)
    exposure_penalty = (_LOG_EXPOSURE_OFFSETS[:, None, None] / _LOG_EXPOSURE_STANDARD_DEVIATION) ** 2 / 2
    ratio_penalty = (_LOG_RATIO_OFFSETS[:, None] / _LOG_RATIO_STANDARD_DEVIATION) ** 2 / 2
    log_likelihood = np.array(slices, float) - (exposure_penalty + ratio_penalty)
    return np.exp(log_likelihood - log_likelihood.max()).reshape(*log_likelihood.shape[:2], _HEMISPHERE_ROW_COUNT, -1)


def _compute_sun_prior(distribution: SunDistribution, heading: float) -> np.ndarray:
    """Return the unnormalized distribution on the world-frame search grid."""
    probabilities = distribution.rotate_azimuth(heading).probabilities
    density = probabilities[..., None] / get_solid_angles(*probabilities.shape)[..., None]
    density = resize_map(density, _HEMISPHERE_ROW_COUNT)[..., 0]
    return density * get_solid_angles(*density.shape) + 1e-9


def _update_azimuth(
    distribution: SunDistribution, likelihood: np.ndarray, sun_prior: np.ndarray, heading: float
) -> SunDistribution:
    """Apply only the azimuth marginal of `likelihood`, as interreflection between walls biases the elevation."""
    log_marginal = np.log((likelihood.sum((0, 1)) * sun_prior).sum(0) / sun_prior.sum(0) + 1e-20)
    column_count = distribution.probabilities.shape[1]
    log_marginal = build_interpolation_matrix(len(log_marginal), column_count, periodic=True) @ log_marginal
    return SunDistribution.from_log_probabilities(
        distribution.log_probabilities + rotate_map(log_marginal[None], -heading)
    )


def _refit_lighting(photo: PhotoEvidence, initial: Estimate, surface: SurfacePoints, prior: _AlbedoPrior) -> Estimate:
    """Return the posterior of a grid search over sun direction, sun-to-sky ratio and exposure around `initial`."""
    normals = surface.normals[photo.observations.point_indices]
    weights = _balance_weights(normals, prior.weights)
    selected = np.flatnonzero(weights)
    if len(selected) < _MIN_POINT_COUNT or initial.kind != SceneKind.OUTDOOR:
        return photo.estimate
    initial_lighting = initial.lighting()
    current_lighting = photo.estimate.lighting()
    total_illuminance = initial_lighting.irradiance() @ LUMA
    sky_illuminance = compute_irradiance(initial_lighting.sky) @ LUMA
    sun_to_sky_ratio = initial_lighting.sun.energy @ LUMA / sky_illuminance
    log_ratios = np.log(max(sun_to_sky_ratio, _MIN_SUN_TO_SKY_RATIO)) + _LOG_RATIO_OFFSETS
    likelihood = _compute_likelihood(
        (photo.observations.log_colours.mean(1) - prior.log_albedos)[selected] - np.log(total_illuminance),
        _compute_sky_irradiances(photo, normals[selected]) @ LUMA / (compute_irradiance(current_lighting.sky) @ LUMA),
        normals[selected],
        photo.visibility_probabilities[selected],
        weights[selected],
        log_ratios,
    )
    sun_prior = _compute_sun_prior(initial.sun_distribution, photo.heading)
    posterior = (likelihood * sun_prior).sum((2, 3)) / (likelihood * sun_prior).sum()
    distribution = _update_azimuth(initial.sun_distribution, likelihood, sun_prior, photo.heading)
    azimuth, elevation = distribution.find_modes()[0]
    energy = normalize_luminance(initial_lighting.sun.energy) * sky_illuminance * np.exp(posterior.sum(0) @ log_ratios)
    sun = replace(initial_lighting.sun, azimuth=azimuth, elevation=elevation, energy=energy)
    exposure = np.exp(posterior.sum(1) @ _LOG_EXPOSURE_OFFSETS)
    irradiance = normalize_luminance(current_lighting.irradiance()) * total_illuminance * exposure
    return replace(initial, sun_distribution=distribution).with_sun(sun).with_irradiance(irradiance)
