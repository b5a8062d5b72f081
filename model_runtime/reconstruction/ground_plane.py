"""Depth that agrees with the ground plane: level ground lies exactly on it."""

import numpy as np

from ..inference.estimator import DenseMaps
from .grid_filters import label_components, open_mask
from .surface_grid import MAX_LOG_DEPTH, UP, SurfaceGrid, compute_plane_log_depth, create_surface_grid, move_surfaces

_MIN_GROUND_DESCENT = 0.03
"""Rays closer to the horizon than this, in radians, say nothing about the ground's scale."""
_MIN_GROUND_PIXEL_COUNT = 30
_MIN_LEVEL_NORMAL_Z = 0.8
_MIN_RAISED_HEIGHT = 0.04
"""In eye heights. Ground is level unless it rises by this, and by `_RAISED_ERROR_MULTIPLE` expected errors."""
_RAISED_ERROR_MULTIPLE = 2.5
_MAX_MARKING_HEIGHT = 0.03
_MAX_ISLAND_FRACTION = 0.01
_MIN_ISLAND_HEIGHT = 0.3
_DISPARITY_TOLERANCE = 0.02
_TILT_REGULARIZATION = 0.01
_MAX_OBJECT_GROUND_PROBABILITY = 0.42
_MIN_STANDING_HEIGHT = 0.1
"""In eye heights. A lower object is taken for a marking on the ground."""


def _fit_ground(rays: np.ndarray, log_depth: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the log scale that puts (N,) ground samples on the plane, and a (3,) p for which scaled disparity = p·ray.

    `p` absorbs a difference between the camera's tilt and the tilt that the network assumed.
    """
    if len(rays) < _MIN_GROUND_PIXEL_COUNT:
        return 0.0, -UP
    offsets = compute_plane_log_depth(rays) - log_depth
    is_near = rays[:, 2] <= np.median(rays[:, 2])
    log_scale = float(np.median(offsets[is_near]))
    disparity = np.exp(-log_depth - log_scale)
    plane = -UP
    for _ in range(4):
        weights = 1 / (1 + ((disparity - rays @ plane) / _DISPARITY_TOLERANCE) ** 2) / len(rays)
        weighted_rays = rays.T * weights
        regularization = _TILT_REGULARIZATION * weights.sum()
        plane = np.linalg.solve(
            weighted_rays @ rays + regularization * np.eye(3), weighted_rays @ disparity - regularization * UP
        )
    return log_scale, plane


def flatten_ground(maps: DenseMaps, rays: np.ndarray) -> SurfaceGrid:
    """Scale the network's depth to the ground plane, and put the ground on it unless it clearly rises."""
    is_sky = maps.sky > 0.5
    is_ground = (maps.ground > 0.5) & ~is_sky
    is_level = maps.normal[..., 2] > _MIN_LEVEL_NORMAL_Z
    is_sample = is_ground & is_level & (rays[..., 2] < -_MIN_GROUND_DESCENT)
    log_scale, plane = _fit_ground(rays[is_sample], maps.log_depth[is_sample])
    log_depth = np.where(is_sky, MAX_LOG_DEPTH, maps.log_depth + log_scale)
    height = 1 - (np.maximum(rays @ plane, -rays[..., 2]) + _DISPARITY_TOLERANCE) * np.exp(log_depth)
    is_high = height > np.maximum(_MIN_RAISED_HEIGHT, _RAISED_ERROR_MULTIPLE * maps.log_depth_error)
    # A blurred edge raises a strip of the ground beside each object.
    is_raised = open_mask(is_ground & is_high, 2)
    # A car's roof can be labelled as ground.
    labels = label_components(is_ground)
    is_raised |= (np.bincount(labels.ravel())[labels] < _MAX_ISLAND_FRACTION * labels.size) & (
        height > _MIN_ISLAND_HEIGHT
    )
    is_riser = (maps.normal[..., 2] < 1 - _MIN_LEVEL_NORMAL_Z) & is_ground
    # Paint, rails and drain covers are labelled as things.
    is_marking = is_level & (height < _MAX_MARKING_HEIGHT) & ~is_sky
    is_flat = (is_ground & ~is_raised & ~is_riser) | is_marking
    return create_surface_grid(rays, log_depth, maps.log_depth_error, maps.normal, is_flat)


def flatten_doubtful_objects(grid: SurfaceGrid, ground_probability: np.ndarray) -> SurfaceGrid:
    """Put each connected object that is low, or that is small and looks like ground, on the plane."""
    labels = label_components(grid.is_standing).ravel()
    is_tall = np.bincount(labels, (grid.height > _MIN_STANDING_HEIGHT).ravel()) > 0
    is_small = np.bincount(labels) < _MAX_ISLAND_FRACTION * labels.size
    is_like_ground = np.bincount(labels, ground_probability.ravel() - _MAX_OBJECT_GROUND_PROBABILITY) > 0
    is_kept = (is_tall & ~(is_small & is_like_ground))[labels].reshape(grid.log_depth.shape)
    return move_surfaces(grid, np.where(is_kept, grid.log_depth, MAX_LOG_DEPTH))
