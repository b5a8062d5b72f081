"""`deepsky composite`: the panel's workflow without a window."""

import tempfile
from pathlib import Path

import bpy
from bpy.types import Scene
from tqdm import tqdm

from ...model_runtime.errors import ValidationError, prefix_errors
from ...model_runtime.imaging.image_io import OUTPUT_SUFFIXES, copy_exr
from ...model_runtime.jobs import run_job
from ...model_runtime.lighting.edits import Edits
from ...model_runtime.output_guard import OUTPUT_MARKER, write_output
from ..bpy_utils.relative_paths import use_relative_paths
from ..bpy_utils.stdout_redirect import suppress_stdout
from ..builders import composite_setup, object_placement
from ..data.properties import get_settings
from ..data.scene_state import set_edits
from ..plate.footage import is_movie_file
from ..plate.plate_reader import get_plate
from ..plate.render_output import write_render
from ..workflows import scene_commands
from ..workflows.estimation_jobs import estimate_lighting_job
from .object_import import import_objects
from .session import open_session


def _validate_formats(plate_path: Path, output_path: Path) -> None:
    if output_path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise ValidationError(f"A composite is written as one of {', '.join(OUTPUT_SUFFIXES)}.", output_path)
    if is_movie_file(plate_path):
        raise ValidationError("The plate is a movie. Composite it in Blender, or pass one of its frames.", plate_path)


def _save_blend(scene: Scene, blend_path: Path) -> None:
    # The output guard recognises the marker only in an uncompressed file.
    scene["deepsky_output"] = OUTPUT_MARKER
    with write_output(blend_path) as temporary_path, use_relative_paths(blend_path.parent):
        bpy.ops.wm.save_as_mainfile(filepath=str(temporary_path), copy=True, relative_remap=False, compress=False)


def _write_outputs(scene: Scene, output_path: Path, layers_path: Path | None) -> None:
    with tempfile.TemporaryDirectory() as directory_name:
        temporary_directory = Path(directory_name)
        if layers_path:
            get_settings(scene).layers_path = str(temporary_directory / "layers")
        bpy.ops.render.render()
        write_render(scene, output_path, get_plate(scene))
        if layers_path:
            copy_exr(next(temporary_directory.glob("layers*")), layers_path)


def render_composite(
    plate_path: Path,
    output_path: Path,
    edits: Edits,
    object_path: Path | None = None,
    blend_path: Path | None = None,
    layers_path: Path | None = None,
    sample_count: int = 32,
    image_point: tuple[float, float] | None = None,
    use_metadata: bool = True,
    use_geometry: bool = True,
) -> None:
    """Render an object into a still plate. The caller checks the output paths first, with `check_outputs`.

    Args:
        plate_path: The photo.
        output_path: The composite. Its suffix selects the format.
        edits: Applied to the estimate.
        object_path: A model file, or None for the built-in object.
        blend_path: Where to save the scene, if anywhere.
        layers_path: Where to write the multilayer EXR, if anywhere.
        sample_count: Cycles samples per pixel.
        image_point: The object's position as (u, v) in [0, 1] from the top left, or None for the lower middle.
        use_metadata: Whether the estimate uses the photo's EXIF data.
        use_geometry: Whether the plate's surfaces hide the object and catch its shadow.
    """
    _validate_formats(plate_path, output_path)
    with (
        open_session(sample_count, use_metadata) as scene,
        tqdm(total=3, desc="Importing", disable=None, leave=False, bar_format="{desc} {bar} {elapsed}") as progress,
        suppress_stdout(),
    ):
        objects = import_objects(scene, object_path) if object_path else [object_placement.add_pawn(scene)]

        progress.update()
        progress.set_description_str("Estimating")
        with prefix_errors(plate_path, plate_path.resolve().name):
            scene_commands.choose_plate(scene, plate_path.resolve())
            run_job(estimate_lighting_job(scene))
        set_edits(scene, edits)
        get_settings(scene).use_geometry = use_geometry
        composite_setup.set_up_composite(scene, objects)
        with prefix_errors(object_path or plate_path):
            scene_commands.place_objects(scene, objects, image_point)
        if blend_path:
            _save_blend(scene, blend_path.resolve())

        progress.update()
        progress.set_description_str("Rendering")
        _write_outputs(scene, output_path, layers_path)
