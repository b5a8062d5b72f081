"""Proxies: images that show Blender the plate as the runtime's reader decodes it, where Blender's reading differs.

If only the colour space or the alpha differs, the proxy reads the same file. Otherwise it is an upright copy without
metadata: packed for a still, and in a directory beside the frames for a sequence.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

import bpy
import numpy as np
from bpy.types import Camera, Image, Scene

from ...model_runtime.compositing.plate_readers import ImageSource, get_source_version, open_as_file
from ...model_runtime.errors import ImageReadError, prefix_errors
from ...model_runtime.imaging.colour_encoding import ColourEncoding
from ...model_runtime.imaging.image_io import ImageHeader, read_header
from ...model_runtime.imaging.upright_copies import write_lossless_image, write_upright_copy
from ..bpy_utils import colour_management
from ..bpy_utils.camera_backgrounds import (
    ORIGINAL_IMAGE_KEY,
    PlateDatablock,
    find_background,
    get_original,
    is_moving,
    show_background,
)
from ..bpy_utils.narrowing import require
from ..bpy_utils.ownership import is_owned, mark_owned
from ..bpy_utils.relative_paths import apply_path_preference
from ..data.properties import get_settings
from . import footage, plate_source

_SIGNATURE_KEY = "deepsky_signature"
_PROXY_DIRECTORY_NAME = "deepsky_proxies"


@dataclass(frozen=True)
class PlateImage:
    """What the compositor reads a plate from.

    Attributes:
        datablock: The plate or its proxy.
        signal_encoding: None if `datablock` gives scene-linear pixels. Otherwise it gives a movie's undecoded signal.
    """

    datablock: PlateDatablock
    signal_encoding: ColourEncoding | None = None


def _select_colour_space(plate: PlateDatablock, header: ImageHeader) -> str:
    """Return the colour space that decodes the plate's stored values, or an empty string if Blender has none."""
    colour_space = colour_management.get_colour_space(plate)
    if not plate_source.uses_file_encoding(plate, header):
        return colour_space
    return colour_management.find_colour_space(header.encoding, preferred_name=colour_space)


def _write_file_copy(source_path: Path, path_stem: Path, colour_space: str) -> Path:
    """Write the upright stored values, or scene-linear pixels if `colour_space` is empty. Return the path."""
    return write_upright_copy(
        source_path, path_stem, None if colour_space else colour_management.get_scene_from_rec709()
    )


def write_still_copy(image: Image, path_stem: Path) -> tuple[Path, str]:
    """Write a still or its proxy upright and without metadata, as PNG or EXR.

    Returns:
        The path, and the colour space to read it in. That is empty if the file holds scene-linear values.
    """
    plate = image if image.is_dirty else get_original(image)
    source = plate_source.find_source(plate)
    if source is None:
        pixels = colour_management.read_pixels(image)
        if image.is_float:
            return write_lossless_image(path_stem, pixels), ""
        codes = np.round(pixels * 255).astype(np.uint8)
        return write_lossless_image(path_stem, codes), colour_management.get_colour_space(image)
    colour_space = _select_colour_space(plate, plate_source.get_header(plate))
    with prefix_errors(plate.name), open_as_file(source) as source_path:
        return _write_file_copy(source_path, path_stem, colour_space), colour_space


def _load_packed_copy(source: ImageSource, colour_space: str) -> Image:
    with tempfile.TemporaryDirectory() as temporary_directory, open_as_file(source) as source_path:
        path = _write_file_copy(source_path, Path(temporary_directory) / "upright", colour_space)
        image = colour_management.load_image(path, colour_space)
        image.pack()
    image.filepath_raw = f"//{path.name}"
    return image


def _load_external_file(path: Path, colour_space: str, is_sequence: bool) -> Image:
    image = colour_management.load_image(path, colour_space)
    if is_sequence:
        image.source = "SEQUENCE"
    image.alpha_mode = "NONE"
    apply_path_preference(image)
    return image


def _compute_digest(*values: object) -> str:
    working_space = colour_management.get_scene_from_rec709().round(4).tolist()
    return hashlib.sha256(repr((values, working_space)).encode()).hexdigest()


def _update_sequence_copy(path: Path, colour_space: str) -> Path:
    """Write each frame whose copy is missing or outdated, and return the first copy. Unreadable frames get none."""
    is_writable = os.access(path.parent, os.W_OK)
    root = path.parent if is_writable else Path(bpy.utils.user_resource("DATAFILES"))
    digest = _compute_digest(colour_space, None if is_writable else path.parent)
    directory = root / _PROXY_DIRECTORY_NAME / f"{footage.get_sequence_name(path)}-{digest[:8]}"
    existing_paths = {copy_path.stem: copy_path for copy_path in directory.glob("frame-*")}
    copy_paths = []
    for number, frame_path in footage.list_frame_paths(path).items():
        stem = f"frame-{number:06}"
        copy_path = existing_paths.get(stem)
        # A copy has its frame's modification time, so an older file that replaces the frame is noticed too.
        modification_time = frame_path.stat().st_mtime_ns
        with suppress(ImageReadError):
            if copy_path is None or copy_path.stat().st_mtime_ns != modification_time:
                copy_path = _write_file_copy(frame_path, directory / stem, colour_space)
                os.utime(copy_path, ns=(modification_time, modification_time))
            copy_paths.append(copy_path)
    if not copy_paths:
        raise ImageReadError("No frame of the sequence is readable. Check that its files are numbered and complete.")
    return copy_paths[0]


