"""Movies and image sequences: the mapping from scene frames to source frames, and access to single frames."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import bpy
import numpy as np
from bpy.types import Image, ImageUser, MovieClip, Node, Scene

from ...model_runtime.errors import ImageReadError, escape_unprintable
from ..bpy_utils.camera_backgrounds import PlateDatablock, find_background, is_moving
from ..bpy_utils.colour_management import get_image_size, load_temporary_image
from ..bpy_utils.narrowing import require
from ..data.properties import get_settings

_FRAME_NUMBER_PATTERN = re.compile(r"\d+(?=\D*$)")


@dataclass(frozen=True)
class Timing:
    """From scene frame `start_frame` on, `frame_count` source frames play, beginning with `first_source_frame`."""

    start_frame: int
    first_source_frame: int
    frame_count: int
    is_cyclic: bool = False

    @property
    def end_frame(self) -> int:
        """The last scene frame that the plate covers."""
        return self.start_frame + self.frame_count - 1

    def get_source_frame(self, scene_frame: int) -> int:
        offset = scene_frame - self.start_frame
        if self.is_cyclic:
            return self.first_source_frame + offset % self.frame_count
        return self.first_source_frame + min(max(offset, 0), self.frame_count - 1)

    def apply_to(self, target: ImageUser | Node) -> None:
        """Set an image's playback. A compositor image node has the properties of an `ImageUser` as its own."""
        image_user = cast(ImageUser, target)
        image_user.frame_start = self.start_frame
        image_user.frame_offset = self.first_source_frame - 1
        image_user.frame_duration = self.frame_count
        image_user.use_cyclic = self.is_cyclic
        image_user.use_auto_refresh = True


def get_file_path(plate: PlateDatablock) -> Path:
    return Path(bpy.path.abspath(plate.filepath, library=plate.library))


def is_movie_file(path: Path) -> bool:
    return path.suffix.lower() in bpy.path.extensions_movie  # type: ignore[attr-defined]


def is_sequence(plate: PlateDatablock) -> bool:
    return plate.source == "SEQUENCE" and is_moving(plate)


def find_frame_number(path: Path) -> int | None:
    """Return the last number in the file's stem, which Blender takes as its frame."""
    match = _FRAME_NUMBER_PATTERN.search(path.stem)
    return int(match[0]) if match else None


def get_sequence_name(path: Path) -> str:
    """Return the filename without its frame number."""
    return _FRAME_NUMBER_PATTERN.sub("", path.stem) + path.suffix


def get_frame_path(path: Path, source_frame: int) -> Path:
    """Return the file of `source_frame` in the sequence that contains `path`."""
    return path.with_stem(_FRAME_NUMBER_PATTERN.sub(lambda match: str(source_frame).zfill(len(match[0])), path.stem))


def list_frame_paths(path: Path) -> dict[int, Path]:
    """Return the existing files of the sequence that contains `path`, by ascending frame number."""
    sibling_paths = path.parent.iterdir() if path.parent.is_dir() else ()
    numbers = {sibling: find_frame_number(sibling) for sibling in sibling_paths}
    frame_paths = {
        number: sibling
        for sibling, number in numbers.items()
        if number is not None and sibling == get_frame_path(path, number)
    }
    return dict(sorted(frame_paths.items()))


def get_clip_timing(clip: MovieClip) -> Timing:
    first_number = find_frame_number(get_file_path(clip)) if clip.source == "SEQUENCE" else None
    # Blender counts a sequence's duration from its offset, and a movie's from its start.
    if first_number is None:
        return Timing(clip.frame_start, 1 + clip.frame_offset, max(clip.frame_duration - clip.frame_offset, 1))
    return Timing(clip.frame_start, first_number + clip.frame_offset, max(clip.frame_duration, 1))


