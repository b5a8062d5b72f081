"""Tests of a reconstruction's poses against what the network sees in each photo.

Structure from motion folds a site with repeated facades onto itself, and can give its parts different scales, with a
low reprojection error. The network's predictions do not depend on the matches, so they are independent evidence.
"""

from collections.abc import Sequence

import numpy as np

from ..geometry.camera import Viewpoint
from ..lighting.sun_distribution import SunDistribution

_MIN_POINT_COUNT = 12
_MIN_LENGTH = 1e-9
_MAX_LOG_SCALE_ERROR = np.log(4)
_MAX_LOG_DEPTH_DEVIATION = 0.4
"""Both limits are several times the network's own error, so that they reject only a wrong reconstruction."""
_WRONG_HEADING_FRACTIONS = np.linspace(0, 0.9, 10)
_WRONG_HEADING_PRIOR = np.where(_WRONG_HEADING_FRACTIONS > 0, 0.01, 1)
_MIN_RELATIVE_DENSITY = 0.02
"""Added to each azimuth density, relative to the uniform one, for the gross errors that the network makes anyway."""


def compute_log_depths(viewpoint: Viewpoint, positions: np.ndarray) -> np.ndarray:
    """Return the (N,) log depths of (N, 3) world positions along the optical axis, in world units."""
    forward = viewpoint.camera.get_axes(viewpoint.heading)[1]
    return np.log(np.maximum((positions - viewpoint.position) @ forward, _MIN_LENGTH))


def verify_depths(viewpoints: Sequence[Viewpoint], residuals: Sequence[np.ndarray]) -> np.ndarray:
    """Return for each viewpoint whether its points agree with the network's depth. It is True with too few points.

    Args:
        viewpoints: In a frame that is aligned with the ground.
        residuals: For each viewpoint, its points' log depths in world units, minus the network's in eye heights.
    """
    log_heights = np.log(np.maximum([viewpoint.eye_height for viewpoint in viewpoints], _MIN_LENGTH))
    median_log_height = np.median(log_heights)
    is_consistent = np.ones(len(viewpoints), bool)
    for index, (log_height, photo_residuals) in enumerate(zip(log_heights, residuals, strict=True)):
        if len(photo_residuals) < _MIN_POINT_COUNT:
            continue
        implied_log_height = np.median(photo_residuals)
        deviation = np.median(np.abs(photo_residuals - implied_log_height))
        # On a slope, a camera has the usual height above its own ground, whatever its height above the plane.
        scale_error = min(abs(implied_log_height - log_height), abs(implied_log_height - median_log_height))
        is_consistent[index] = scale_error < _MAX_LOG_SCALE_ERROR and deviation < _MAX_LOG_DEPTH_DEVIATION
    return is_consistent


def verify_headings(distributions: Sequence[SunDistribution]) -> np.ndarray:
    """Return for each world-frame distribution of one sun whether its view's heading is more likely right than wrong.

    An unknown fraction of the headings is random. That fraction and the sun's azimuth are fitted together, so where
    the views disagree only as much as their uncertainties predict, every view passes.
    """
    marginals = np.array([distribution.get_azimuth_marginal() for distribution in distributions])
    densities = marginals * marginals.shape[1] + _MIN_RELATIVE_DENSITY
    log_likelihoods = [np.log((1 - fraction) * densities + fraction).sum(0) for fraction in _WRONG_HEADING_FRACTIONS]
    log_posterior = log_likelihoods + np.log(_WRONG_HEADING_PRIOR)[:, None]
    fraction_index, azimuth_index = np.unravel_index(log_posterior.argmax(), log_posterior.shape)
    wrong_fraction = _WRONG_HEADING_FRACTIONS[fraction_index]
    return (1 - wrong_fraction) * densities[:, azimuth_index] > wrong_fraction
