"""Pinhole cameras and their poses.

Image points are (u, v) in [0, 1], from the left and from the top. `aspect` is image width over height. Vectors are in
the z-up frame of `equirectangular`, and `heading` is the camera's azimuth in that frame. Angles are in radians.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ValidationError
from .equirectangular import angles_to_direction, direction_to_angles, sample_map, wrap_azimuth

_ANGLE_TOLERANCE = 1e-6  # Right angles arrive as float32 from Blender.
_MIN_DEPTH = 1e-6
_MIN_HORIZON_POINT_SEPARATION = 1e-3
_MIN_GROUND_RAY_DESCENT = 1e-3
_VERTICAL_AXIS_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Camera:
    """A pinhole camera's intrinsics and tilt.

    Attributes:
        fov: Horizontal field of view, in radians.
        pitch: Radians; positive looks up.
        roll: Radians; positive raises the camera's right side.
        principal_point: The image point on the optical axis. A lens shift moves it off the image centre.
    """

    fov: float
    pitch: float = 0.0
    roll: float = 0.0
    principal_point: tuple[float, float] = (0.5, 0.5)

    def __post_init__(self) -> None:
        if not 0 < self.fov < np.pi:
            raise ValidationError(f"Camera fov must be in radians, between 0 and π, not {self.fov:g}.")
        if not abs(self.pitch) <= np.pi / 2 + _ANGLE_TOLERANCE:
            raise ValidationError(f"Camera pitch must be in radians, between -π/2 and π/2, not {self.pitch:g}.")
        if not abs(self.roll) <= 2 * np.pi + _ANGLE_TOLERANCE:
            raise ValidationError(f"Camera roll must be in radians, between -2π and 2π, not {self.roll:g}.")

    def get_axes(self, heading: float = 0.0) -> np.ndarray:
        """Return a (3, 3) matrix whose rows are the right, forward and up unit vectors."""
        forward = angles_to_direction(heading, self.pitch)
        right = angles_to_direction(heading + np.pi / 2, 0.0)
        up = np.cross(right, forward)
        cos_roll = np.cos(self.roll)
        sin_roll = np.sin(self.roll)
        return np.stack([cos_roll * right + sin_roll * up, forward, cos_roll * up - sin_roll * right])

    def get_pose(self, position: np.ndarray, heading: float) -> np.ndarray:
        """Return the (4, 4) world-from-camera matrix in Blender's convention: the camera looks along its -z."""
        right, forward, up = self.get_axes(heading)
        return np.vstack([np.column_stack([right, up, -forward, position]), [0, 0, 0, 1]])

    def get_rays(self, points: np.ndarray, aspect: float, heading: float = 0.0) -> np.ndarray:
        """Return (..., 3) vectors through (..., 2) image points, scaled to depth 1 along the optical axis."""
        image_width = 2 * np.tan(self.fov / 2)
        right = (points[..., 0] - self.principal_point[0]) * image_width
        up = (self.principal_point[1] - points[..., 1]) * image_width / aspect
        return np.stack([right, np.ones_like(right), up], -1) @ self.get_axes(heading)

    def project_directions(self, vectors: np.ndarray, aspect: float, heading: float = 0.0) -> np.ndarray:
        """Return the (..., 2) image points of (..., 3) vectors. Those behind the camera map far outside [0, 1]."""
        right, depth, up = np.moveaxis(vectors @ self.get_axes(heading).T, -1, 0)
        scale = 2 * np.tan(self.fov / 2) * np.maximum(depth, _MIN_DEPTH)
        return np.stack([self.principal_point[0] + right / scale, self.principal_point[1] - up * aspect / scale], -1)

    def with_horizon(self, points: np.ndarray, aspect: float) -> "Camera":
        """Return a copy with the pitch and roll that put the horizon through (2, 2) image points."""
        normal = np.cross(*replace(self, pitch=0.0, roll=0.0).get_rays(points, aspect))
        if np.linalg.norm(normal) < _MIN_HORIZON_POINT_SEPARATION:
            raise ValidationError("The two horizon points are too close. Pick one on the left and one on the right.")
        right, forward, up = normal / np.linalg.norm(normal) * (1 if normal[2] > 0 else -1)
        return replace(self, pitch=float(np.arcsin(forward)), roll=float(np.arctan2(right, up)))

    def render_view(self, panorama: np.ndarray, row_count: int, column_count: int, heading: float = 0.0) -> np.ndarray:
        """Return the (rows, columns, channels) perspective view of an equirectangular map."""
        rays = self.get_rays(get_pixel_centres(row_count, column_count), column_count / row_count, heading)
        return sample_map(panorama, rays.astype(np.float32))


