"""A collection's photos, each with its camera, estimate and edits. The scene's settings hold one photo at a time."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from bpy.types import Image, Object, Scene

from ...model_runtime.errors import ValidationError
from ...model_runtime.estimation.lighting_estimate import Estimate, SceneKind
from ...model_runtime.lighting.edits import Edits
from ...model_runtime.lighting.visualization import render_sky_preview
from ..bpy_utils.camera_backgrounds import PlateDatablock, find_plate
from ..bpy_utils.narrowing import require
from ..builders import composite_setup, render_settings, shade_mask, sun_light
from ..data import scene_state
from ..data.addon_state import PLATE_STAGES, suppress_property_updates
from ..data.collection_properties import NO_PHOTO, PER_PHOTO_PROPERTIES, THUMBNAIL_ROWS, DEEPSKY_PG_photo
from ..data.light_properties import MIN_DISPLAYED_SUN_SHARE
from ..data.properties import get_settings
from ..plate import camera_conversion, plate_reader


@dataclass(frozen=True)
class EstimatedPhoto:
    """A photo to add to the list.

    Attributes:
        camera_object: The camera that has the photo as its background.
        quarter_turns: Anticlockwise turns from the image that the camera is matched to, to the upright photo.
        heading: Radians clockwise from +Y, from which the estimate's azimuth is measured.
        estimate: The photo's lighting.
    """

    camera_object: Object
    quarter_turns: int
    heading: float
    estimate: Estimate


def _store_edits(photo: DEEPSKY_PG_photo, estimate: Estimate, edits: Edits) -> None:
    """Store the photo's sliders, with the thumbnail and label that the list shows for them."""
    lighting = estimate.lighting(edits)
    photo.sliders = scene_state.serialize_edits(edits)
    thumbnail = (render_sky_preview(lighting, THUMBNAIL_ROWS) * 255).astype(np.uint8)
    photo.thumbnail = base64.b64encode(thumbnail.tobytes()).decode()
    if estimate.kind != SceneKind.OUTDOOR:
        photo.verdict = estimate.kind.title()
    elif lighting.sun_share() < MIN_DISPLAYED_SUN_SHARE:
        photo.verdict = "No sun"
    else:
        photo.verdict = f"±{np.degrees(estimate.uncertainty):.0f}°"


def _find_photo_index(scene: Scene, camera_object: Object | None) -> int | None:
    photos = get_settings(scene).photos
    return next((index for index, photo in enumerate(photos) if photo.camera == camera_object), None)


def save_active_photo(scene: Scene) -> None:
    """Copy the scene's estimate and edits to the photo that they belong to."""
    settings = get_settings(scene)
    if not (0 <= settings.shown < len(settings.photos) and settings.token):
        return
    photo = settings.photos[settings.shown]
    for name in PER_PHOTO_PROPERTIES:
        setattr(photo, name, getattr(settings, name))
    # An unpainted mask is regenerated when it is needed.
    if not shade_mask.is_painted(photo.shade_mask):
        photo.shade_mask = None
    _store_edits(photo, scene_state.get_estimate(scene), scene_state.get_edits(scene))


def _go_to_marker(scene: Scene, camera_object: Object) -> None:
    """Go to the timeline marker that binds the camera, if any, since Blender renders through the current marker's."""
    marker = next((marker for marker in scene.timeline_markers if marker.camera == camera_object), None)
    if marker:
        scene.frame_current = marker.frame


def load_photo(scene: Scene, photo: DEEPSKY_PG_photo) -> None:
    """Give a scene the photo's camera, plate, resolution and lighting."""
    settings = get_settings(scene)
    plate = find_plate(scene, photo.camera)
    if plate is None or photo.camera.name not in scene.objects:
        raise ValidationError("The photo's camera or background image has been deleted.", photo.name)
    header = plate_reader.get_header(plate)
    scene.camera = photo.camera
    _go_to_marker(scene, photo.camera)
    scene_state.set_drift(scene, None)
    with suppress_property_updates():
        for name in PER_PHOTO_PROPERTIES:
            setattr(settings, name, getattr(photo, name))
    scene_state.set_edits(scene, scene_state.deserialize_edits(photo.sliders))
    if settings.has_composite:
        composite_setup.run_stages(scene, PLATE_STAGES)
    else:
        sun_light.rebuild_lighting(scene)
        # A camera that is matched to the stored image needs the stored size, without the orientation tag.
        render_settings.set_resolution(scene, replace(header, tags={}) if photo.quarters else header)


def free_plate_pixels(plate: PlateDatablock | None) -> None:
    """Blender would otherwise keep the decoded pixels of every photo that has been loaded."""
    if isinstance(plate, Image) and not plate.is_dirty:
        plate.buffers_free()


def select_photo(scene: Scene, index: int) -> None:
    """Save the active photo, and make the photo at `index` active."""
    settings = get_settings(scene)
    previous_plate = find_plate(scene, scene.camera)
    save_active_photo(scene)
    settings.shown = NO_PHOTO
    load_photo(scene, settings.photos[index])
    settings.shown = index
    with suppress_property_updates():
        settings.photo = index
    free_plate_pixels(previous_plate)


def sync_active_photo(scene: Scene) -> None:
    """Follow a change of the scene's camera, so that a new estimate does not overwrite another photo's."""
    settings = get_settings(scene)
    index = _find_photo_index(scene, camera_conversion.find_user_camera(scene))
    if index is None:
        save_active_photo(scene)
        settings.shown = NO_PHOTO
        settings.quarters = 0
    elif index != settings.shown:
        select_photo(scene, index)


def store_photos(scene: Scene, estimated_photos: Sequence[EstimatedPhoto]) -> None:
    """Replace the photo list. Each camera keeps its painted shade mask and its matte."""

    def get_sort_key(estimated: EstimatedPhoto) -> tuple[int, int, str]:
        """Group photos by size, so that each size is one frame range on a render farm."""
        width, height = plate_reader.get_header(require(find_plate(scene, estimated.camera_object))).size
        return height, width, estimated.camera_object.name

    settings = get_settings(scene)
    save_active_photo(scene)
    masks_by_camera = {photo.camera: (photo.shade_mask, photo.matte) for photo in settings.photos}
    settings.photos.clear()
    for estimated in sorted(estimated_photos, key=get_sort_key):
        photo = settings.photos.add()
        photo.name = estimated.camera_object.name
        photo.camera = estimated.camera_object
        photo.quarters = estimated.quarter_turns
        photo.heading = estimated.heading
        photo.shade_mask, photo.matte = masks_by_camera.get(estimated.camera_object, (None, None))
        photo.estimate, photo.token = scene_state.encode_estimate(estimated.estimate)
        _store_edits(photo, estimated.estimate, scene_state.get_default_edits(estimated.estimate))
    settings.shown = NO_PHOTO
    settings.use_scene_camera = True
    select_photo(scene, _find_photo_index(scene, camera_conversion.find_user_camera(scene)) or 0)


def clear_photos(scene: Scene) -> None:
    settings = get_settings(scene)
    for photo in settings.photos:
        shade_mask.keep_if_painted(photo.shade_mask)
    settings.photos.clear()
    settings.shown = NO_PHOTO
    settings.quarters = 0
