"""File paths relative to the .blend file, so that a moved project finds its plates. It does not import NumPy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import bpy
from bpy.app.handlers import persistent
from bpy.types import Image

from .camera_backgrounds import PlateDatablock, get_original
from .narrowing import require
from .ownership import is_owned


def _set_filepath(datablock: PlateDatablock, filepath: str) -> None:
    if isinstance(datablock, Image):
        datablock.filepath_raw = filepath
    else:
        datablock.filepath = filepath


def make_relative(datablock: PlateDatablock, base_directory: Path) -> None:
    """Make an absolute path relative to `base_directory`, unless the two are on different drives."""
    with suppress(ValueError):
        _set_filepath(datablock, bpy.path.relpath(datablock.filepath, start=str(base_directory)))


def _prefers_relative_paths() -> bool:
    return require(bpy.context.preferences).filepaths.use_relative_paths


def apply_path_preference(datablock: PlateDatablock) -> None:
    """Make the path relative if the .blend file is saved and the user prefers that, as Blender's file browser does."""
    if bpy.data.filepath and _prefers_relative_paths():
        make_relative(datablock, Path(bpy.data.filepath).parent)


def _list_external_plates() -> list[PlateDatablock]:
    """Return the cameras' backgrounds and the add-on's images that this .blend file reads from disk."""
    entries = [entry for camera in bpy.data.cameras for entry in camera.background_images]
    datablocks = {datablock for entry in entries for datablock in (entry.image, entry.clip) if datablock}
    datablocks |= {image for image in bpy.data.images if is_owned(image)}
    datablocks |= {get_original(datablock) for datablock in datablocks}
    return [
        datablock
        for datablock in datablocks
        if datablock.filepath and not datablock.library and not getattr(datablock, "packed_file", None)
    ]


@contextmanager
def use_relative_paths(base_directory: Path) -> Iterator[None]:
    """Make every external image's path relative to `base_directory` in the block, which saves a copy there."""
    filepaths = {image: image.filepath for image in bpy.data.images if image.filepath and not image.packed_file}
    for image in filepaths:
        make_relative(image, base_directory)
    try:
        yield
    finally:
        for image, filepath in filepaths.items():
            image.filepath_raw = filepath


@persistent
def prepare_first_save(blend_path: str, *_arguments: object) -> None:
    """Make the plates' paths relative. Until its first save, a file has no directory for them to be relative to."""
    if blend_path and not bpy.data.filepath and _prefers_relative_paths():
        for datablock in _list_external_plates():
            make_relative(datablock, Path(blend_path).parent)


@persistent
def finish_first_save(blend_path: str, *_arguments: object) -> None:
    """Make the paths absolute again if the file is still unsaved, because the save failed or wrote a copy."""
    if blend_path and not bpy.data.filepath:
        for datablock in _list_external_plates():
            absolute_path = bpy.path.abspath(datablock.filepath, start=str(Path(blend_path).parent))
            _set_filepath(datablock, os.path.normpath(absolute_path))
