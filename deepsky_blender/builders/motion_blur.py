"""The render's motion blur, measured on the plate."""

import numpy as np
from bpy.types import Scene

from ...model_runtime.errors import ImageReadError
from ...model_runtime.imaging.motion_blur import measure_shutter
from ..data.properties import get_settings
from ..data.setting_overrides import override_setting
from ..plate import camera_conversion, footage, plate_reader

_MEASUREMENT_SIZE = 1280
_IMAGE_CENTRE = (0.5, 0.5)


def _compute_displacement(scene: Scene, frame: int) -> np.ndarray:
    """Return the (2,) change of u and v at the image's centre that the camera's rotation causes in one frame."""
    viewpoints = []
    for adjacent_frame in (frame, frame + 1):
        with footage.evaluate_at_frame(scene, adjacent_frame):
            viewpoints.append(camera_conversion.get_plate_viewpoint(scene))
    start, end = viewpoints
    return end.project_points(end.position + start.get_rays([_IMAGE_CENTRE]))[0] - _IMAGE_CENTRE


def match_motion_blur(scene: Scene) -> None:
    """Turn on motion blur, with the plate's shutter, if the tracked camera's fastest sampled frame is blurred."""
    if not get_settings(scene).use_scene_camera:
        return
    displacements = {frame: _compute_displacement(scene, frame) for frame in footage.get_sampled_frames(scene)}
    frame = max(displacements, key=lambda frame: float(np.linalg.norm(displacements[frame])))
    try:
        pixels = plate_reader.create_reader(scene, plate_reader.get_plate(scene), frame, _MEASUREMENT_SIZE)().pixels
    except ImageReadError:
        return  # Estimate Lighting reports a missing frame.
    if shutter := measure_shutter(pixels, displacements[frame][::-1] * pixels.shape[:2]):
        override_setting(scene, "render.use_motion_blur", True)
        override_setting(scene, "render.motion_blur_shutter", shutter)
