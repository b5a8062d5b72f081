"""Alignment of a reconstruction with gravity and its ground plane."""

from collections.abc import Sequence

import numpy as np

from ..geometry.camera import Camera, Viewpoint

_GROUND_LOG_DEPTH_TOLERANCE = 0.04
_MIN_GROUND_POINT_COUNT = 20
_NEARBY_POINT_PERCENTILE = 70
_MEDIAN_ITERATION_COUNT = 30
_CONVERGENCE_ITERATION_COUNT = 10
_DEFAULT_SUBJECT_DISTANCE = 5  # In eye heights.


def compute_gravity_rotation(viewpoints: Sequence[Viewpoint], estimated_cameras: Sequence[Camera]) -> np.ndarray:
    """Return the smallest (4, 4) rotation that takes the median up vector to +z.

    Each viewpoint's up vector comes from the pitch and roll in `estimated_cameras`, which are measured in its image.
    """
    up_vectors = np.array(
        [
            camera.get_axes()[:, 2] @ viewpoint.camera.get_axes(viewpoint.heading)
            for viewpoint, camera in zip(viewpoints, estimated_cameras, strict=True)
        ]
    )
    # Weiszfeld's algorithm for the geometric median, on the unit sphere.
    up = up_vectors.mean(0)
    for _ in range(_MEDIAN_ITERATION_COUNT):
        up = (1 / np.maximum(np.linalg.norm(up_vectors - up, axis=1), 0.01)) @ up_vectors
        up /= np.linalg.norm(up)
    # Two reflections: the first takes `up` to -z, and the second takes -z to +z.
    normal = up + (0, 0, 1)
    normal = normal / np.linalg.norm(normal) if np.linalg.norm(normal) > 1e-6 else np.array([0, 1.0, 0])
    rotation = np.eye(4)
    rotation[:3, :3] = np.diag([1, 1, -1]) @ (np.eye(3) - 2 * np.outer(normal, normal))
    return rotation


def estimate_ground_depth(camera_positions: np.ndarray, points: np.ndarray) -> float | None:
    """Return the ground's distance below the median camera, or None if too few points lie below it.

    Both arguments are (N, 3) in a z-up frame. The result is the mode of the points' log depth, so that where the ground
    has no points the bases of the walls determine it.
    """
    median_position = np.median(camera_positions, 0)
    offsets = points[points[:, 2] < median_position[2]] - median_position
    if len(offsets) < _MIN_GROUND_POINT_COUNT:
        return None
    distances = np.hypot(offsets[:, 0], offsets[:, 1])
    log_depths = np.log(-offsets[distances <= np.percentile(distances, _NEARBY_POINT_PERCENTILE), 2])
    candidates = np.percentile(log_depths, np.arange(5, 100, 0.5))
    inlier_counts = [(np.abs(log_depths - candidate) < _GROUND_LOG_DEPTH_TOLERANCE).sum() for candidate in candidates]
    mode = candidates[np.argmax(inlier_counts)]
    return float(np.exp(np.median(log_depths[np.abs(log_depths - mode) < 2 * _GROUND_LOG_DEPTH_TOLERANCE])))


def find_convergence_point(viewpoints: Sequence[Viewpoint], default_distance: float) -> np.ndarray:
    """Return the (2,) x and y nearest to all the optical axes. For parallel axes it is `default_distance` ahead."""
    forward = np.array([(np.sin(viewpoint.heading), np.cos(viewpoint.heading)) for viewpoint in viewpoints])
    anchors = np.array([viewpoint.position[:2] for viewpoint in viewpoints]) + default_distance * forward
    # Projections perpendicular to each axis, regularized towards its anchor.
    projections = 1.02 * np.eye(2) - forward[:, :, None] * forward[:, None]
    weights = np.ones(len(viewpoints))
    for _ in range(_CONVERGENCE_ITERATION_COUNT):
        weighted_anchors = np.einsum("n,nij,nj->i", weights, projections, anchors)
        point = np.linalg.solve(np.tensordot(weights, projections, 1), weighted_anchors)
        # Reweighting rejects cameras that face elsewhere or are misregistered.
        residuals = np.linalg.norm(projections @ (point - anchors)[..., None], axis=(1, 2))
        weights = 1 / (residuals + 0.1 * default_distance)
    return point


def compute_ground_alignment(
    viewpoints: Sequence[Viewpoint], rotation: np.ndarray, points: np.ndarray, eye_height: float, rescale: bool
) -> np.ndarray:
    """Return the (4, 4) transform that applies `rotation` and puts the origin on the ground where the views converge.

    With `rescale`, it also scales the median camera's height to `eye_height`. `points` is the (N, 3) cloud.
    """
    rotated = [viewpoint.apply_transform(rotation) for viewpoint in viewpoints]
    positions = np.array([viewpoint.position for viewpoint in rotated])
    ground_depth = estimate_ground_depth(positions, points @ rotation[:3, :3].T) or eye_height
    convergence_point = find_convergence_point(rotated, _DEFAULT_SUBJECT_DISTANCE * ground_depth)
    translation = np.eye(4)
    translation[:3, 3] = -np.append(convergence_point, np.median(positions[:, 2]) - ground_depth)
    scale = eye_height / ground_depth if rescale else 1
    return np.diag([scale, scale, scale, 1]) @ translation @ rotation
