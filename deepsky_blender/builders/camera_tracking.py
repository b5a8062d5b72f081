"""An automatic camera solve on Blender's own tracker. It works on a copy of the clip, so the user's tracks are kept."""

import math
import statistics
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from typing import cast

import bpy
import numpy as np
from bpy.types import MovieClip, MovieTracking, MovieTrackingTrack, SpaceClipEditor

from ...model_runtime.errors import ValidationError
from ...model_runtime.jobs import Job, Step
from ..bpy_utils.colour_management import get_image_size
from ..bpy_utils.narrowing import require

_SEGMENT_LENGTH = 8
"""Frames between checks of the track count, and of Esc."""
_MIN_LIVE_TRACK_COUNT = 60
_MIN_TRACK_LENGTH = 4
_MIN_SOLVE_TRACK_COUNT = 8
_DETECTION_THRESHOLD = 0.02
_DETECTION_WIDTH = 480
"""The threshold's image width. A corner's response falls with the fourth power of its magnification."""
# In image widths.
_FEATURE_SPACING = 1 / 16
_PATTERN_SIZE = 1 / 60
_SEARCH_SIZE = 1 / 8
_MIN_PATTERN_PIXELS = 15
_ACCEPTED_ERROR = 0.3 / 1920
"""In image widths. No track below it is an outlier, and no other model is tried after a solve below it."""
# Of the tracks' median reprojection error.
_MAX_TRIPOD_ERROR_RATIO = 2
_OUTLIER_ERROR_RATIO = 3
_MAX_SOLVE_ROUND_COUNT = 5
_MIN_LOWER_INLIER_FRACTION = 0.5
_MIN_SOLVED_FRACTION = 0.5
_MAX_FOCAL_LENGTH_RATIO = 2


class _MotionModel(Enum):
    """In the order of trial. A free solve can diverge from either choice of its two initial keyframes."""

    TRIPOD = "tripod"
    FREE = "free camera"
    FREE_SELECTED_KEYFRAMES = "free camera, from other keyframes"


@dataclass(frozen=True)
class CameraSolve:
    """A reconstruction in an arbitrary frame and scale.

    Attributes:
        poses: The (4, 4) solve-from-camera matrix of each solved scene frame.
        points: Shape (M, 3), or None for a camera that only rotates.
        fov: Horizontal, in radians.
        error: The tracks' median reprojection error, in pixels.
    """

    poses: dict[int, np.ndarray]
    points: np.ndarray | None
    fov: float
    error: float


@contextmanager
def _open_clip_editor(clip: MovieClip, frames: range) -> Iterator[None]:
    """Give the tracker's operators a clip editor and the range `frames`, and restore what they change."""
    window = bpy.context.window or require(bpy.context.window_manager).windows[0]
    area = min(window.screen.areas, key=lambda area: area.width * area.height)
    original_type = area.type
    # The operators use the window's scene, whatever the context overrides.
    scene = window.scene
    original_values = {name: getattr(scene, name) for name in ("frame_end", "frame_current", "active_clip", "camera")}
    area.type = "CLIP_EDITOR"
    editor = cast(SpaceClipEditor, area.spaces.active)
    original_clip = editor.clip
    try:
        scene.camera = None  # The solver would set its lens, and the render's size.
        scene.frame_end = frames[-1]
        scene.frame_current = frames[0]
        editor.clip = clip
        editor.clip_user.frame_current = frames[0]
        with bpy.context.temp_override(window=window, area=area):
            yield
    finally:
        editor.clip = original_clip
        area.type = original_type
        for name, value in original_values.items():
            setattr(scene, name, value)


def _get_tracking(clip: MovieClip) -> MovieTracking:
    return require(clip.tracking)


