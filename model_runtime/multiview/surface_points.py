"""Selection of the scene points at which a collection's photos are compared, with their normals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.camera import Viewpoint
from .observations import sample_proxy_points

_MAX_SELECTED_POINT_COUNT = 3000
_MAX_SEARCH_POINT_COUNT = 30_000
_NEIGHBOUR_COUNT = 14
_GROUND_TOLERANCE = 1e-6


@dataclass(frozen=True)
class SurfacePoints:
    """M points of the sparse cloud, followed by points on the ground plane; N in total.

    Attributes:
        cloud_indices: (M,) ascending indices into the cloud.
        positions: (N, 3) world coordinates.
        normals: (N, 3) unit vectors, oriented towards an observing camera.
        confidences: (N,) reliability of each normal, in [0, 1].
    """

    cloud_indices: np.ndarray
    positions: np.ndarray
    normals: np.ndarray
    confidences: np.ndarray


def select_surface_points(
    viewpoints: Sequence[Viewpoint], point_cloud: np.ndarray, tracks: Sequence[np.ndarray]
) -> SurfacePoints:
    """Select the most often observed points of a (P, 3) cloud. `tracks` holds the indices that each viewpoint sees."""
    observation_counts = np.zeros(len(point_cloud), int)
    observer_positions = np.zeros_like(point_cloud)
    for viewpoint, point_indices in zip(viewpoints, tracks, strict=True):
        observation_counts[point_indices] += 1
        observer_positions[point_indices] = viewpoint.position
    selected_count = _MAX_SELECTED_POINT_COUNT if len(point_cloud) > _NEIGHBOUR_COUNT else 0
    cloud_indices = np.sort(np.argsort(-observation_counts, kind="stable")[:selected_count])
    positions = point_cloud[cloud_indices]
    stride = len(point_cloud) // _MAX_SEARCH_POINT_COUNT + 1
    normals, planarity = _estimate_normals(positions, point_cloud[::stride])
    normals *= np.sign(((observer_positions[cloud_indices] - positions) * normals).sum(1, keepdims=True))
    proxy_points = sample_proxy_points(viewpoints)
    ground_points = proxy_points[np.abs(proxy_points[:, 2] - viewpoints[0].ground_height) < _GROUND_TOLERANCE]
    return SurfacePoints(
        cloud_indices,
        np.vstack([positions, ground_points]),
        np.vstack([normals, np.tile((0.0, 0, 1), (len(ground_points), 1))]),
        np.append(planarity, np.ones(len(ground_points))),
    )


def _estimate_normals(points: np.ndarray, point_cloud: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, 3) unoriented normals by PCA of each point's nearest neighbours, and (N,) planarities in [0, 1]."""
    normals = np.zeros_like(points)
    planarity = np.zeros(len(points))
    squared_norms = (point_cloud**2).sum(1)
    for index, point in enumerate(points):
        nearest = np.argpartition(squared_norms - 2 * point_cloud @ point, _NEIGHBOUR_COUNT)[:_NEIGHBOUR_COUNT]
        variances, axes = np.linalg.eigh(np.cov(point_cloud[nearest].T))
        normals[index] = axes[:, 0]
        planarity[index] = 1 / (1 + 15 * variances[0] / (variances[1] + 1e-12))
    return normals, planarity
