"""Placing a camera solve, which has an arbitrary frame and scale, in the world of one known viewpoint."""

from dataclasses import replace

import numpy as np

from ..errors import ValidationError
from .camera import Viewpoint

_TRIAL_COUNT = 2000
_MIN_INLIER_COUNT = 6
_REWEIGHTING_COUNT = 12
_MIN_RESIDUAL_SCALE = 1e-9
_MIN_UP_COSINE = np.cos(np.radians(20))
_INLIER_TOLERANCE = 0.02
"""Relative to the camera's distance from the plane."""


def _refine_plane(points: np.ndarray) -> np.ndarray:
    """Return the (3,) p of `p·x = -1` by Cauchy-weighted least squares, as some of the (N, 3) points drift."""
    # A point's depth error grows with its distance.
    inverse_distances = 1 / np.linalg.norm(points, axis=1)
    weights = inverse_distances
    for _ in range(_REWEIGHTING_COUNT):
        plane = np.linalg.lstsq(points * weights[:, None], -weights, rcond=None)[0]
        residuals = np.abs(points @ plane + 1) * inverse_distances
        weights = inverse_distances / np.hypot(residuals, np.median(residuals) + _MIN_RESIDUAL_SCALE)
    return plane


def _fit_ground_plane(points: np.ndarray) -> np.ndarray:
    """Return the (3,) p of the near-level plane `p·x = -1` below the origin that has most (N, 3) points, by RANSAC."""
    points = points[points[:, 2] < 0]
    if len(points) >= _MIN_INLIER_COUNT:
        samples = points[np.random.default_rng(0).integers(len(points), size=(_TRIAL_COUNT, 3))]
        planes = -np.linalg.pinv(samples).sum(-1)
        is_level = planes[:, 2] > _MIN_UP_COSINE * np.linalg.norm(planes, axis=1)
        inliers = (np.abs(planes @ points.T + 1) < _INLIER_TOLERANCE) & is_level[:, None]
        ground_points = points[inliers[inliers.sum(1).argmax()]]
        if len(ground_points) >= _MIN_INLIER_COUNT:
            return _refine_plane(ground_points)
    raise ValidationError(
        f"Fewer than {_MIN_INLIER_COUNT} tracks lie on level ground. Correct the horizon, or track the clip by hand."
    )


def align_solve(poses: np.ndarray, key_index: int, points: np.ndarray | None, viewpoint: Viewpoint) -> np.ndarray:
    """Return (N, 4, 4) world-from-camera `poses` in the world where the one at `key_index` is `viewpoint`.

    Args:
        poses: In the solve's frame.
        key_index: The pose that gets the viewpoint's position and heading.
        points: The solve's (M, 3) points, whose ground plane gives the tilt and scale. None for a tripod.
        viewpoint: Its eye height is kept, and for a tripod its tilt.
    """
    camera_from_solve = np.linalg.inv(poses[key_index])
    relative_poses = camera_from_solve @ poses
    if points is None:
        relative_poses[:, :3, 3] = 0
        return viewpoint.pose @ relative_poses
    rotation = viewpoint.pose[:3, :3]
    plane = _fit_ground_plane((points @ camera_from_solve[:3, :3].T + camera_from_solve[:3, 3]) @ rotation.T)
    right, up, back = plane @ rotation / np.linalg.norm(plane)
    camera = replace(viewpoint.camera, pitch=float(np.arcsin(-back)), roll=float(np.arctan2(right, up)))
    relative_poses[:, :3, 3] *= viewpoint.eye_height * np.linalg.norm(plane)
    return replace(viewpoint, camera=camera).pose @ relative_poses
