"""Estimate All: an estimate for each camera in the scene that has a photo as its background."""

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import bpy
import numpy as np
from bpy.types import Mesh, Object, Scene
from mathutils import Matrix

from ...model_runtime.errors import DeepSkyError, ValidationError, prefix_errors
from ...model_runtime.imaging.resampling import get_quarter_turns
from ...model_runtime.jobs import Job, Step
from ...model_runtime.multiview.gravity_alignment import compute_ground_alignment
from ...model_runtime.multiview.photo_collection import (
    MAX_PHOTO_COUNT,
    Photo,
    SharingMode,
    estimate_gravity_rotation,
    estimate_photos,
)
from ..bpy_utils.camera_backgrounds import PlateDatablock, find_background, iter_photo_cameras
from ..bpy_utils.narrowing import require
from ..bpy_utils.ownership import is_owned
from ..collection.photo_list import EstimatedPhoto, store_photos
from ..data.properties import get_settings
from ..data.scene_objects import get_metres_per_unit
from ..plate import camera_conversion, framing, plate_reader

_MAX_UPRIGHT_ROLL = np.radians(20)
_TILT_TOLERANCE = np.radians(5)
_HORIZON_ERROR = np.radians(25)
"""Added to the tilt tolerance, divided by the photo count, to allow for error in the estimated horizons."""
_MIN_CLOUD_POINT_COUNT = 1000
_MAX_CLOUD_POINT_COUNT = 100_000


@dataclass(frozen=True)
class _PhotoCamera:
    """A camera with a readable photo. `aspect` is the upright photo's, and `roll` is the camera's, in radians."""

    camera_object: Object
    plate: PlateDatablock
    aspect: float
    quarter_turns: int
    roll: float


def _list_photo_cameras(scene: Scene, error_messages: list[str]) -> list[_PhotoCamera]:
    """Return the usable cameras, and append a message for each other camera to `error_messages`."""
    cameras = []
    for camera_object in iter_photo_cameras(scene):
        background = require(find_background(scene, camera_object))
        try:
            with prefix_errors(background.plate.name):
                header = plate_reader.get_header(background.plate)
                framing.check_untransformed(background.entry)
                quarter_turns = 0 if background.shows_proxy else get_quarter_turns(header.orientation)
                roll = camera_conversion.get_viewpoint(scene, camera_object, 1.0).camera.roll
        except DeepSkyError as error:
            error_messages.append(str(error))
            continue
        cameras.append(_PhotoCamera(camera_object, background.plate, header.aspect, quarter_turns, roll))
    # Photogrammetry importers match a camera to the stored image, which rolls it. fSpy matches the upright image.
    if any(camera.quarter_turns and abs(camera.roll) > _MAX_UPRIGHT_ROLL for camera in cameras):
        return cameras
    return [replace(camera, quarter_turns=0) for camera in cameras]


def _create_photo(scene: Scene, camera: _PhotoCamera) -> Photo:
    return Photo(
        camera.plate.name,
        partial(plate_reader.create_file_reader, camera.plate),
        camera_conversion.get_viewpoint(scene, camera.camera_object, camera.aspect, camera.quarter_turns),
        camera_conversion.get_lens(camera.camera_object),
    )


def _get_point_cloud(scene: Scene) -> np.ndarray:
    """Return world-space vertices, shape (N, 3), of the user's largest mesh, which in a reconstruction is the site."""
    mesh_objects = [member for member in scene.objects if member.type == "MESH" and not is_owned(member)]
    if not mesh_objects:
        return np.zeros((0, 3))
    largest = max(mesh_objects, key=lambda mesh_object: len(cast(Mesh, mesh_object.data).vertices))
    if len(cast(Mesh, largest.data).vertices) < _MIN_CLOUD_POINT_COUNT:
        return np.zeros((0, 3))
    return camera_conversion.read_world_vertices(largest, _MAX_CLOUD_POINT_COUNT)


def _find_alignment(scene: Scene, photos: list[Photo], gravity_rotation: np.ndarray) -> np.ndarray | None:
    """Return the (4, 4) transform that levels the scene with its ground at z = 0, or None if it needs none."""
    viewpoints = [photo.viewpoint for photo in photos]
    is_tilted = gravity_rotation[2, 2] < np.cos(_TILT_TOLERANCE + _HORIZON_ERROR / len(photos))
    median_height = np.median([viewpoint.position[2] for viewpoint in viewpoints])
    if not is_tilted and median_height * get_metres_per_unit(scene) >= camera_conversion.MIN_CAMERA_HEIGHT:
        return None
    rotation = gravity_rotation if is_tilted else np.eye(4)
    eye_height = get_settings(scene).eye_height
    return compute_ground_alignment(viewpoints, rotation, _get_point_cloud(scene), eye_height, rescale=False)


def _find_linked_root_name(cameras: list[_PhotoCamera]) -> str | None:
    """Return the name of a linked object that is the root of a camera's hierarchy, and so cannot be reparented."""
    for camera in cameras:
        root = camera.camera_object
        while root.parent:
            root = root.parent
        if not root.is_editable:
            return root.name
    return None


def _apply_alignment(scene: Scene, alignment: np.ndarray) -> None:
    """Parent the user's root objects to one transformed empty, so that their local transforms are unchanged."""
    empty = bpy.data.objects.new("Level", None)
    empty.matrix_world = Matrix(alignment.tolist())
    for member in scene.objects:
        if member.parent is None and not is_owned(member) and member.is_editable:
            member.parent = empty
    scene.collection.objects.link(empty)


def estimate_all_job(scene: Scene) -> Job[list[str]]:
    """Estimate every photo, leaving the scene unchanged until the last step. Return warnings for the user."""
    settings = get_settings(scene)
    warnings: list[str] = []
    cameras = _list_photo_cameras(scene, warnings)
    if warnings and not cameras:
        raise ValidationError(warnings[0])
    if not 0 < len(cameras) <= MAX_PHOTO_COUNT:
        raise ValidationError(
            f"Estimate All requires 1 to {MAX_PHOTO_COUNT} cameras with background images, not {len(cameras)}."
        )
    photos = [_create_photo(scene, camera) for camera in cameras]
    gravity_rotation = yield from estimate_gravity_rotation(photos)
    alignment = _find_alignment(scene, photos, gravity_rotation)
    linked_name = _find_linked_root_name(cameras)
    if alignment is not None and linked_name:
        warnings.append(f"The scene is not level with its ground, and {linked_name!r} is linked. Level it in its file.")
        alignment = None
    if alignment is not None:
        photos = [replace(photo, viewpoint=photo.viewpoint.apply_transform(alignment)) for photo in photos]
    sharing_mode = SharingMode(settings.sharing)
    estimates = yield from estimate_photos(photos, np.zeros((0, 3)), sharing_mode, settings.use_metadata, warnings)
    yield Step("Storing the estimates")
    if alignment is not None:
        _apply_alignment(scene, alignment)
        warnings.append("The scene was not level with its ground, so it is now parented to an empty named Level.")
    estimated_photos = [
        EstimatedPhoto(
            cameras[index].camera_object, cameras[index].quarter_turns, photos[index].viewpoint.heading, estimate
        )
        for index, estimate in estimates.items()
    ]
    store_photos(scene, estimated_photos)
    return warnings
