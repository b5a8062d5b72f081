"""Large vertical planes, found by sequential RANSAC."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .grid_filters import label_components
from .surface_grid import SurfaceGrid, move_surfaces, normalize_vectors

_MAX_WALL_COUNT = 5
_HYPOTHESIS_COUNT = 48
_SCORING_SAMPLE_COUNT = 1200
_MIN_IMAGE_FRACTION = 0.03
_MAX_NORMAL_Z = 0.35
_MIN_NORMAL_COSINE = float(np.cos(np.radians(25)))
_DEPTH_TOLERANCE = 0.06
"""Relative. A pixel within this of a wall is moved onto it, and one within twice this is moved towards it."""
_MIN_HEADING_AGREEMENT = 0.6
_MIN_HEADING_FRACTION = 0.08


@dataclass(frozen=True)
class Wall:
    """A vertical plane.

    Attributes:
        normal: (2,) horizontal unit vector towards the camera's side: x to the right, y along the heading.
        distance: From the camera to the plane, in eye heights.
        image_fraction: The share of the image that it covers.
    """

    normal: np.ndarray
    distance: float
    image_fraction: float


def _select_inliers(planes: np.ndarray, positions: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Return (P, N) booleans, for (P, 2) planes p with p·position = 1, and (N, 2) positions and unit normals."""
    is_parallel = -normalize_vectors(planes) @ normals.T > _MIN_NORMAL_COSINE
    return is_parallel & (np.abs(planes @ positions.T - 1) < _DEPTH_TOLERANCE)


def _find_plane(rng: np.random.Generator, positions: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Return the (2,) plane with the most inliers, among those through two points or normal to one."""
    first, second = rng.integers(len(positions), size=(2, _HYPOTHESIS_COUNT))
    directions = np.concatenate([(positions[first] - positions[second])[:, ::-1] * (1, -1), normals[first]])
    offsets = (directions * np.tile(positions[first], (2, 1))).sum(1, keepdims=True)
    planes = (directions / np.where(np.abs(offsets) > 1e-9, offsets, np.inf)).astype(np.float32)
    plane = planes[_select_inliers(planes, positions, normals).sum(1).argmax()]
    for _ in range(3):
        inliers = positions[_select_inliers(plane[None], positions, normals)[0]]
        plane = np.linalg.lstsq(inliers, np.ones(len(inliers), np.float32), rcond=None)[0]
    return plane


def fit_walls(grid: SurfaceGrid) -> tuple[SurfaceGrid, tuple[Wall, ...]]:
    """Return the grid with each large, connected, nearly planar and vertical surface made a plane, and those planes."""
    rng = np.random.default_rng(0)
    shape = grid.log_depth.shape
    log_depth = grid.log_depth.flatten()
    normal = grid.normal.reshape(-1, 3).copy()
    positions = grid.rays.reshape(-1, 3)[:, :2] * np.exp(log_depth)[:, None]
    normals = normalize_vectors(normal[:, :2])
    is_movable = grid.is_standing.ravel()
    is_unassigned = is_movable & (np.abs(normal[:, 2]) < _MAX_NORMAL_Z)
    min_pixel_count = _MIN_IMAGE_FRACTION * log_depth.size
    walls = []
    for _ in range(_MAX_WALL_COUNT):
        if is_unassigned.sum() < min_pixel_count:
            break
        samples = rng.choice(np.flatnonzero(is_unassigned), _SCORING_SAMPLE_COUNT)
        plane = _find_plane(rng, positions[samples], normals[samples])
        is_inlier = is_unassigned & _select_inliers(plane[None], positions, normals)[0]
        is_unassigned &= ~is_inlier
        if is_inlier.sum() < min_pixel_count:
            continue
        depth_ratio = positions @ plane
        is_close = is_movable & (np.abs(depth_ratio - 1) < 2 * _DEPTH_TOLERANCE)
        labels = label_components(is_close.reshape(shape)).ravel()
        is_wall = (np.bincount(labels, is_inlier) >= min_pixel_count)[labels]
        if not is_wall.any():
            continue
        wall = Wall(-normalize_vectors(plane), float(1 / np.linalg.norm(plane)), float((is_wall & is_inlier).mean()))
        blend = np.clip(2 - np.abs(depth_ratio[is_wall] - 1) / _DEPTH_TOLERANCE, 0, 1)
        # An adjoining wall keeps its own shape up to the corner.
        blend *= np.clip((normals @ wall.normal)[is_wall] / _MIN_NORMAL_COSINE, 0, 1) ** 2
        log_depth[is_wall] -= blend * np.log(depth_ratio[is_wall])
        normal[is_wall & is_inlier] = (*wall.normal, 0)
        is_movable &= ~(is_wall & is_inlier)
        walls.append(wall)
    grid = replace(grid, normal=normal.reshape(*shape, 3))
    return move_surfaces(grid, log_depth.reshape(shape)), tuple(walls)


def compute_wall_heading(walls: Sequence[Wall]) -> float | None:
    """Return the azimuth in [-π/4, π/4] that the walls are parallel or normal to, or None if they have no such axis."""
    resultant = sum(wall.image_fraction * np.exp(4j * np.arctan2(*wall.normal)) for wall in walls)
    if abs(resultant) < max(_MIN_HEADING_AGREEMENT * sum(wall.image_fraction for wall in walls), _MIN_HEADING_FRACTION):
        return None
    return float(np.angle(resultant) / 4)