def _has_plain_layout(plate: PlateDatablock, header: ImageHeader) -> bool:
    """Return whether Blender reads every frame's stored values upright and whole."""
    if plate.source == "MOVIE":
        return True
    # Blender applies a curve of its own to a DPX, which is what a colour space that the user chose expects.
    if header.file_format == "dpx" and header.orientation == 1:
        return not plate_source.uses_file_encoding(plate, header)
    if header.has_plain_layout and header.file_format == "openexr" and footage.is_sequence(plate):
        # The data window can differ from frame to frame.
        for frame_path in footage.list_frame_paths(footage.get_file_path(plate)).values():
            with suppress(ImageReadError):
                if not read_header(frame_path).has_plain_layout:
                    return False
    return header.has_plain_layout


def _ensure_proxy(plate: PlateDatablock, signature: str, load_proxy: Callable[[], Image]) -> Image:
    """Return the plate's proxy with `signature`. A new one replaces an outdated one in all of its uses."""
    proxies = [
        image
        for image in bpy.data.images
        if image.get(ORIGINAL_IMAGE_KEY) == plate and is_owned(image) and not image.library
    ]
    if current := next((image for image in proxies if image.get(_SIGNATURE_KEY) == signature), None):
        return current
    proxy = load_proxy()
    for image in proxies:
        if not image.is_dirty:
            image.user_remap(proxy)
            bpy.data.images.remove(image)
    proxy.name = f"{plate.name} proxy"
    proxy[ORIGINAL_IMAGE_KEY] = plate
    proxy[_SIGNATURE_KEY] = signature
    return mark_owned(proxy)


def _select_datablock(plate: PlateDatablock, header: ImageHeader, colour_space: str) -> PlateDatablock:
    source = plate_source.find_source(plate)
    if source is None:
        return plate
    is_sequence = footage.is_sequence(plate)
    has_plain_layout = _has_plain_layout(plate, header)
    is_opaque = not header.has_alpha or (isinstance(plate, Image) and plate.alpha_mode == "NONE")
    if has_plain_layout and is_opaque and colour_space and colour_space == colour_management.get_colour_space(plate):
        return plate
    if isinstance(source, Path) and (plate.source == "MOVIE" or (has_plain_layout and colour_space)):
        path = source
    elif is_sequence:
        path = _update_sequence_copy(cast(Path, source), colour_space)
    else:
        version = get_source_version(source) or source
        load_copy = partial(_load_packed_copy, source, colour_space)
        return _ensure_proxy(plate, _compute_digest(version, colour_space), load_copy)
    load_file = partial(_load_external_file, path, colour_space, is_sequence)
    return _ensure_proxy(plate, _compute_digest(os.path.normpath(path), colour_space, is_sequence), load_file)


def get_plate_image(plate: PlateDatablock) -> PlateImage:
    """Return the plate if Blender reads it correctly, and otherwise its proxy, with the files' current pixels."""
    header = plate_source.get_header(plate)
    with prefix_errors(plate.name):
        colour_space = _select_colour_space(plate, header)
        datablock = _select_datablock(plate, header, colour_space)
    plate_source.reload_file(datablock)
    is_signal = plate.source == "MOVIE" and not colour_space
    return PlateImage(datablock, header.encoding if is_signal else None)


def get_display_image(plate: PlateDatablock) -> PlateDatablock:
    """Return what a camera's background shows. It cannot decode a signal, so such a movie is shown as it is."""
    plate_image = get_plate_image(plate)
    return plate if plate_image.signal_encoding else plate_image.datablock


def show_plate(camera: Camera, plate: PlateDatablock, timing: footage.Timing) -> None:
    """Make the plate, or its proxy, the camera's background."""
    entry = show_background(camera, get_display_image(plate))
    if is_moving(plate) and entry.source == "IMAGE":
        timing.apply_to(entry.image_user)


def refresh_background(scene: Scene) -> None:
    """Update the plate and its proxy to the current file. A background that shows no proxy is not given one."""
    background = require(find_background(scene, scene.camera))
    camera = cast(Camera, require(scene.camera).data)
    if background.shows_proxy and camera.is_editable:
        show_plate(camera, background.plate, footage.get_timing(scene))
    else:
        plate_source.reload_file(background.plate)
        if get_settings(scene).has_composite:
            get_plate_image(background.plate)
