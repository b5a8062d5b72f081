"""`deepsky collection`: from a directory of photos to a scene with their cameras and lighting."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Collection, Scene
from tqdm import tqdm

from ...model_runtime.atomic_write import write_atomically
from ...model_runtime.errors import DeepSkyError, ValidationError, prefix_errors
from ...model_runtime.estimation.lighting_estimate import Estimate
from ...model_runtime.imaging.colour import srgb_to_linear
from ...model_runtime.imaging.image_io import read_header
from ...model_runtime.imaging.resampling import get_quarter_turns
from ...model_runtime.inference.feature_store import retain_features
from ...model_runtime.jobs import Job, Step, run_job
from ...model_runtime.multiview import colmap
from ...model_runtime.multiview.photo_collection import Photo, SharingMode, align_to_ground, estimate_photos
from ...model_runtime.output_guard import OUTPUT_MARKER, check_replaceable, write_output
from ..bpy_utils.camera_backgrounds import show_background
from ..bpy_utils.file_digests import compute_file_digest
from ..bpy_utils.narrowing import require
from ..bpy_utils.relative_paths import use_relative_paths
from ..bpy_utils.stdout_redirect import suppress_stdout
from ..builders import composite_setup, object_placement
from ..collection import batch_render, farm_scenes
from ..collection.photo_list import EstimatedPhoto, store_photos
from ..data.properties import get_settings
from ..plate import camera_conversion
from ..plate.plate_selection import check_filename
from .object_import import import_objects
from .session import open_session

REPORT_FORMAT = 1
_REPORT_FILENAME = "collection.json"
_RELEASE_REPORT_KEYS = {"format", "photos", "left_out", "scene_sha256"}
_MODEL_FILENAMES = ("cameras.bin", "images.bin", "points3D.bin")
_CAMERA_DISPLAY_SIZE = 0.3


def _read_report(path: Path) -> dict[str, object]:
    """Return the report's record, which is empty if the file is missing or is not a JSON object."""
    try:
        return dict(json.loads(path.read_text()))
    except (OSError, ValueError, TypeError):
        return {}


def _is_release_report(path: Path) -> bool:
    """Recognise a report of release 0.1, which has no output marker."""
    return _read_report(path).keys() == _RELEASE_REPORT_KEYS


def _protect_user_files(blend_path: Path) -> None:
    """Raise unless the scene and its report are absent, or are exactly as this command wrote them."""
    report_path = blend_path.with_name(_REPORT_FILENAME)
    expected_digest = _read_report(report_path).get("scene_sha256")
    check_replaceable(blend_path, lambda path: compute_file_digest(path) == expected_digest)
    check_replaceable(report_path, _is_release_report)


