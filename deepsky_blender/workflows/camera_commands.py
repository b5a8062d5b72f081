"""Corrections of the estimated camera's lens, axes and height. Image points are as in `scene_commands`."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from bpy.types import Scene
from mathutils import Vector

from ...model_runtime.errors import ValidationError
from ...model_runtime.estimation import corrections
from ...model_runtime.estimation.plate import Plate
from ...model_runtime.geometry import calibration
from ...model_runtime.geometry.camera import Camera, Viewpoint
from ..bpy_utils.baked_curves import get_animated_indices
from ..builders import composite_setup
from ..builders.object_roles import ANCHOR_KEY
from ..data import scene_state
from ..data.addon_state import LIGHTING_STAGES, Stage
from ..data.properties import get_settings
from ..plate import plate_reader
from ..plate.camera_conversion import get_plate_viewpoint, get_pose
from .scene_commands import ImagePoint, get_estimated_viewpoint, set_up_composite

_SENSOR_WIDTH_MM = 36
_MAX_RESIDUAL = math.radians(2)


def get_focal_length(scene: Scene) -> float:
    """Return the estimated camera's focal length in millimetres, for a 36 mm wide sensor."""
    return _SENSOR_WIDTH_MM / 2 / math.tan(composite_setup.get_corrected_camera(scene).fov / 2)


def _has_metadata_sun(scene: Scene) -> bool:
    decoded_image = plate_reader.create_reader(scene, plate_reader.get_plate(scene))()
    return get_settings(scene).use_metadata and Plate.from_image(decoded_image).sun is not None


def _move_placed_objects(scene: Scene, previous: Viewpoint, current: Viewpoint) -> None:
    """Keep each placed object on its image point, unless that point is now above the horizon."""
    for member in scene.objects:
        if member.get(ANCHOR_KEY) is None or member.parent or not member.is_editable:
            continue
        foot = (get_pose(member) @ (*member[ANCHOR_KEY], 1))[:3]
        foot[2] = previous.ground_height
        with suppress(ValidationError):
            offset = current.unproject_to_ground([previous.project_points(foot)])[0] - foot
            location = member.delta_location if get_animated_indices(member, "location") else member.location
            location[:] = location + Vector(offset)


def _apply_camera(scene: Scene, camera: Camera, heading: float) -> None:
    """Replace the camera. The sun keeps its image point, unless the photo's metadata gave its direction."""
    settings = get_settings(scene)
    previous = replace(get_estimated_viewpoint(scene), camera=composite_setup.get_corrected_camera(scene))
    estimate = scene_state.get_estimate(scene)
    if not _has_metadata_sun(scene):
        reprojection = calibration.compute_reprojection(estimate.camera, camera, previous.aspect)
        azimuth, elevation = corrections.reproject_sun(settings.sun_azimuth, settings.sun_elevation, reprojection)
        estimate = corrections.match_camera(estimate, camera, previous.aspect)
        edits = replace(scene_state.get_edits(scene), sun_azimuth=azimuth, sun_elevation=elevation)
        scene_state.set_edits(scene, edits)
    settings.heading = heading
    settings.is_camera_corrected = True
    composite_setup.apply_estimate(scene, replace(estimate, camera=camera), (), Stage.CAMERA | LIGHTING_STAGES)
    _move_placed_objects(scene, previous, get_plate_viewpoint(scene))


def set_focal_length(scene: Scene, focal_length_mm: float) -> None:
    """Set the focal length, for a 36 mm wide sensor, and the pitch that keeps the horizon on its image line."""
    fov = 2 * math.atan(_SENSOR_WIDTH_MM / 2 / focal_length_mm)
    camera = calibration.change_fov(composite_setup.get_corrected_camera(scene), fov)
    _apply_camera(scene, camera, get_settings(scene).heading)


def set_known_height(scene: Scene, image_points: Sequence[ImagePoint], height: float) -> list[str]:
    """Set Eye Height from the foot and top of a vertical object of `height` scene units. Return warnings."""
    settings = get_settings(scene)
    aspect = get_estimated_viewpoint(scene).aspect
    foot, top = image_points
    settings.eye_height = calibration.solve_eye_height(
        composite_setup.get_corrected_camera(scene), aspect, foot, top, height
    )
    return [] if settings.has_composite else set_up_composite(scene)


def match_vanishing_lines(scene: Scene, image_points: Sequence[ImagePoint], axes: str) -> list[str]:
    """Set the focal length, tilt and heading. Return warnings.

    Args:
        scene: A scene with an estimate.
        image_points: The eight end points of two lines along the first axis, and two along the second.
        axes: The world's two axes, such as "XY".
    """
    aspect = get_estimated_viewpoint(scene).aspect
    camera = composite_setup.get_corrected_camera(scene)
    groups = dict(zip(axes, np.reshape(image_points, (2, 2, 2, 2)), strict=True))
    x_segments, y_segments, z_segments = map(groups.get, "XYZ")
    warnings = []
    try:
        solution = calibration.solve_vanishing_lines(camera, aspect, x_segments, y_segments, z_segments)
    except ValidationError as error:
        solution = calibration.solve_vanishing_lines(camera, aspect, x_segments, y_segments, z_segments, keep_fov=True)
        warnings.append(f"The focal length is unchanged. {error}")
    if solution.residual > _MAX_RESIDUAL:
        warnings.append(f"The lines miss the solved axes by {math.degrees(solution.residual):.1f}°. Check each line.")
    _apply_camera(scene, solution.camera, solution.heading)
    return warnings
