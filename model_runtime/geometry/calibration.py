"""Camera calibration from picked image points, in the conventions of `camera`. Angles are in radians."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ValidationError
from .camera import Camera, Viewpoint, intersect_ground

_AXIS_NAMES = ("x", "y", "z")
_MIN_OBJECT_HEIGHT = 1e-3  # In eye heights.
_MIN_SEGMENT_LENGTH = 1e-3  # In image widths.
_MIN_LINE_SEPARATION = 1e-3
_MIN_CONVERGENCE = 1e-3
"""Of the product of two vanishing points' inverse distances, in image widths, from the principal point."""
_SOLVABLE_FOV_RANGE = np.radians([2, 160])
_MAX_AXIS_COSINE = np.sin(np.radians(20))


@dataclass(frozen=True)
class VanishingSolution:
    """The camera that vanishing lines determine.

    Attributes:
        heading: The camera's azimuth from the world's +y, in [-π/2, π/2). Lines do not distinguish +y from -y.
        residual: The RMS angle, in the image, between the segments and the solved axes.
    """

    camera: Camera
    heading: float
    residual: float


def change_fov(camera: Camera, fov: float) -> Camera:
    """Return the camera with a new horizontal `fov`, and the pitch that keeps its horizon at the same image line."""
    zoomed = replace(camera, fov=fov)
    scale = np.tan(fov / 2) / np.tan(camera.fov / 2)
    return replace(zoomed, pitch=float(np.arctan2(np.sin(camera.pitch) * scale, np.cos(camera.pitch))))


def compute_reprojection(source: Camera, target: Camera, aspect: float) -> np.ndarray:
    """Return the (3, 3) matrix from a direction under `source` to the one at the same image point under `target`."""
    source_matrix, target_matrix = (
        Viewpoint(camera, aspect, np.zeros(3), 0.0, 0.0).get_projection_matrix() for camera in (source, target)
    )
    return np.linalg.solve(target_matrix, source_matrix)


def locate_object_top(foot_ray: np.ndarray, top_ray: np.ndarray) -> np.ndarray:
    """Return the (3,) top of a vertical object on the ground, relative to the camera and in eye heights."""
    foot = intersect_ground(foot_ray)
    top = np.append(foot[:2], top_ray[2] * np.linalg.norm(foot[:2]) / max(np.linalg.norm(top_ray[:2]), 1e-9))
    if top[2] < foot[2] + _MIN_OBJECT_HEIGHT:
        raise ValidationError("The top point is not above the foot. Pick the foot first, then the top.")
    return top


def solve_eye_height(camera: Camera, aspect: float, foot: ArrayLike, top: ArrayLike, height: float) -> float:
    """Return the camera's height, in the unit of `height`, from the image points of a vertical object on the ground."""
    if not 0 < height < np.inf:
        raise ValidationError(f"height must be positive and finite, not {height:g}.")
    return height / float(locate_object_top(*camera.get_rays(np.array([foot, top], float), aspect))[2] + 1)


def _convert_segments(segments: ArrayLike, name: str, camera: Camera, aspect: float) -> np.ndarray:
    """Return (N, 2, 3) homogeneous end points (right, 1, up), in image widths from the principal point."""
    points = np.array(segments, float)
    if points.shape[1:] != (2, 2) or len(points) < 2 or not np.isfinite(points).all():
        raise ValidationError(f"The {name} axis needs at least 2 lines, each with 2 finite (u, v) end points.")
    right, up = np.moveaxis((points - camera.principal_point) / (1, -aspect), -1, 0)
    end_points = np.stack([right, np.ones_like(right), up], -1)
    if np.linalg.norm(end_points[:, 1] - end_points[:, 0], axis=1).min() < _MIN_SEGMENT_LENGTH:
        raise ValidationError(f"A line of the {name} axis has no length. Drag its ends apart.")
    return end_points


def _find_vanishing_point(end_points: np.ndarray, name: str) -> np.ndarray:
    """Return the homogeneous (3,) least-squares intersection. Each line's weight is its length."""
    _, singular_values, basis = np.linalg.svd(np.cross(end_points[:, 0], end_points[:, 1]))
    if singular_values[1] < _MIN_LINE_SEPARATION * singular_values[0]:
        raise ValidationError(f"The lines of the {name} axis are collinear. Move them onto separate parallel edges.")
    return basis[-1]


