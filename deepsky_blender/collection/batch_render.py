"""Render All: a resumable render of one composite for each photo of a collection."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import bpy
from bpy.types import Scene

from ...model_runtime.errors import DeepSkyError, ValidationError
from ...model_runtime.imaging.colour_encoding import LINEAR_REC709, SRGB
from ...model_runtime.imaging.image_io import OUTPUT_SUFFIXES, copy_exr
from ...model_runtime.jobs import Job, Step
from ...model_runtime.output_guard import check_replaceable
from ...model_runtime.serialization.hdri_export import assign_output_paths
from ..bpy_utils.camera_backgrounds import PlateDatablock, find_plate
from ..bpy_utils.narrowing import require
from ..bpy_utils.stdout_redirect import suppress_stdout
from ..builders import composite_setup, compositor_nodes
from ..data.properties import get_settings
from ..plate import camera_conversion, plate_reader, plate_source, render_output
from ..plate.footage import get_file_path
from . import photo_list
from .render_manifest import RenderManifest, read_manifest

_UNTONEMAPPED_VIEWS = ("Standard", "Un-tone-mapped")
_LOSSLESS_EXR_CODECS = ("NONE", "ZIP", "ZIPS", "PIZ", "RLE")


def _get_output_paths(scene: Scene, output_directory: Path) -> list[Path]:
    input_paths = []
    for photo in get_settings(scene).photos:
        plate = find_plate(scene, photo.camera)
        input_paths.append(get_file_path(plate) if plate and plate.filepath else Path(bpy.path.clean_name(photo.name)))
    return assign_output_paths(input_paths, output_directory, scene.render.file_extension)


def _render_job(scene: Scene, description: str, is_interactive: bool) -> Job[bool]:
    """Render the scene, and return False if the user cancelled."""
    is_complete = False

    def on_complete(*_arguments: object) -> None:
        nonlocal is_complete
        is_complete = True

    bpy.app.handlers.render_complete.append(on_complete)
    try:
        yield Step(description)
        if is_interactive:
            bpy.ops.render.render("INVOKE_DEFAULT", scene=scene.name)
            while bpy.app.is_job_running("RENDER"):
                yield Step(description)
        else:
            with suppress_stdout():
                bpy.ops.render.render(scene=scene.name)
    finally:
        bpy.app.handlers.render_complete.remove(on_complete)
    return is_complete


def _prepare_photo(scene: Scene, index: int) -> None:
    photo_list.select_photo(scene, index)
    if not get_settings(scene).has_composite:
        composite_setup.set_up_composite(scene)


@contextmanager
def _unbind_markers(scene: Scene) -> Iterator[None]:
    """Unbind the timeline markers' cameras in the block. Blender would render through them, not the photo's."""
    camera_conversion.bind_markers_to_user_camera(scene)
    cameras_by_marker = {marker: marker.camera for marker in scene.timeline_markers if marker.camera}
    for marker in cameras_by_marker:
        marker.camera = None
    try:
        yield
    finally:
        with suppress(ReferenceError):  # Another file has been opened.
            for marker in scene.timeline_markers:
                marker.camera = cameras_by_marker.get(marker, marker.camera)


def _needs_plate_encoding(scene: Scene, plate: PlateDatablock) -> bool:
    """Return whether Blender's output would only convert the photo to sRGB or the working space, and clip it."""
    header = plate_reader.get_header(plate)
    view = require(scene.view_settings)
    image_settings = require(scene.render.image_settings)
    has_neutral_view = (
        view.view_transform in _UNTONEMAPPED_VIEWS
        and (view.look, view.exposure, view.gamma) == ("None", 0, 1)
        and not (view.use_curve_mapping or view.use_white_balance)
    )
    has_plain_format = (
        scene.render.file_extension in OUTPUT_SUFFIXES
        and image_settings.file_format != "OPEN_EXR_MULTILAYER"
        and (image_settings.file_format != "OPEN_EXR" or image_settings.exr_codec in _LOSSLESS_EXR_CODECS)
        and image_settings.color_management == "FOLLOW_SCENE"
    )
    has_own_encoding = header.encoding not in (SRGB, LINEAR_REC709) and plate_source.uses_file_encoding(plate, header)
    return has_neutral_view and has_plain_format and has_own_encoding


def _save_render_result(scene: Scene, output_path: Path, manifest: RenderManifest) -> None:
    plate = plate_reader.get_plate(scene)
    with manifest.write_render(output_path) as temporary_path, suppress_stdout():
        if _needs_plate_encoding(scene, plate):
            render_output.write_render(scene, temporary_path, plate)
        else:
            render_output.get_render_result().save_render(str(temporary_path), scene=scene)


def _get_layers_paths(scene: Scene) -> list[Path]:
    """Return the file that the compositor writes each photo's layers to, or nothing if Layers is not set."""
    settings = get_settings(scene)
    if not settings.layers_path:
        return []
    prefix = bpy.path.abspath(settings.layers_path.removesuffix(".exr"))
    return [Path(f"{prefix}{index + 1:04}-{scene.frame_current:04}.exr") for index in range(len(settings.photos))]


def _mark_layers(path: Path) -> None:
    """Add the output marker to the layers that the compositor has written, so that a rerun may replace them."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".deepsky-") as temporary_directory:
        copy_exr(path.rename(Path(temporary_directory) / path.name), path)


def render_all_job(scene: Scene, output_directory: Path, is_interactive: bool = False) -> Job[list[str]]:
    """Render every photo, resuming a run that was stopped in `output_directory`. Return a message per skipped photo.

    With `is_interactive`, each render runs as a Blender job that the user can watch and cancel.
    """
    settings = get_settings(scene)
    if not settings.photos:
        raise ValidationError("There are no photos yet. Click Estimate All first.")
    if scene.render.is_movie_format:
        raise ValidationError("The scene's output is a video. Choose an image format in the Output properties.")
    output_paths = _get_output_paths(scene, output_directory)
    layers_paths = _get_layers_paths(scene)
    manifest = read_manifest(output_directory)
    for path in layers_paths:
        manifest.adopt_release_file(path)
    # A resumed run leaves its completed files alone, so the user may have edited those.
    pending_indices = [
        index for index, path in enumerate(output_paths) if path.name not in manifest.completed or not path.exists()
    ]
    for index in pending_indices:
        for path in (output_paths[index], *layers_paths[index : index + 1]):
            check_replaceable(path, manifest.is_unchanged)
    manifest.save()
    original_index = settings.photo
    error_messages = []
    with _unbind_markers(scene):
        for index in pending_indices:
            try:
                _prepare_photo(scene, index)
            except DeepSkyError as error:
                error_messages.append(str(error))
                continue
            with compositor_nodes.number_layer_files(scene, index + 1):
                is_complete = yield from _render_job(
                    scene, f"Rendering {index + 1} of {len(output_paths)}", is_interactive
                )
            if not is_complete:
                return [*error_messages, "Stopped. Render All resumes from here."]
            _save_render_result(scene, output_paths[index], manifest)
            if layers_paths and layers_paths[index].exists():
                _mark_layers(layers_paths[index])
    manifest.completed.clear()
    manifest.save()
    with suppress(DeepSkyError):  # The loop has already reported it.
        _prepare_photo(scene, original_index)
    return error_messages