def _configure_tracker(clip: MovieClip) -> None:
    tracking = _get_tracking(clip)
    tracking.active_object_index = 0
    settings = require(tracking.settings)
    settings.default_pattern_size = max(round(_PATTERN_SIZE * get_image_size(clip)[0]), _MIN_PATTERN_PIXELS)
    settings.default_search_size = max(round(_SEARCH_SIZE * get_image_size(clip)[0]), 3 * settings.default_pattern_size)
    settings.default_motion_model = "Affine"
    settings.default_pattern_match = "KEYFRAME"
    settings.default_correlation_min = 0.85
    # A feature that leaves the image within one frame would be matched to something else in the search area.
    settings.default_margin = settings.default_search_size // 2
    settings.use_default_normalization = True
    bpy.ops.clip.hide_tracks_clear()
    bpy.ops.clip.select_all(action="SELECT")
    bpy.ops.clip.delete_track()


def _track_segment(clip: MovieClip, first_frame: int) -> None:
    """Track from the editor's frame to the scene's last one, after detecting features if few tracks are left."""
    tracks = _get_tracking(clip).tracks

    def select_live_tracks() -> int:
        for track in tracks:
            marker = track.markers.find_frame(first_frame - clip.frame_start + 1)
            track.select = marker is not None and not marker.mute
        return sum(track.select for track in tracks)

    if select_live_tracks() < _MIN_LIVE_TRACK_COUNT:
        margin = require(_get_tracking(clip).settings).default_margin
        spacing = round(_FEATURE_SPACING * get_image_size(clip)[0])
        threshold = _DETECTION_THRESHOLD * min(_DETECTION_WIDTH / get_image_size(clip)[0], 1) ** 4
        bpy.ops.clip.detect_features(margin=margin, threshold=threshold, min_distance=spacing)
    if select_live_tracks():
        bpy.ops.clip.track_markers(sequence=True)


def _get_tracked_frames(track: MovieTrackingTrack) -> list[int]:
    return [marker.frame for marker in track.markers if not marker.mute]


def _configure_solver(clip: MovieClip, model: _MotionModel, should_refine_fov: bool) -> None:
    tracking = _get_tracking(clip)
    settings = require(tracking.settings)
    settings.use_tripod_solver = model == _MotionModel.TRIPOD
    settings.use_keyframe_selection = model == _MotionModel.FREE_SELECTED_KEYFRAMES
    settings.refine_intrinsics_focal_length = should_refine_fov
    # The widest baseline that half of the first frame's tracks span.
    track_frames = [_get_tracked_frames(track) for track in tracking.tracks]
    first_frame = min(frames[0] for frames in track_frames)
    tracking.objects[0].keyframe_a = first_frame
    tracking.objects[0].keyframe_b = statistics.median_low(
        frames[-1] for frames in track_frames if frames[0] == first_frame
    )


def _run_solver(clip: MovieClip, model: _MotionModel, fov: float, should_refine_fov: bool) -> CameraSolve | None:
    """Solve from all of the clip's tracks, starting from a horizontal `fov`. Return None if the solver fails."""
    tracking = _get_tracking(clip)
    camera = require(tracking.camera)
    half_width = get_image_size(clip)[0] / 2
    initial_focal_length = half_width / math.tan(fov / 2)
    camera.focal_length_pixels = initial_focal_length
    _configure_solver(clip, model, should_refine_fov)
    try:
        bpy.ops.clip.solve_camera()
    except RuntimeError:
        return None
    # A translation without rotation does not determine the focal length.
    if not 1 / _MAX_FOCAL_LENGTH_RATIO < camera.focal_length_pixels / initial_focal_length < _MAX_FOCAL_LENGTH_RATIO:
        return _run_solver(clip, model, fov, should_refine_fov=False)
    tracks = [track for track in tracking.tracks if track.has_bundle]
    if len(tracks) < _MIN_SOLVE_TRACK_COUNT:
        return None
    solved_cameras = require(tracking.reconstruction).cameras
    return CameraSolve(
        poses={solved.frame + clip.frame_start - 1: np.array(solved.matrix) for solved in solved_cameras},
        points=None if model == _MotionModel.TRIPOD else np.array([track.bundle for track in tracks]),
        fov=2 * math.atan(half_width / camera.focal_length_pixels),
        error=statistics.median(track.average_error for track in tracks),
    )


