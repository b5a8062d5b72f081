"""Where a camera's background puts the plate in the frame: its frame method, flip, offset, rotation and scale."""

import math
from dataclasses import replace
from typing import cast

import numpy as np
from bpy.types import Camera, CameraBackgroundImage, Scene

from ...model_runtime.compositing.plate_framing import Framing, convert_centred_transform
from ...model_runtime.errors import ValidationError
from ...model_runtime.imaging.image_io import ImageHeader
from ..bpy_utils.camera_backgrounds import find_background
from ..bpy_utils.narrowing import require
from ..data.properties import get_settings
from . import plate_source

_NEUTRAL_TRANSFORM = {"use_flip_x": False, "use_flip_y": False, "offset": (0.0, 0.0), "rotation": 0.0, "scale": 1.0}
_FACTORY_RESOLUTION = (1920, 1080)
_ASPECT_TOLERANCE = 0.005
_MIN_SCALE = 0.01


def get_relative_width(camera: Camera, aspect: float) -> float:
    """Return the frame's width over its fitted side, to which the sensor size, shift and offsets are relative."""
    fits_width = camera.sensor_fit == "HORIZONTAL" or (camera.sensor_fit == "AUTO" and aspect >= 1)
    return 1.0 if fits_width else aspect


def check_untransformed(entry: CameraBackgroundImage) -> None:
    """Raise if a background is transformed. The photos of a collection share their nodes, and so cannot be."""
    for name, neutral_value in _NEUTRAL_TRANSFORM.items():
        value = (entry.offset[0], entry.offset[1]) if name == "offset" else getattr(entry, name)
        if value != neutral_value:
            raise ValidationError(
                f"The camera's background has {name} = {value}, which a collection does not support. Reset it."
            )


def copy_transform(source: CameraBackgroundImage, target: CameraBackgroundImage, aspect: float) -> None:
    """Put the plate at the same position in another camera's frame, whose width over height is `aspect`."""
    for name in _NEUTRAL_TRANSFORM:
        setattr(target, name, getattr(source, name))
    source_width, target_width = (get_relative_width(cast(Camera, entry.id_data), aspect) for entry in (source, target))
    target.offset = source.offset * target_width / source_width
    target.frame_method = "STRETCH"


def _select_frame(scene: Scene, entry: CameraBackgroundImage, header: ImageHeader) -> ImageHeader:
    """Return the plate's size and pixel aspect, unless the user's camera is matched in a frame of another shape."""
    render = scene.render
    resolution = (render.resolution_x, render.resolution_y)
    frame = ImageHeader(resolution, {"PixelAspectRatio": render.pixel_aspect_x / render.pixel_aspect_y})
    # Fit is Blender 5's default, so with the factory resolution it shows no intent to keep that frame.
    is_deliberate = entry.frame_method == "CROP" or (entry.frame_method == "FIT" and resolution != _FACTORY_RESOLUTION)
    has_other_shape = abs(math.log(frame.aspect / header.aspect)) > _ASPECT_TOLERANCE
    if get_settings(scene).use_scene_camera and is_deliberate and has_other_shape:
        return frame
    return ImageHeader(header.size, {"PixelAspectRatio": header.pixel_aspect})


def _compute_frame_from_plate(entry: CameraBackgroundImage, frame_aspect: float, plate_aspect: float) -> np.ndarray:
    """Return the (3, 3) transform that the viewport draws the background with, for centred image points."""
    frame_width = get_relative_width(cast(Camera, entry.id_data), frame_aspect)
    frame_height = frame_width / frame_aspect
    select_width = max if entry.frame_method == "CROP" else min
    width = select_width(frame_width, frame_height * plate_aspect) * entry.scale
    height = width / plate_aspect
    size = np.diag([-width if entry.use_flip_x else width, -height if entry.use_flip_y else height, 1])
    offset_x = entry.offset[0] * min(1, frame_aspect)
    offset_y = entry.offset[1] * min(1, frame_aspect) / plate_aspect
    cosine = math.cos(entry.rotation)
    sine = math.sin(entry.rotation)
    pose = np.array([[cosine, sine, offset_x], [-sine, cosine, offset_y], [0, 0, 1]])
    return np.diag([1 / frame_width, 1 / frame_height, 1]) @ pose @ size


def get_framing(scene: Scene) -> Framing:
    """Return the framing of the scene camera's plate, which must exist."""
    background = require(find_background(scene, scene.camera))
    entry = background.entry
    header = plate_source.get_header(background.plate)
    settings = get_settings(scene)
    if settings.photos or settings.source:
        check_untransformed(entry)
        return Framing(header, np.eye(3))
    if entry.scale < _MIN_SCALE:
        raise ValidationError(f"The camera's background has scale {entry.scale:g}, below the minimum of {_MIN_SCALE}.")
    frame = _select_frame(scene, entry, header)
    frame_from_plate = convert_centred_transform(_compute_frame_from_plate(entry, frame.aspect, header.aspect))
    # EXIF's focal length and heading do not describe a transformed plate, so `frame` has no such tags.
    framing = Framing(replace(frame, encoding=header.encoding), np.linalg.inv(frame_from_plate))
    return Framing(header, np.eye(3)) if framing.is_identity else framing
