"""Writing the last render in the plate's own colour space and bit depth, without Blender's metadata."""

import tempfile
from pathlib import Path

import bpy
from bpy.types import Image, Scene

from ...model_runtime.imaging.image_io import read_stored_pixels, write_image, write_linear_image
from ..bpy_utils.camera_backgrounds import PlateDatablock
from ..bpy_utils.colour_management import convert_scene_to_rec709
from ..bpy_utils.narrowing import require
from ..bpy_utils.stdout_redirect import suppress_stdout
from . import plate_source

# The file format comes first, because it limits the other values.
_LINEAR_FORMAT = {"file_format": "OPEN_EXR", "color_depth": "32", "color_mode": "RGB"}


def get_render_result() -> Image:
    return next(image for image in bpy.data.images if image.type == "RENDER_RESULT")


def _save_scene_linear(scene: Scene, path: Path) -> None:
    """Save the scene's render as a 32-bit EXR, and keep the scene's output format."""
    image_settings = require(scene.render.image_settings)
    original_values = {name: getattr(image_settings, name) for name in _LINEAR_FORMAT}
    try:
        for name, value in _LINEAR_FORMAT.items():
            setattr(image_settings, name, value)
        with suppress_stdout():
            get_render_result().save_render(str(path), scene=scene)
    finally:
        for name, value in original_values.items():
            setattr(image_settings, name, value)


def write_render(scene: Scene, path: Path, plate: PlateDatablock) -> None:
    """Write the scene's render, subject to the output guard, encoded as `plate` is if `path`'s suffix allows."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        render_path = Path(temporary_directory) / "render.exr"
        _save_scene_linear(scene, render_path)
        scene_linear, _ = read_stored_pixels(render_path)
    header = plate_source.get_header(plate)
    if path.suffix.lower() == ".exr" and not plate_source.uses_file_encoding(plate, header):
        # An untagged EXR is in the working space, and so comes back untagged in that space.
        write_image(path, scene_linear, pixel_aspect=header.pixel_aspect)
    else:
        write_linear_image(path, convert_scene_to_rec709(scene_linear), header)
