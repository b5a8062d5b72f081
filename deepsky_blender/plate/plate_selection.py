"""Choose Plate: loading a file and making it the camera's background. A refused file leaves the scene unchanged."""

from pathlib import Path
from typing import cast

import bpy
import numpy as np
from bpy.types import Camera, MovieClip, Object, Scene

from ...model_runtime.compositing.plate_readers import read_source
from ...model_runtime.errors import DeepSkyError, ImageReadError, ValidationError
from ..bpy_utils.camera_backgrounds import PlateDatablock, find_background, is_moving
from ..bpy_utils.narrowing import require
from ..bpy_utils.relative_paths import apply_path_preference
from ..data.properties import get_settings
from ..data.scene_objects import get_metres_per_unit
from . import footage, plate_reader, plate_source, proxies
from .camera_conversion import DEFAULT_POSE_KEY

_DEFAULT_CAMERA_LOCATION = (0, -6, 1.6)
"""In metres."""


def check_filename(path: Path) -> None:
    """Raise unless the filename is valid UTF-8, as the name of a datablock must be."""
    if path.name.encode(errors="replace").decode() != path.name:
        raise ValidationError("the filename is not valid UTF-8, which Blender requires. Rename the file.", path)


def _is_editable(camera_object: Object) -> bool:
    """Return whether a change to the camera's backgrounds is saved in this file."""
    camera = require(camera_object.data)
    return camera.is_editable and not (camera.override_library and camera.override_library.is_system_override)


def _load_clip(path: Path) -> MovieClip:
    try:
        clip = bpy.data.movieclips.load(str(path), check_existing=True)
    except RuntimeError as error:
        raise ImageReadError(plate_source.UNREADABLE_MESSAGE, path.name) from error
    # A clip that was already loaded would keep its old duration.
    plate_source.reload_file(clip)
    return clip


def _load_plate(path: Path, is_sequence: bool) -> tuple[PlateDatablock, footage.Timing]:
    if footage.is_movie_file(path):
        clip = _load_clip(path)
        return clip, footage.get_clip_timing(clip)
    header = read_source(path, path.name).header
    plate_reader.check_size(header, path.name)
    first_number = footage.find_frame_number(path)
    if not is_sequence or first_number is None:
        image = bpy.data.images.load(str(path), check_existing=True)
        return image if image.source == "FILE" else bpy.data.images.load(str(path)), footage.Timing(1, 1, 1)
    if header.file_format != "heif":
        clip = _load_clip(path)
        return clip, footage.get_clip_timing(clip)
    # Blender cannot open HEIC or AVIF frames as a clip.
    image = bpy.data.images.load(str(path))
    image.source = "SEQUENCE"
    return image, footage.Timing(1, first_number, max(footage.list_frame_paths(path)) - first_number + 1)


def _add_default_camera(scene: Scene) -> Object:
    """Add a level camera that faces +Y."""
    camera_object = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    camera_object.location[:] = tuple(metres / get_metres_per_unit(scene) for metres in _DEFAULT_CAMERA_LOCATION)
    camera_object.rotation_euler.x = np.pi / 2
    camera_object[DEFAULT_POSE_KEY] = np.array(camera_object.matrix_basis).ravel().tolist()
    scene.collection.objects.link(camera_object)
    return camera_object


def set_plate(scene: Scene, path: Path, is_sequence: bool = False) -> None:
    """Make a file the background of the scene's camera, which is created if there is none.

    A playhead outside a moving plate moves to its nearest frame.
    """
    check_filename(path)
    camera_object = scene.camera if scene.camera and scene.camera.type == "CAMERA" else None
    if camera_object and not _is_editable(camera_object):
        raise ValidationError(
            f"Camera {camera_object.name!r} is linked from another file, so it cannot be given a plate. "
            "Make its object and data local, or set its background in that file."
        )
    existing_plates = {*bpy.data.images, *bpy.data.movieclips}
    plate, timing = _load_plate(path, is_sequence)
    try:
        plate_reader.check_size(plate_source.get_header(plate), path.name)
        proxies.get_display_image(plate)
    except DeepSkyError:
        if plate not in existing_plates:
            bpy.data.batch_remove([plate])
        raise
    if plate.is_editable:
        apply_path_preference(plate)
    scene.camera = camera_object or _add_default_camera(scene)
    settings = get_settings(scene)
    camera_objects = [scene.camera]
    if scene.camera == settings.camera and settings.own_camera and _is_editable(settings.own_camera):
        camera_objects.append(settings.own_camera)
    for camera_object in camera_objects:
        proxies.show_plate(cast(Camera, camera_object.data), plate, timing)
        # The render takes the new plate's shape, which Fit or Crop would prevent.
        require(find_background(scene, camera_object)).entry.frame_method = "STRETCH"
    if is_moving(plate) and not timing.start_frame <= scene.frame_current <= timing.end_frame:
        footage.set_frame(scene, min(max(scene.frame_current, timing.start_frame), timing.end_frame))
