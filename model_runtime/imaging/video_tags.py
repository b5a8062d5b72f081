"""Colour, rotation and pixel aspect tags of MP4, QuickTime, Matroska and WebM files. Blender decodes the frames."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import ImageReadError
from ..worker.dispatch import runs_in_worker
from .cicp import UNSPECIFIED
from .colour_encoding import SRGB, ColourEncoding
from .colour_profiles import detect_encoding
from .iso_boxes import FULL_BOX_HEADER_SIZE, find_box, iterate_boxes, parse_colour_box

_ISO_FIRST_BOX_TYPES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
_VISUAL_SAMPLE_ENTRY_SIZE = 78
_TRACK_MATRIX_OFFSET = -44
"""From the end of the track header, whose first fields vary in size."""
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
"""EXIF orientations by the signs of a track matrix's a, b, c and d."""

_EBML_SIGNATURE = b"\x1a\x45\xdf\xa3"
_SEGMENT_ID = 0x18538067
_TRACKS_ID = 0x1654AE6B
_TRACK_ENTRY_ID = 0xAE
_VIDEO_ID = 0xE0
_COLOUR_ID = 0x55B0
_TRANSFER_ID = 0x55BA
_PRIMARIES_ID = 0x55BB
_PROJECTION_ID = 0x7670
_ROLL_ID = 0x7675
_PIXEL_SIZE_IDS = (0xB0, 0xBA)
_DISPLAY_SIZE_IDS = (0x54B0, 0x54BA)
_ORIENTATIONS_BY_QUARTER_TURNS = (1, 8, 3, 6)


@dataclass(frozen=True)
class VideoTags:
    """What a container declares about its first video track.

    Attributes:
        encoding: The colour space of the full-range RGB signal that a decoder gives.
        orientation: The EXIF orientation, from 1 to 8, of the stored frames.
        pixel_aspect: A stored pixel's width over its height.
    """

    encoding: ColourEncoding = SRGB
    orientation: int = 1
    pixel_aspect: float = 1.0


def _parse_iso_track(track: memoryview) -> VideoTags:
    descriptions = find_box(track, b"mdia", b"minf", b"stbl", b"stsd")[FULL_BOX_HEADER_SIZE + 4 :]
    _, sample_entry = next(iterate_boxes(descriptions))
    tags: dict[str, Any] = {}
    pixel_aspect = 1.0
    for box_type, content in iterate_boxes(sample_entry[_VISUAL_SAMPLE_ENTRY_SIZE:]):
        if box_type == b"colr":
            tags |= parse_colour_box(content)
        elif box_type == b"pasp":
            width, height = struct.unpack_from(">II", content)
            pixel_aspect = width / height if width and height else 1.0
    matrix = struct.unpack_from(">2i4x2i", find_box(track, b"tkhd"), _TRACK_MATRIX_OFFSET)
    orientation = _ORIENTATIONS.get(tuple(np.sign(matrix).tolist()), 1)
    return VideoTags(detect_encoding(tags, "video", is_float=False), orientation, pixel_aspect)


def _parse_iso_file(data: memoryview) -> VideoTags:
    for box_type, track in iterate_boxes(find_box(data, b"moov")):
        if box_type == b"trak" and find_box(track, b"mdia", b"hdlr")[8:12] == b"vide":
            return _parse_iso_track(track)
    return VideoTags()


def _iterate_elements(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Yield the ID and content of each EBML element. Leading zero bits give the length of an ID or a size."""
    while data:
        id_length = 9 - data[0].bit_length()
        size_length = 9 - data[id_length].bit_length()
        start = id_length + size_length
        size_mask = (1 << 7 * size_length) - 1
        size = int.from_bytes(data[id_length:start]) & size_mask
        # A recording that was streamed has all ones for its unknown size.
        end = len(data) if size == size_mask else start + size
        yield int.from_bytes(data[:id_length]), data[start:end]
        data = data[end:]


def _find_element(data: memoryview, *element_ids: int) -> memoryview:
    for expected_id in element_ids:
        data = next((content for found_id, content in _iterate_elements(data) if found_id == expected_id), data[:0])
    return data


def _parse_matroska_file(data: memoryview) -> VideoTags:
    elements = _iterate_elements(_find_element(data, _SEGMENT_ID, _TRACKS_ID))
    tracks = (content for element_id, content in elements if element_id == _TRACK_ENTRY_ID)
    video = next(filter(None, (_find_element(track, _VIDEO_ID) for track in tracks)), None)
    if video is None:
        return VideoTags()

    def read_integer(*element_ids: int) -> int:
        return int.from_bytes(_find_element(video, *element_ids))

    codes = [read_integer(_COLOUR_ID, element_id) or UNSPECIFIED for element_id in (_PRIMARIES_ID, _TRANSFER_ID)]
    roll = _find_element(video, _PROJECTION_ID, _ROLL_ID)
    roll_deg = np.frombuffer(roll, f">f{len(roll)}")[0] if roll else 0
    width, height = map(read_integer, _PIXEL_SIZE_IDS)
    display_width, display_height = map(read_integer, _DISPLAY_SIZE_IDS)
    has_display_size = all((width, height, display_width, display_height))
    return VideoTags(
        detect_encoding({"CICP": codes}, "video", is_float=False),
        _ORIENTATIONS_BY_QUARTER_TURNS[round(roll_deg / 90) % 4],
        display_width * height / (display_height * width) if has_display_size else 1.0,
    )


@runs_in_worker
def read_video_tags(path: Path) -> VideoTags:
    """Read a video's container tags. Another container, or one without tags, gives the defaults."""
    try:
        data = memoryview(np.memmap(path, mode="r").data)
        if data[:4] == _EBML_SIGNATURE:
            return _parse_matroska_file(data)
        return _parse_iso_file(data) if data[4:8] in _ISO_FIRST_BOX_TYPES else VideoTags()
    except OSError as error:
        raise ImageReadError(f"cannot read the file ({error.strerror}). Check the path.") from error
    except (IndexError, OverflowError, StopIteration, TypeError, ValueError, struct.error) as error:
        raise ImageReadError("the video's container is truncated or damaged. Copy it again.") from error
