"""Reading the plate (the camera's background) for analysis: upright, colour-managed and at the working size."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
from bpy.types import Image, Scene

from ...model_runtime.compositing.plate_readers import ConstantReader, PlateReader, read_source
from ...model_runtime.errors import ImageReadError, ValidationError, prefix_errors
from ...model_runtime.estimation.plate import MIN_IMAGE_SIZE, WORKING_SIZE
from ...model_runtime.imaging.colour import linear_to_srgb
from ...model_runtime.imaging.image_io import DecodedImage, ImageHeader, decode_stored_pixels, resize_upright
from ...model_runtime.imaging.resampling import sample_tiles
from ...model_runtime.inference.preprocessing import is_high_dynamic_range
from ..bpy_utils.camera_backgrounds import PlateDatablock, find_plate, is_moving
from ..bpy_utils.colour_management import convert_to_rec709, get_colour_space, get_image_size, read_pixels
from . import footage, framing, plate_source, proxies
from .plate_source import get_header

__all__ = ["check_size", "create_file_reader", "create_reader", "get_header", "get_plate"]


def get_plate(scene: Scene) -> PlateDatablock:
    """Return the image or clip that the user chose."""
    if scene.camera is None or scene.camera.type != "CAMERA":
        raise ValidationError("The scene has no camera. Add one, or choose a plate to create one.")
    plate = find_plate(scene, scene.camera)
    if plate is None:
        marker = next((marker for marker in scene.timeline_markers if marker.camera == scene.camera), None)
        binding = f", which timeline marker {marker.name!r} makes active," if marker else ""
        raise ValidationError(f"Camera {scene.camera.name!r}{binding} has no background image. Choose a plate first.")
    return plate


def check_size(header: ImageHeader, name: str) -> None:
    """Raise if a side of the plate `name` is below `MIN_IMAGE_SIZE`, in the file or at the working size."""
    width, height = header.size
    max_aspect = WORKING_SIZE // MIN_IMAGE_SIZE
    if min(width, height) < MIN_IMAGE_SIZE:
        raise ValidationError(
            f"image size {width}×{height} is too small: the minimum is {MIN_IMAGE_SIZE} pixels per side.", name
        )
    if max(header.aspect, 1 / header.aspect) > max_aspect:
        raise ValidationError(
            f"image size {width}×{height} is too narrow: the maximum aspect ratio is {max_aspect}:1. Crop it.", name
        )


def _read_with_blender(
    plate: PlateDatablock, header: ImageHeader, source_frame: int, max_size: int, size: int
) -> DecodedImage:
    """Read a plate whose colours are defined by its colour space in Blender."""
    datablock = proxies.get_display_image(plate)
    upright_tags = header.tags | {"Orientation": 1, "PixelAspectRatio": header.pixel_aspect}
    header = ImageHeader(header.size, upright_tags)
    image_context: AbstractContextManager[Image]
    if isinstance(datablock, Image) and not is_moving(datablock):
        image_context = nullcontext(datablock)
    else:
        image_context = footage.open_frame(datablock, source_frame, max_size, get_colour_space(datablock))
    with image_context as image:
        if not all(get_image_size(image)):
            raise ImageReadError(plate_source.UNREADABLE_MESSAGE)
        stored_pixels = np.nan_to_num(read_pixels(image), copy=False, posinf=0, neginf=0)
        pixels = convert_to_rec709(image, resize_upright(stored_pixels, header, size))
        tiles = convert_to_rec709(image, sample_tiles(stored_pixels))
        if not image.is_dirty:
            image.buffers_free()
    is_float = is_high_dynamic_range(pixels)
    return DecodedImage(pixels, header, is_float, partial(np.copy, tiles if is_float else linear_to_srgb(tiles)))


def _read_movie_frame(
    plate: PlateDatablock, header: ImageHeader, source_frame: int, max_size: int, size: int
) -> DecodedImage:
    with footage.open_frame(plate, source_frame, max_size, colour_space="") as image:
        return decode_stored_pixels(read_pixels(image), replace(header, is_high_bit_depth=True), size)


def create_file_reader(
    plate: PlateDatablock, source_frame: int = 1, is_reduced: bool = False, size: int = WORKING_SIZE
) -> PlateReader:
    """Return a picklable function that decodes the whole plate, whatever a camera's background does with it.

    Args:
        plate: The image or clip.
        source_frame: For a moving plate, the frame's number in the movie or in its filename.
        is_reduced: Let Blender scale a frame to the working size, which is faster but scales its tiles too.
        size: The maximum of the result's width and height.
    """
    header = get_header(plate)
    source = plate_source.find_source(plate)
    max_size = size if is_reduced else max(header.size)
    with prefix_errors(plate.name):
        if source is None or not plate_source.uses_file_encoding(plate, header):
            decoded_image = _read_with_blender(plate, header, source_frame, max_size, size)
        elif plate.source == "MOVIE":
            decoded_image = _read_movie_frame(plate, header, source_frame, max_size, size)
        elif footage.is_sequence(plate):
            path = footage.get_frame_path(footage.get_file_path(plate), source_frame)
            return partial(read_source, path, path.name, header.tags.get("PixelAspectRatio"), size)
        else:
            return partial(read_source, source, plate.name, header.tags.get("PixelAspectRatio"), size)
    return ConstantReader(decoded_image)


def create_reader(
    scene: Scene, plate: PlateDatablock, frame: int | None = None, size: int = WORKING_SIZE
) -> PlateReader:
    """Return a picklable function that decodes the scene camera's plate, as the camera's frame shows it.

    Args:
        scene: Supplies the plate's timing and framing.
        plate: The result of `get_plate`.
        frame: A scene frame to read at the working size. None reads the current frame at full resolution.
        size: The maximum of the result's width and height.
    """
    plate_framing = framing.get_framing(scene)
    source_frame = footage.get_timing(scene).get_source_frame(scene.frame_current if frame is None else frame)
    read_plate = create_file_reader(plate, source_frame, is_reduced=frame is not None, size=size)
    return partial(plate_framing.read_plate, read_plate)