def get_timing(scene: Scene) -> Timing:
    """Return the timing of the scene camera's plate, which must exist."""
    background = require(find_background(scene, scene.camera))
    plate = background.plate
    if isinstance(plate, MovieClip):
        return get_clip_timing(plate)
    image_user = background.entry.image_user
    frame_count = image_user.frame_duration
    if plate.source == "MOVIE":
        frame_count = min(frame_count, plate.frame_duration - image_user.frame_offset)
    return Timing(image_user.frame_start, image_user.frame_offset + 1, max(frame_count, 1), image_user.use_cyclic)


def describe_gaps(scene: Scene) -> list[str]:
    """Return a warning if the scene camera's plate is a sequence with missing frames, and otherwise nothing."""
    plate = require(find_background(scene, scene.camera)).plate
    if plate.source != "SEQUENCE" or find_frame_number(get_file_path(plate)) is None:
        return []
    path = get_file_path(plate)
    timing = get_timing(scene)
    numbers = list_frame_paths(path)
    last_number = timing.get_source_frame(timing.end_frame)
    if isinstance(plate, MovieClip):
        # A clip ends at its first gap, so the frames after that are outside its timing.
        last_number = max(numbers, default=last_number)
    expected_numbers = range(timing.first_source_frame, last_number + 1)
    missing_count = len(expected_numbers) - sum(number in expected_numbers for number in numbers)
    if not missing_count:
        return []
    missing_path = get_frame_path(path, next(number for number in expected_numbers if number not in numbers))
    consequence = "The clip ends before it" if isinstance(plate, MovieClip) else "It renders without a plate"
    return [
        f"{escape_unprintable(missing_path.name)}: this frame is missing, in a gap of the sequence ({missing_count} of "
        f"frames {expected_numbers[0]} to {last_number}). {consequence}. Restore it and choose the plate again."
    ]


def get_sampled_frames(scene: Scene) -> list[int]:
    """Return evenly spaced scene frames where the plate overlaps the scene's range, or else over the whole plate."""
    timing = get_timing(scene)
    first_frame = max(timing.start_frame, scene.frame_start)
    last_frame = min(timing.end_frame, scene.frame_end)
    if first_frame >= last_frame:
        first_frame = timing.start_frame
        last_frame = timing.end_frame
    frames = np.linspace(first_frame, last_frame, get_settings(scene).frames_sampled)
    return np.unique(frames.round().astype(int)).tolist()


@contextmanager
def open_frame(plate: PlateDatablock, source_frame: int, max_size: int, colour_space: str) -> Iterator[Image]:
    """Yield a temporary image of one frame of a movie or sequence.

    Args:
        plate: The movie or sequence.
        source_frame: The frame's number in the movie, from 1, or in its filename.
        max_size: The maximum of the image's width and height.
        colour_space: The input colour space, or an empty string for the unconverted signal.
    """
    path = get_frame_path(get_file_path(plate), source_frame) if is_sequence(plate) else get_file_path(plate)
    if not path.is_file():
        raise ImageReadError(f"There is no such file as {path.name}. Check the path.")
    try:
        with load_temporary_image(path, colour_space) as image:
            width, height = get_image_size(image)
            scale = min(1, max_size / max(width, height, 1))
            image.scale(max(1, round(width * scale)), max(1, round(height * scale)), frame=source_frame)
            yield image
    except RuntimeError as error:
        raise ImageReadError(f"Blender cannot read frame {source_frame}. Check that the file is complete.") from error


@contextmanager
def evaluate_at_frame(scene: Scene, frame: int) -> Iterator[None]:
    """Make `frame` the current frame for the duration of the block. Timeline markers do not switch the camera."""
    original_frame = scene.frame_current
    original_subframe = scene.frame_subframe
    if frame == original_frame:
        yield
        return
    set_frame(scene, frame)
    try:
        yield
    finally:
        set_frame(scene, original_frame, original_subframe)


def set_frame(scene: Scene, frame: int, subframe: float = 0.0) -> None:
    """Set the current frame, and keep the scene's camera whatever the timeline markers bind."""
    camera_object = scene.camera
    scene.frame_set(frame, subframe=subframe)
    scene.camera = camera_object
