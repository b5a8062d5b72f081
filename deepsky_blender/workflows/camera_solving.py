"""Solve Camera Motion: a keyframed camera for a moving plate, in the world of the estimate's key frame."""

from dataclasses import replace

import bpy
import numpy as np
from bpy.types import MovieClip, Object, Scene
from mathutils import Euler, Matrix

from ...model_runtime.errors import ValidationError
from ...model_runtime.geometry.calibration import change_fov
from ...model_runtime.geometry.camera import Viewpoint
from ...model_runtime.geometry.track_alignment import align_solve
from ...model_runtime.jobs import Job
from ...model_runtime.reconstruction.main_direction import find_main_direction
from ..bpy_utils.camera_backgrounds import is_moving
from ..builders import camera_tracking, composite_setup, motion_blur, world_axes
from ..builders.composite_inputs import read_composite_inputs
from ..data import scene_state
from ..data.addon_state import PLATE_STAGES
from ..data.properties import get_settings
from ..plate import camera_conversion, footage, plate_reader, proxies
from .scene_commands import get_estimated_viewpoint

_MAX_ERROR_PIXELS = 1


def _add_keyframed_camera(scene: Scene, viewpoint: Viewpoint, poses: dict[int, np.ndarray]) -> Object:
    """Add a camera that is the user's: Remove keeps it."""
    camera_object = bpy.data.objects.new("Solved Camera", bpy.data.cameras.new("Solved Camera"))
    scene.collection.objects.link(camera_object)
    camera_conversion.apply_viewpoint(camera_object, viewpoint)
    rotation = Euler()
    for frame, pose in poses.items():
        rotation = Matrix(pose.tolist()).to_euler("XYZ", rotation)
        camera_object.rotation_euler[:] = rotation[:]
        camera_object.location[:] = pose[:3, 3].tolist()
        camera_object.keyframe_insert("location", frame=frame)
        camera_object.keyframe_insert("rotation_euler", frame=frame)
    return camera_object


def _align_world_axes(scene: Scene) -> np.ndarray:
    """Turn the world's axes to the key frame's walls or kerb, and return the (4, 4) transform of the camera's pose."""
    inputs = read_composite_inputs(scene)
    world_axes.align_axes(scene, find_main_direction(inputs.pixels, inputs.reconstruction))
    return camera_conversion.get_plate_viewpoint(scene).pose @ np.linalg.inv(inputs.viewpoint.pose)


def solve_camera_job(scene: Scene) -> Job[list[str]]:
    """Track the plate over the scene's range, and make the solved camera the scene's. Return warnings for the user."""
    settings = get_settings(scene)
    plate = plate_reader.get_plate(scene)
    clip = proxies.get_display_image(plate)
    if not (isinstance(clip, MovieClip) and is_moving(clip)):
        raise ValidationError("only a movie clip can be tracked. Choose a movie or an image sequence.", plate.name)
    viewpoint = replace(get_estimated_viewpoint(scene), camera=composite_setup.get_corrected_camera(scene))
    timing = footage.get_timing(scene)
    frames = range(max(timing.start_frame, scene.frame_start), min(timing.end_frame, scene.frame_end) + 1)
    if settings.key_frame not in frames:
        raise ValidationError(f"Key frame {settings.key_frame} is outside the scene's range. Click Estimate Lighting.")
    solve = yield from camera_tracking.solve_clip_job(
        clip, frames, viewpoint.camera.fov, not settings.is_camera_corrected
    )
    if settings.key_frame not in solve.poses:
        raise ValidationError(f"Key frame {settings.key_frame} was not solved. Estimate the lighting at another frame.")
    viewpoint = replace(viewpoint, camera=change_fov(viewpoint.camera, solve.fov))
    key_index = list(solve.poses).index(settings.key_frame)
    poses = align_solve(np.array(list(solve.poses.values())), key_index, solve.points, viewpoint)
    if world_axes.can_align_axes(scene):
        poses = _align_world_axes(scene) @ poses

    camera_object = _add_keyframed_camera(scene, viewpoint, dict(zip(solve.poses, poses, strict=True)))
    proxies.show_plate(camera_conversion.get_camera_data(camera_object), plate, timing)
    previous_camera = camera_conversion.get_user_camera(scene)
    camera_conversion.restore_user_camera(scene)
    for marker in scene.timeline_markers:
        if marker.camera == previous_camera:
            marker.camera = camera_object
    scene.camera = camera_object
    settings.use_scene_camera = True
    settings.has_camera_motion = False
    camera = Viewpoint.from_pose(viewpoint.camera, viewpoint.aspect, poses[key_index]).camera
    composite_setup.apply_estimate(scene, replace(scene_state.get_estimate(scene), camera=camera), (), PLATE_STAGES)
    if settings.has_composite:
        motion_blur.match_motion_blur(scene)

    warnings = []
    if missing_count := len(frames) - len(solve.poses):
        warnings.append(f"{missing_count} of {len(frames)} frames were not solved, and are interpolated.")
    if solve.error > _MAX_ERROR_PIXELS:
        warnings.append(f"The solve's error is {solve.error:.1f} pixels, so the object may slide.")
    return warnings
