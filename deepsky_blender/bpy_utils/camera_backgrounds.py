"""Cameras' background images and clips. Panels call this on every redraw, so it does not import NumPy."""

from collections.abc import Iterator
from typing import NamedTuple

from bpy.types import Camera, CameraBackgroundImage, Image, MovieClip, Object, Scene

from .ownership import is_owned

PlateDatablock = Image | MovieClip

ORIGINAL_IMAGE_KEY = "deepsky_original"
"""The custom property of a proxy that points to the image or clip that it stands for."""


class Background(NamedTuple):
    """A camera's plate (never its proxy), and the entry of `Camera.background_images` that shows it."""

    plate: PlateDatablock
    entry: CameraBackgroundImage

    @property
    def shows_proxy(self) -> bool:
        return self.entry.source == "IMAGE" and self.entry.image != self.plate


def get_original(datablock: PlateDatablock) -> PlateDatablock:
    """Return the plate that a proxy stands for. Any other datablock is its own original."""
    return datablock.get(ORIGINAL_IMAGE_KEY) or datablock


def find_background(scene: Scene, camera_object: Object | None) -> Background | None:
    """Return the camera's first background that has an image or clip. Visible backgrounds take priority."""
    if camera_object is None or not isinstance(camera_object.data, Camera):
        return None
    for entry in sorted(camera_object.data.background_images, key=lambda entry: not entry.show_background_image):
        if entry.source == "IMAGE" and entry.image:
            return Background(get_original(entry.image), entry)
        clip = scene.active_clip if entry.use_camera_clip else entry.clip
        if entry.source == "MOVIE_CLIP" and clip:
            return Background(clip, entry)
    return None


def find_plate(scene: Scene, camera_object: Object | None) -> PlateDatablock | None:
    background = find_background(scene, camera_object)
    return background.plate if background else None


def is_moving(plate: PlateDatablock | None) -> bool:
    """Return whether the plate is a movie or an image sequence."""
    if isinstance(plate, MovieClip):
        return plate.frame_duration > 1
    return plate is not None and plate.source in ("MOVIE", "SEQUENCE")


def iter_photo_cameras(scene: Scene) -> Iterator[Object]:
    """Yield the user's camera objects whose background is a still image."""
    for scene_object in scene.objects:
        plate = find_plate(scene, scene_object)
        if plate and not is_moving(plate) and not is_owned(scene_object):
            yield scene_object


def show_background(camera: Camera, plate: PlateDatablock) -> CameraBackgroundImage:
    """Put `plate` in the camera's first visible background entry, or in a new one. Return the entry."""
    entry = next((entry for entry in camera.background_images if entry.show_background_image), None)
    if entry is None:
        entry = camera.background_images.new()
        entry.frame_method = "STRETCH"
    entry.alpha = 1
    camera.show_background_images = True
    if isinstance(plate, MovieClip):
        entry.source = "MOVIE_CLIP"
        entry.use_camera_clip = False
        entry.clip = plate
    else:
        entry.source = "IMAGE"
        entry.image = plate
    return entry
