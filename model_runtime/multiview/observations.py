"""Colours observed at shared scene points, and the relative exposures that they imply."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.camera import Viewpoint, get_pixel_centres
from ..geometry.equirectangular import sample_bilinear
from ..imaging.colour import LUMA
from ..inference.preprocessing import is_high_dynamic_range
from ..optimization.conjugate_gradient import solve_conjugate_gradient

OPPONENT_FROM_RGB = np.array([[1 / 3, 1 / 3, 1 / 3], [0.5, 0, -0.5], [-1 / 3, 2 / 3, -1 / 3]])
"""From log RGB to the opponent axes: intensity, red-blue and green-magenta."""
_PRIOR_STANDARD_DEVIATIONS = np.array([0.3, 0.05, 0.05])
_OBSERVATION_STANDARD_DEVIATIONS = np.array([0.15, 0.04, 0.04])
_REWEIGHTING_ITERATION_COUNT = 6
_SOLVER_TOLERANCE = 1e-7
_MAX_SOLVER_ITERATIONS = 500
_MIN_GRID_SIZE = 2
_FAR_DISTANCE = 1e4  # In eye heights.
_MIN_GROUND_RAY_DESCENT = 0.05
_MAX_CENTRE_OFFSET = 0.49
_MIN_LUMINANCE = 0.006
_MAX_UNCLIPPED_VALUE = 0.85


@dataclass(frozen=True)
class PointObservations:
    """One image's observations of N shared points.

    Attributes:
        point_indices: (N,) indices into the shared points.
        image_points: (N, 2) (u, v) in [0, 1], from the top left.
        log_colours: (N, 3) log linear RGB.
    """

    point_indices: np.ndarray
    image_points: np.ndarray
    log_colours: np.ndarray


def sample_observations(pixels: np.ndarray, point_indices: np.ndarray, image_points: np.ndarray) -> PointObservations:
    """Sample linear pixels at (N, 2) image points, omitting points that are out of frame, black or clipped."""
    is_inside = np.abs(image_points - 0.5).max(-1, initial=0) < _MAX_CENTRE_OFFSET
    point_indices = point_indices[is_inside]
    image_points = image_points[is_inside]
    colours = sample_bilinear(pixels, image_points[:, 1] * pixels.shape[0], image_points[:, 0] * pixels.shape[1])
    max_value = np.inf if is_high_dynamic_range(pixels) else _MAX_UNCLIPPED_VALUE
    is_valid = (colours @ LUMA > _MIN_LUMINANCE) & (colours.max(-1) < max_value)
    return PointObservations(point_indices[is_valid], image_points[is_valid], np.log(colours[is_valid] + 1e-3))


def sample_proxy_points(viewpoints: Sequence[Viewpoint], max_count: int = 3000) -> np.ndarray:
    """Return at most `max_count` (N, 3) world points on grids in the views: on the ground if near, or else far away.

    The count is independent of the number of views, so projecting the points into every view takes linear time.
    """
    viewpoints = viewpoints[:: math.ceil(len(viewpoints) * _MIN_GRID_SIZE**2 / max_count)]
    grid_size = max(_MIN_GRID_SIZE, int(np.sqrt(max_count / len(viewpoints))))
    grid = get_pixel_centres(grid_size, grid_size).reshape(-1, 2)
    points = []
    for viewpoint in viewpoints:
        rays = viewpoint.get_rays(grid)
        descents = np.where(rays[:, 2:] < -_MIN_GROUND_RAY_DESCENT, -rays[:, 2:], 1 / _FAR_DISTANCE)
        points.append(viewpoint.position + rays * viewpoint.eye_height / descents)
    return np.concatenate(points)


def solve_log_irradiances(observations: Sequence[PointObservations], priors: np.ndarray) -> np.ndarray:
    """Return each image's (images, 3) log RGB irradiance, assuming constant albedos and the same sky in every image.

    The observations determine the differences between images. The (images, 3) single-image `priors` determine the
    common offset, and the images that share no point.
    """
    counts = [len(observed.point_indices) for observed in observations]
    image_indices = np.repeat(np.arange(len(observations)), counts)
    point_indices = np.concatenate([observed.point_indices for observed in observations])
    values = OPPONENT_FROM_RGB @ np.concatenate([observed.log_colours for observed in observations]).T
    priors = OPPONENT_FROM_RGB @ priors.T
    axes = zip(values, priors, _OBSERVATION_STANDARD_DEVIATIONS, _PRIOR_STANDARD_DEVIATIONS, strict=True)
    offsets = [_solve_robust_offsets(image_indices, point_indices, *axis) for axis in axes]
    return np.linalg.solve(OPPONENT_FROM_RGB, offsets).T


class _AlbedoElimination:
    """Weighted least squares on value = image offset + point albedo, with the albedos eliminated.

    Arguments are (observations,) arrays. The Schur complement is dense, so it is applied without being formed: each
    product takes time linear in the observation count.
    """

    def __init__(self, image_indices: np.ndarray, point_indices: np.ndarray, weights: np.ndarray) -> None:
        self._image_indices = image_indices
        self._point_indices = point_indices
        self._weights = weights
        self._normalized_weights = weights / np.bincount(point_indices, weights)[point_indices]

    def subtract_albedos(self, values: np.ndarray) -> np.ndarray:
        """Subtract from each observation the weighted mean of its point."""
        return values - np.bincount(self._point_indices, self._normalized_weights * values)[self._point_indices]

    def solve_offsets(
        self, values: np.ndarray, priors: np.ndarray, prior_weights: np.ndarray, initial_offsets: np.ndarray
    ) -> np.ndarray:
        """Return the (images,) offsets, regularized towards `priors`."""

        def sum_by_image(terms: np.ndarray) -> np.ndarray:
            return np.bincount(self._image_indices, self._weights * terms, len(priors))

        def multiply(offsets: np.ndarray) -> np.ndarray:
            return sum_by_image(self.subtract_albedos(offsets[self._image_indices])) + prior_weights * offsets

        right_hand_side = sum_by_image(self.subtract_albedos(values)) + prior_weights * priors
        diagonal = sum_by_image(1 - self._normalized_weights) + prior_weights
        # Only the priors constrain the common offset, which is therefore the slowest mode. It has a closed form.
        initial_offsets = initial_offsets + np.average(priors - initial_offsets, weights=prior_weights)
        return solve_conjugate_gradient(
            multiply, right_hand_side, diagonal, initial_offsets, _SOLVER_TOLERANCE, _MAX_SOLVER_ITERATIONS
        )


def _solve_robust_offsets(
    image_indices: np.ndarray,
    point_indices: np.ndarray,
    values: np.ndarray,
    priors: np.ndarray,
    value_deviation: float,
    prior_deviation: float,
) -> np.ndarray:
    """Return the (images,) offsets on one opponent axis, by iteratively reweighted least squares."""
    weights = np.full(len(values), value_deviation**-2)
    prior_weights = np.full(len(priors), prior_deviation**-2)
    offsets = priors
    for _ in range(_REWEIGHTING_ITERATION_COUNT):
        system = _AlbedoElimination(image_indices, point_indices, weights)
        offsets = system.solve_offsets(values, priors, prior_weights, offsets)
        residuals = system.subtract_albedos(values - offsets[image_indices])
        weights = 1 / (value_deviation**2 + 4 * residuals**2)
        prior_weights = 1 / (prior_deviation**2 + (offsets - priors) ** 2)
    return offsets
