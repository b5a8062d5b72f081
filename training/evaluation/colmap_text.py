"""Writing of known cameras and points as a COLMAP text model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from ...model_runtime.geometry.camera import Viewpoint


def _join_fields(*fields: object) -> str:
    return " ".join(map(str, fields))


def write_text_model(
    directory: Path,
    viewpoints: Mapping[str, Viewpoint],
    image_size: tuple[int, int],
    points: np.ndarray,
    tracks: Sequence[np.ndarray],
    radial_distortion: float = 0.0,
) -> None:
    """Write cameras.txt, images.txt and points3D.txt.

    Args:
        directory: Created if it is missing.
        viewpoints: By the photos' filenames. Their principal points are central.
        image_size: Width and height, in pixels.
        points: (P, 3) positions.
        tracks: For each viewpoint, the indices of the points that it sees.
        radial_distortion: The coefficient of the SIMPLE_RADIAL camera model.
    """
    centre = np.divide(image_size, 2)
    lines: dict[str, list[str]] = {"cameras": [], "images": []}
    observations: list[list[int]] = [[] for _ in points]
    for image_id, ((filename, viewpoint), track) in enumerate(zip(viewpoints.items(), tracks, strict=True), 1):
        focal_length = centre[0] / np.tan(viewpoint.camera.fov / 2)
        camera_from_world = (viewpoint.pose[:3, :3] * (1, -1, -1)).T
        quaternion = Rotation.from_matrix(camera_from_world).as_quat(scalar_first=True)
        camera_points = (points[track] - viewpoint.position) @ camera_from_world.T
        tangents = camera_points[:, :2] / camera_points[:, 2:]
        pixels = centre + focal_length * tangents * (1 + radial_distortion * (tangents**2).sum(1, keepdims=True))
        lines["cameras"].append(
            _join_fields(image_id, "SIMPLE_RADIAL", *image_size, focal_length, *centre, radial_distortion)
        )
        lines["images"] += [
            _join_fields(image_id, *quaternion, *(-camera_from_world @ viewpoint.position), image_id, filename),
            " ".join(_join_fields(*pixel, point_index) for pixel, point_index in zip(pixels, track, strict=True)),
        ]
        for observation_index, point_index in enumerate(track):
            observations[point_index] += [image_id, observation_index]
    lines["points3D"] = [
        _join_fields(point_index, *point, 128, 128, 128, 1, *observations[point_index])
        for point_index, point in enumerate(points)
        if observations[point_index]
    ]
    directory.mkdir(parents=True, exist_ok=True)
    for stem, file_lines in lines.items():
        (directory / f"{stem}.txt").write_text("\n".join(file_lines) + "\n", "utf-8")