def _reconstruct_job(input_directory: Path, output_directory: Path) -> Job[Path]:
    """Return the directory of the photos' COLMAP model. It is cached by their names, sizes and modification times."""
    versions = [
        (path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in colmap.list_photos(input_directory)
    ]
    sparse_directory = output_directory / f"sparse-{hashlib.sha256(repr(versions).encode()).hexdigest()[:8]}"
    if not sparse_directory.is_dir():
        yield Step("Reconstructing the cameras")
        with write_atomically(sparse_directory) as temporary_path:
            temporary_path.mkdir()
            colmap.reconstruct_model(input_directory, temporary_path)
    for filename in _MODEL_FILENAMES:
        if not (sparse_directory / filename).is_file():
            message = "the cached reconstruction lacks this file. Delete its directory to reconstruct it."
            raise ValidationError(message, sparse_directory / filename)
    return sparse_directory


def _add_point_cloud(scene: Scene, points: np.ndarray, colours: np.ndarray) -> None:
    """Add world-space `points`, shape (N, 3), with 8-bit sRGB `colours`, as a mesh that does not render."""
    mesh = bpy.data.meshes.new("Points")
    mesh.vertices.add(len(points))
    mesh.vertices.foreach_set("co", points.astype(np.float32).ravel())
    rgba = np.column_stack([srgb_to_linear(colours / 255), np.ones(len(points))]).astype(np.float32)
    mesh.color_attributes.new("Colour", "FLOAT_COLOR", "POINT").data.foreach_set("color", rgba.ravel())  # type: ignore[attr-defined]
    cloud_object = bpy.data.objects.new("Points", mesh)
    cloud_object.hide_render = True
    cloud_object.hide_select = True
    scene.collection.objects.link(cloud_object)


def _add_photo_camera(collection: Collection, photo: Photo, estimate: Estimate) -> EstimatedPhoto:
    """Add a camera that matches the photo as it is stored, because Blender ignores the orientation tag."""
    path = Path(photo.name)
    quarter_turns = get_quarter_turns(read_header(path).orientation)
    camera_data = bpy.data.cameras.new(path.name)
    camera_data.display_size = _CAMERA_DISPLAY_SIZE
    show_background(camera_data, bpy.data.images.load(str(path.resolve())))
    camera_object = bpy.data.objects.new(path.name, camera_data)
    camera_conversion.apply_viewpoint(camera_object, photo.viewpoint.rotate_quarter_turns(-quarter_turns))
    camera_conversion.set_lens(camera_object, photo.distortion)
    collection.objects.link(camera_object)
    return EstimatedPhoto(camera_object, quarter_turns, photo.viewpoint.heading, estimate)


def _read_model(input_directory: Path, sparse_directory: Path) -> colmap.SparseModel:
    """Return the model without the photos whose filenames Blender cannot store. Raise if no photo remains."""
    model = colmap.read_model(input_directory, sparse_directory)
    photos = []
    error_messages = list(model.error_messages)
    for photo in model.photos:
        try:
            check_filename(Path(photo.name))
            photos.append(photo)
        except ValidationError as error:
            error_messages.append(str(error))
    if not photos:
        message = " ".join(["None of the directory's photos is in the model.", *error_messages[:1]])
        raise ValidationError(message, input_directory)
    return replace(model, photos=photos, error_messages=error_messages)


def _build_scene_job(
    scene: Scene, model: colmap.SparseModel, sharing_mode: SharingMode, warnings: list[str]
) -> Job[list[str]]:
    """Estimate the model's photos and set up their composite. Return a message per skipped photo."""
    settings = get_settings(scene)
    error_messages = list(model.error_messages)
    photos, point_cloud = yield from align_to_ground(model.photos, model.points, settings.eye_height)
    estimates = yield from estimate_photos(
        photos, point_cloud, sharing_mode, settings.use_metadata, error_messages, warnings=warnings
    )
    yield Step("Building the scene")
    _add_point_cloud(scene, point_cloud, model.colours)
    collection = bpy.data.collections.new("Cameras")
    scene.collection.children.link(collection)
    settings.sharing = sharing_mode
    store_photos(
        scene, [_add_photo_camera(collection, photos[index], estimate) for index, estimate in estimates.items()]
    )
    composite_setup.set_up_composite(scene)
    return error_messages


def _save_collection(scene: Scene, blend_path: Path, error_messages: list[str], warnings: list[str]) -> None:
    """Save the file and its report. It opens in a farm scene, so that `blender -b scene.blend -a` renders photos."""
    scenes_by_frame = {
        frame: farm_scene
        for farm_scene in farm_scenes.get_farm_scenes(scene)
        for frame in range(farm_scene.frame_start, farm_scene.frame_end + 1)
    }
    require(bpy.context.window).scene = scenes_by_frame[min(scenes_by_frame)]
    photo_records = [
        {"photo": get_settings(scene).photos[frame - 1].name, "scene": scenes_by_frame[frame].name, "frame": frame}
        for frame in sorted(scenes_by_frame)
    ]
    # The user may have saved the scene during the run.
    _protect_user_files(blend_path)
    with (
        write_atomically(blend_path) as temporary_blend_path,
        write_output(blend_path.with_name(_REPORT_FILENAME), _is_release_report) as temporary_report_path,
        use_relative_paths(blend_path.parent),
        suppress_stdout(),
    ):
        bpy.ops.wm.save_as_mainfile(filepath=str(temporary_blend_path), copy=True, relative_remap=False, compress=True)
        report = {
            "format": REPORT_FORMAT,
            "photos": photo_records,
            "left_out": error_messages,
            "warnings": warnings,
            "scene_sha256": compute_file_digest(temporary_blend_path),
            "generator": OUTPUT_MARKER,
        }
        temporary_report_path.write_text(json.dumps(report, indent=1))


def build_collection(
    input_directory: Path,
    output_directory: Path,
    sparse_directory: Path | None = None,
    sharing: SharingMode = SharingMode.SITE,
    object_path: Path | None = None,
    should_render: bool = False,
    sample_count: int = 32,
    use_metadata: bool = True,
) -> list[str]:
    """Write `scene.blend` and `collection.json` to `output_directory`. Return warnings, and each skipped photo's error.

    Args:
        input_directory: Contains the photos.
        output_directory: Also receives the reconstruction and the renders.
        sparse_directory: An existing COLMAP model, or None to reconstruct one.
        sharing: What the photos have in common.
        object_path: A model file to place at the origin, if any.
        should_render: Whether to render every photo.
        sample_count: Cycles samples per pixel.
        use_metadata: Whether the estimates use the photos' EXIF data.
    """
    blend_path = output_directory.resolve() / "scene.blend"
    _protect_user_files(blend_path)
    with (
        open_session(sample_count, use_metadata) as scene,
        retain_features(),
        tqdm(disable=None, leave=False, bar_format="{desc} {elapsed}") as progress,
    ):
        report_progress = progress.set_description_str
        scene.render.filepath = "//frames/"
        if object_path:
            with prefix_errors(object_path), suppress_stdout():
                object_placement.place_objects(import_objects(scene, object_path), np.zeros(3))
        if sparse_directory is None:
            sparse_directory = run_job(_reconstruct_job(input_directory, blend_path.parent), report_progress)
        model = _read_model(input_directory, sparse_directory)
        warnings: list[str] = []
        error_messages = run_job(_build_scene_job(scene, model, sharing, warnings), report_progress)
        if should_render:
            error_messages += run_job(
                batch_render.render_all_job(scene, blend_path.with_name("renders")), report_progress
            )
        error_messages += run_job(farm_scenes.bake_farm_scenes_job(scene, blend_path), report_progress)
        if not farm_scenes.get_farm_scenes(scene):
            raise DeepSkyError(error_messages[-1])
        _save_collection(scene, blend_path, error_messages, warnings)
        return [*warnings, *error_messages]