@contextmanager
def _copy_clip(original_clip: MovieClip) -> Iterator[MovieClip]:
    clip = require(original_clip.copy())
    try:
        yield clip
    finally:
        with suppress(ReferenceError):  # Undo or another file has freed it.
            bpy.data.movieclips.remove(clip)


def _count_lower_tracks(clip: MovieClip) -> int:
    """Return the number of tracks that start in the image's lower half, where the ground is."""
    return sum(track.markers[0].co[1] < 0.5 for track in _get_tracking(clip).tracks)


def _solve_robustly_job(
    tracked_clip: MovieClip, frames: range, model: _MotionModel, fov: float, should_refine_fov: bool
) -> Job[list[CameraSolve]]:
    """Solve and delete the outliers in turn, and return each round's solve.

    Blender's solver minimizes squares, so one passing car bends it, and gross outliers mask smaller ones.
    """
    solves = []
    with _copy_clip(tracked_clip) as clip:
        tracks = _get_tracking(clip).tracks
        min_lower_track_count = _MIN_LOWER_INLIER_FRACTION * _count_lower_tracks(clip)
        for _ in range(_MAX_SOLVE_ROUND_COUNT):
            yield Step(f"Solving as a {model.value}")
            track_count = len(tracks)
            with _open_clip_editor(clip, frames):
                if not (solve := _run_solver(clip, model, fov, should_refine_fov)):
                    break
                solves.append(solve)
                max_error = max(_OUTLIER_ERROR_RATIO * solve.error, _ACCEPTED_ERROR * get_image_size(clip)[0])
                bpy.ops.clip.clean_tracks(frames=0, error=max_error, action="DELETE_TRACK")
            # Without the ground's tracks, a tripod would fit the distant background of a walk.
            if len(tracks) == track_count or _count_lower_tracks(clip) < min_lower_track_count:
                break
    return solves


def _select_solve(solves: list[CameraSolve], frame_count: int) -> CameraSolve:
    """Return the most accurate solve that covers the clip. A free camera must fit much better than a tripod."""

    def compute_cost(solve: CameraSolve) -> tuple[bool, float]:
        error = solve.error if solve.points is None else _MAX_TRIPOD_ERROR_RATIO * solve.error
        return len(solve.poses) < _MIN_SOLVED_FRACTION * frame_count, error

    return min(solves, key=compute_cost)


def _solve_tracks_job(clip: MovieClip, frames: range, fov: float, should_refine_fov: bool) -> Job[CameraSolve]:
    """Try each motion model, until one solves all frames accurately."""
    with _open_clip_editor(clip, frames):
        bpy.ops.clip.clean_tracks(frames=_MIN_TRACK_LENGTH, error=0, action="DELETE_TRACK")
    track_count = len(_get_tracking(clip).tracks)
    solves: list[CameraSolve] = []
    for model in _MotionModel if track_count >= _MIN_SOLVE_TRACK_COUNT else ():
        solves += yield from _solve_robustly_job(clip, frames, model, fov, should_refine_fov)
        max_error = _ACCEPTED_ERROR * get_image_size(clip)[0]
        if any(solve.error < max_error and len(solve.poses) == len(frames) for solve in solves):
            break
    if not solves:
        raise ValidationError(f"Blender cannot solve the camera from {track_count} tracks. Track it by hand.")
    return _select_solve(solves, len(frames))


def solve_clip_job(original_clip: MovieClip, frames: range, fov: float, should_refine_fov: bool) -> Job[CameraSolve]:
    """Track the scene `frames` and solve the camera, starting from a horizontal `fov` in radians."""
    with _copy_clip(original_clip) as clip:
        with _open_clip_editor(clip, frames):
            _configure_tracker(clip)
        for index in range(0, len(frames) - 1, _SEGMENT_LENGTH):
            yield Step(f"Tracking frame {index + 1} of {len(frames)}")
            with _open_clip_editor(clip, frames[index : index + _SEGMENT_LENGTH + 1]):
                _track_segment(clip, frames[index])
        return (yield from _solve_tracks_job(clip, frames, fov, should_refine_fov))
