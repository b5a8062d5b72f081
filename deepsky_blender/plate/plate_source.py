"""The file behind a plate datablock: its header, and whether its own tags or Blender's setting define its colours."""

from dataclasses import replace
from pathlib import Path

from bpy.types import Image, MovieClip

from ...model_runtime.compositing.plate_readers import ImageSource, get_source_version, open_as_file, read_source_header
from ...model_runtime.errors import ImageReadError, prefix_errors
from ...model_runtime.imaging.colour_encoding import LINEAR_REC709, Transfer
from ...model_runtime.imaging.image_io import ImageHeader
from ...model_runtime.imaging.video_tags import read_video_tags
from ..bpy_utils.camera_backgrounds import PlateDatablock
from ..bpy_utils.colour_management import get_colour_space, get_image_size, load_temporary_image, matches_encoding
from ..bpy_utils.narrowing import require
from ..data.addon_state import STATE
from . import footage

UNREADABLE_MESSAGE = "Blender cannot read the file. Check that it exists and is complete."
_EXR_COLOUR_TAGS = ("chromaticities", "colorInteropID", "acesImageContainerFlag")


def find_source(plate: PlateDatablock) -> ImageSource | None:
    """Return the plate's file, or one file of its sequence. A generated or painted image has none."""
    if isinstance(plate, Image):
        if plate.source not in ("FILE", "SEQUENCE", "MOVIE") or plate.is_dirty:
            return None
        if plate.packed_file:
            return plate.packed_file.data
    return footage.get_file_path(plate)


def _read_movie_header(plate: PlateDatablock) -> ImageHeader:
    """Blender applies a movie's rotation, so the header describes upright frames."""
    if not plate.frame_duration or not all(get_image_size(plate)):
        raise ImageReadError(UNREADABLE_MESSAGE)
    tags = read_video_tags(footage.get_file_path(plate))
    stored_header = ImageHeader((1, 1), {"Orientation": tags.orientation, "PixelAspectRatio": tags.pixel_aspect})
    encoding = tags.encoding
    if encoding.transfer in (Transfer.ICC_CURVES, Transfer.ICC_LUT):
        # The compositor decodes a movie with math nodes, which cannot follow a table.
        encoding = replace(encoding, transfer=Transfer.SRGB, channel_curves=())
    return ImageHeader(get_image_size(plate), {"PixelAspectRatio": stored_header.pixel_aspect}, encoding=encoding)


def _get_pixel_aspect(plate: PlateDatablock) -> float:
    """Return the pixel width over the pixel height, as the user set it in Blender."""
    tracking_aspect = require(require(plate.tracking).camera).pixel_aspect if isinstance(plate, MovieClip) else 1
    return tracking_aspect * plate.display_aspect[0] / plate.display_aspect[1]


def get_header(plate: PlateDatablock) -> ImageHeader:
    """Return the header of the plate's file. A pixel aspect that is set in Blender replaces the file's."""
    source = find_source(plate)
    with prefix_errors(plate.name):
        if plate.source == "MOVIE":
            header = _read_movie_header(plate)
        elif source is not None:
            header = read_source_header(source)
        elif all(get_image_size(plate)):
            header = ImageHeader(get_image_size(plate), {})
        else:
            raise ImageReadError(UNREADABLE_MESSAGE)
    pixel_aspect = _get_pixel_aspect(plate)
    return header if pixel_aspect == 1 else replace(header, tags=header.tags | {"PixelAspectRatio": pixel_aspect})


def uses_file_encoding(plate: PlateDatablock, header: ImageHeader) -> bool:
    """Return whether `header.encoding` defines the plate's colours, and not the colour space that is set in Blender.

    Blender's colour space applies if the user has changed it, or if the plate has no file. It also applies to an
    untagged EXR, which is in the working space of whichever OpenColorIO config the user works under.
    """
    source = find_source(plate)
    if source is None:
        return False
    colour_space = get_colour_space(plate)
    if not colour_space or matches_encoding(colour_space, header.encoding):
        return True
    is_untagged = header.encoding == LINEAR_REC709 and not any(tag in header.tags for tag in _EXR_COLOUR_TAGS)
    if header.file_format == "openexr" and is_untagged:
        return False
    with open_as_file(source) as path, load_temporary_image(path) as image:
        if plate.source == "MOVIE":
            get_image_size(image)  # Blender assigns a movie's colour space when it decodes a frame.
        return get_colour_space(image) in ("", colour_space)


def reload_file(datablock: PlateDatablock) -> None:
    """Drop the pixels that Blender has cached from a file on disk, which may have been retouched since."""
    source = find_source(datablock)
    if not isinstance(source, Path):
        return
    if isinstance(datablock, Image) and datablock.source == "FILE":
        # Blender takes a fifth of a second to decode a large still again.
        version = (source, get_source_version(source))
        if STATE.file_versions.get(datablock.session_uid) == version:
            return
        STATE.file_versions[datablock.session_uid] = version
    if isinstance(datablock, Image):
        datablock.reload()
    elif datablock.is_editable:
        datablock.filepath = datablock.filepath  # A clip has no reload function.