def _solve_fov(vanishing_points: list[np.ndarray]) -> float:
    """Return the field of view at which the points' directions are closest to perpendicular."""
    products = np.array([first * second for first, second in combinations(vanishing_points, 2)])
    depth_terms = products[:, 1]
    if np.abs(depth_terms).max() < _MIN_CONVERGENCE:
        raise ValidationError(
            "The lines of two axes must converge in the image to give a focal length. Set the focal length instead."
        )
    squared_focal_length = -depth_terms @ (products[:, 0] + products[:, 2]) / (depth_terms @ depth_terms)
    fov = float(2 * np.arctan2(0.5, np.sqrt(max(squared_focal_length, 0))))
    if not _SOLVABLE_FOV_RANGE[0] < fov < _SOLVABLE_FOV_RANGE[1]:
        raise ValidationError("No focal length makes these axes perpendicular. Check that each line is on its axis.")
    return fov


def _solve_axes(directions: dict[int, np.ndarray]) -> np.ndarray:
    """Return the (3, 3) rotation whose rows are the world's axes in (right, forward, up) camera coordinates."""
    for (first_index, first), (second_index, second) in combinations(directions.items(), 2):
        if (cosine := abs(first @ second)) > _MAX_AXIS_COSINE:
            raise ValidationError(
                f"The {_AXIS_NAMES[first_index]} and {_AXIS_NAMES[second_index]} axes are "
                f"{np.degrees(np.arccos(min(cosine, 1))):.0f}° apart, not 90°. Check that each line is on its axis."
            )
    # The SVD completes a missing axis, since its row is 0.
    left, _, right = np.linalg.svd([directions.get(index, np.zeros(3)) for index in range(3)])
    _, y_axis, z_axis = left @ right
    # An image is upright, so its up vector points above the horizon.
    z_axis = np.copysign(1, z_axis[2]) * z_axis
    return np.stack([np.cross(y_axis, z_axis), y_axis, z_axis])


def _compute_angular_residuals(end_points: np.ndarray, vanishing_point: np.ndarray) -> np.ndarray:
    """Return the (N,) image angles between segments and the lines from their midpoints to a homogeneous point."""
    normals = np.cross(end_points.mean(1), vanishing_point)
    tangents = end_points[:, 1] - end_points[:, 0]
    sines = (normals * tangents).sum(1) / np.linalg.norm(normals[:, ::2], axis=1) / np.linalg.norm(tangents, axis=1)
    return np.arcsin(sines.clip(-1, 1))


def solve_vanishing_lines(
    camera: Camera,
    aspect: float,
    x_segments: ArrayLike | None = None,
    y_segments: ArrayLike | None = None,
    z_segments: ArrayLike | None = None,
    keep_fov: bool = False,
) -> VanishingSolution:
    """Solve the field of view, tilt and heading from segments along two or three of the world's axes.

    Args:
        camera: Supplies the principal point.
        aspect: Image width over height.
        x_segments: (N, 2, 2) image points of at least two segments along the horizontal x axis, or None.
        y_segments: Likewise, along the horizontal y axis.
        z_segments: Likewise, along the vertical.
        keep_fov: Whether to keep `camera.fov`. It is required if only one axis converges in the image.
    """
    groups = {
        index: _convert_segments(segments, _AXIS_NAMES[index], camera, aspect)
        for index, segments in enumerate((x_segments, y_segments, z_segments))
        if segments is not None
    }
    if len(groups) < 2:
        raise ValidationError(f"Vanishing lines need 2 or 3 axes, not {len(groups)}.")
    points = {index: _find_vanishing_point(group, _AXIS_NAMES[index]) for index, group in groups.items()}
    fov = camera.fov if keep_fov else _solve_fov(list(points.values()))
    scale = np.array([1, 0.5 / np.tan(fov / 2), 1])
    axes = _solve_axes({index: point * scale / np.linalg.norm(point * scale) for index, point in points.items()})
    right, forward, up = axes.T
    viewpoint = Viewpoint.from_pose(
        replace(camera, fov=fov), aspect, np.column_stack([right, up, -forward, np.zeros(3)])
    )
    residuals = np.concatenate(
        [_compute_angular_residuals(group, axes[index] / scale) for index, group in groups.items()]
    )
    heading = (viewpoint.heading + np.pi / 2) % np.pi - np.pi / 2
    return VanishingSolution(viewpoint.camera, heading, float(np.sqrt(np.mean(residuals**2))))