@dataclass(frozen=True)
class Viewpoint:
    """A camera posed in world space.

    Attributes:
        position: (3,) world coordinates.
        heading: Radians, clockwise from +y as seen from above.
        ground_height: World z of the ground plane.
    """

    camera: Camera
    aspect: float
    position: np.ndarray
    heading: float
    ground_height: float

    @staticmethod
    def from_pose(camera: Camera, aspect: float, pose: np.ndarray, ground_height: float = 0.0) -> "Viewpoint":
        """Combine the intrinsics of `camera` with a (4, 4) `Camera.get_pose` matrix, whose scale is ignored."""
        right, up, back = (axis / np.linalg.norm(axis) for axis in pose[:3, :3].T)
        heading, pitch = map(float, direction_to_angles(-back))
        if np.hypot(*back[:2]) < _VERTICAL_AXIS_TOLERANCE:
            # A vertical optical axis has no azimuth, so the up vector defines the heading.
            heading = float(direction_to_angles(up * np.sign(back[2]))[0])
        unrolled_right, _, unrolled_up = Camera(1.0, pitch).get_axes(heading)
        roll = float(np.arctan2(right @ unrolled_up, right @ unrolled_right))
        return Viewpoint(replace(camera, pitch=pitch, roll=roll), aspect, pose[:3, 3], heading, ground_height)

    @property
    def pose(self) -> np.ndarray:
        """The (4, 4) world-from-camera matrix."""
        return self.camera.get_pose(self.position, self.heading)

    @property
    def eye_height(self) -> float:
        """The camera's height above the ground plane, in world units."""
        return self.position[2] - self.ground_height

    def apply_transform(self, matrix: np.ndarray) -> "Viewpoint":
        """Return the viewpoint after a (4, 4) similarity transform into a frame whose ground is at z = 0."""
        return Viewpoint.from_pose(self.camera, self.aspect, matrix @ self.pose)

    def rotate_quarter_turns(self, quarter_turns: int) -> "Viewpoint":
        """Return the viewpoint of the same image rotated anticlockwise by `quarter_turns` times 90°."""
        half_width = np.tan(self.camera.fov / 2)
        aspect = self.aspect
        if quarter_turns % 2:
            half_width = half_width / self.aspect
            aspect = 1 / self.aspect
        u, v = rotate_image_points(np.array(self.camera.principal_point), quarter_turns)
        roll = wrap_azimuth(self.camera.roll - quarter_turns * np.pi / 2)
        camera = Camera(float(2 * np.arctan(half_width)), self.camera.pitch, roll, (u, v))
        return replace(self, camera=camera, aspect=aspect)

    def get_rays(self, points: ArrayLike) -> np.ndarray:
        """Return (..., 3) world vectors through (..., 2) image points, scaled to depth 1."""
        return self.camera.get_rays(np.array(points, float), self.aspect, self.heading)

    def unproject_to_ground(self, points: ArrayLike) -> np.ndarray:
        """Return the (..., 3) world positions on the ground plane that (..., 2) image points show."""
        return self.position + intersect_ground(self.get_rays(points)) * self.eye_height

    def project_points(self, points: np.ndarray) -> np.ndarray:
        """Return the (..., 2) image points of (..., 3) world positions."""
        return self.camera.project_directions(points - self.position, self.aspect, self.heading)

    def get_projection_matrix(self) -> np.ndarray:
        """Return the (3, 3) matrix from world directions to homogeneous image coordinates, origin at bottom left."""
        right, forward, up = self.camera.get_axes(self.heading)
        image_width = 2 * np.tan(self.camera.fov / 2)
        u, v = self.camera.principal_point
        return np.stack(
            [right / image_width + u * forward, up * self.aspect / image_width + (1 - v) * forward, forward]
        )


def rotate_image_points(points: np.ndarray, quarter_turns: int) -> np.ndarray:
    """Return (..., 2) image points after the image is rotated anticlockwise by `quarter_turns` times 90°."""
    for _ in range(quarter_turns % 4):
        points = np.stack([points[..., 1], 1 - points[..., 0]], -1)
    return points


def intersect_ground(rays: np.ndarray) -> np.ndarray:
    """Return where (..., 3) camera rays meet the ground plane, relative to the camera and in eye heights."""
    if (rays[..., 2] > -_MIN_GROUND_RAY_DESCENT).any():
        raise ValidationError("A ground point lies above the horizon. Pick a lower point, or correct the horizon.")
    return rays / -rays[..., 2:]


def get_pixel_centres(row_count: int, column_count: int) -> np.ndarray:
    """Return the (rows, columns, 2) image points of the pixel centres."""
    u = (np.arange(column_count) + 0.5) / column_count
    v = (np.arange(row_count) + 0.5) / row_count
    return np.stack(np.meshgrid(u, v), -1)
