"""A disk cache of each photo's composite set-up: the values of its nodes and objects, and its textures.

Every photo gets the same nodes, so `"<datablock key>/<RNA path>"` identifies a value across photos.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import bpy
import numpy as np
from bpy.types import ID, Image, NodeTree, Scene, ShaderNodeTexEnvironment, ShaderNodeTexImage
from numpy.typing import ArrayLike

from ...model_runtime.compositing.plate_readers import get_source_version
from ...model_runtime.imaging.image_io import write_image
from ...model_runtime.output_guard import OUTPUT_MARKER, write_output
from ..bpy_utils.camera_backgrounds import find_plate
from ..bpy_utils.colour_management import convert_to_rec709, get_colour_space, read_pixels
from ..bpy_utils.narrowing import require
from ..builders.occlusion_matte import find_matte
from ..builders.plate_nodes import PLATE_NODE
from ..data.collection_properties import DEEPSKY_PG_photo
from ..data.properties import get_settings
from ..data.scene_objects import OBJECT_PROPERTIES
from ..plate import camera_conversion, proxies
from ..plate.footage import get_file_path
from .proxy_sequences import write_proxy_files

TextureNode = ShaderNodeTexImage | ShaderNodeTexEnvironment

_SNAPSHOT_VERSION = 4
"""Increment it when the composite's nodes change, to invalidate existing snapshots."""
_TRANSFORM_PROPERTIES = ("location", "rotation_euler")
_CAPTURED_PROPERTIES = {
    "lamp": _TRANSFORM_PROPERTIES,
    "ground": _TRANSFORM_PROPERTIES,
    "camera": _TRANSFORM_PROPERTIES,
    "proxy": (*_TRANSFORM_PROPERTIES, "scale"),
    "lamp.data": ("energy", "color", "angle"),
    "camera.data": ("lens", "shift_x", "shift_y"),
}
_SCENE_DEPENDENCIES = (
    "gloss",
    "use_shade",
    "use_geometry",
    "use_finish",
    "eye_height",
    "grain_override",
    "softness_override",
    "shadow_density",
)
_CAMERA_DEPENDENCIES = ("angle_x", "angle_y", "sensor_fit", "shift_x", "shift_y")
_RELEASE_FILE_PATTERNS = ("world-*", "ground-*", "canopy-*", "matte-*", "plate-*")
_RESOLUTION_PROPERTIES = ("resolution_x", "resolution_y", "pixel_aspect_x", "pixel_aspect_y")


@dataclass(frozen=True)
class Snapshot:
    """One photo's set-up, without its textures.

    Attributes:
        signature: The result of `compute_signature` when the snapshot was written.
        values: The components of each captured property.
        resolution: The size and pixel aspect properties of `scene.render`.
        plate_suffix: The file suffix of the plate's upright copy.
        plate_colour_space: The colour space of that copy, which is empty if it holds scene-linear values.
        file_versions: The modification time and size of each of the snapshot's images, by filename.
    """

    signature: str
    values: dict[str, list[float]]
    resolution: dict[str, float]
    plate_suffix: str
    plate_colour_space: str
    file_versions: dict[str, list[int]]

    @property
    def uses_matched_camera(self) -> bool:
        return "camera/location" in self.values


def _serialize_snapshot(snapshot: Snapshot) -> str:
    return json.dumps(
        {
            "signature": snapshot.signature,
            "values": snapshot.values,
            "render": snapshot.resolution,
            "plate": [snapshot.plate_suffix, snapshot.plate_colour_space],
            "files": snapshot.file_versions,
            "generator": OUTPUT_MARKER,
        }
    )


def _deserialize_snapshot(text: str) -> Snapshot:
    record = json.loads(text)
    plate_suffix, plate_colour_space = record["plate"]
    return Snapshot(
        record["signature"],
        record["values"],
        record["render"],
        plate_suffix,
        plate_colour_space,
        record.get("files", {}),
    )


def get_owned_datablocks(scene: Scene) -> dict[str, ID]:
    """Return the add-on's node trees, objects and object data, by the keys that snapshots store."""
    settings = get_settings(scene)
    datablocks = {"world nodes": settings.world.node_tree, "compositor nodes": settings.compositor}
    for name in OBJECT_PROPERTIES:
        if owned_object := getattr(settings, name):
            datablocks[name] = owned_object
            datablocks[f"{name}.data"] = owned_object.data
            if owned_object.type == "MESH":
                datablocks[f"{name} nodes"] = owned_object.data.materials[0].node_tree
    return datablocks


def iter_texture_nodes(scene: Scene) -> Iterator[tuple[str, TextureNode]]:
    """Yield a filename prefix and the node for each image texture of the world and the materials."""
    for key, datablock in get_owned_datablocks(scene).items():
        if isinstance(datablock, NodeTree):
            for node in datablock.nodes:
                if isinstance(node, TextureNode):
                    yield f"{key.split()[0]} {node.name}".lower().replace(" ", "-"), node


def get_sequence_path(directory: Path, prefix: str, photo_number: int, suffix: str = ".exr") -> Path:
    """Return the path of one photo's file in an image sequence."""
    return directory / f"{prefix}-{photo_number:04}{suffix}"


def _get_record_path(directory: Path, photo_number: int) -> Path:
    return directory / f"{photo_number:04}.json"


def _iter_values(scene: Scene) -> Iterator[tuple[str, ArrayLike]]:
    for key, datablock in get_owned_datablocks(scene).items():
        for property_name in _CAPTURED_PROPERTIES.get(key, ()):
            yield f"{key}/{property_name}", getattr(datablock, property_name)
        if isinstance(datablock, NodeTree):
            for node in datablock.nodes:
                node_path = f"{key}/{node.path_from_id()}"
                for index, socket in enumerate(node.inputs):
                    if socket.enabled and socket.type in ("VALUE", "VECTOR", "RGBA"):
                        yield f"{node_path}.inputs[{index}].default_value", socket.default_value  # type: ignore[attr-defined]


def _compute_digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _get_image_fingerprint(image: Image | None) -> list[object]:
    """Return values that change when the image's pixels or colour space do."""
    if image is None:
        return []
    if image.is_dirty:
        return [image.name, _compute_digest(read_pixels(image).tobytes())]
    if image.packed_file:
        return [image.name, get_colour_space(image), _compute_digest(image.packed_file.data)]
    return [image.name, get_colour_space(image), get_source_version(get_file_path(image))]


def compute_signature(scene: Scene, photo: DEEPSKY_PG_photo) -> str:
    """Return a digest of everything that the photo's snapshot depends on."""
    plate = cast(Image | None, find_plate(scene, photo.camera))
    inputs = [_SNAPSHOT_VERSION, bpy.app.version, photo.token, photo.sliders, photo.heading, photo.quarters]
    inputs += [getattr(get_settings(scene), name) for name in _SCENE_DEPENDENCIES]
    images = (plate, photo.shade_mask, photo.matte, find_matte(plate), get_settings(scene).reflection_image)
    inputs += [_get_image_fingerprint(image) for image in images]
    if plate:
        inputs.append(camera_conversion.get_pose(photo.camera).tolist())
        inputs.append(camera_conversion.get_lens(photo.camera))
        inputs.append(photo.camera.name in scene.objects)
        inputs += [getattr(photo.camera.data, name) for name in _CAMERA_DEPENDENCIES]
    return _compute_digest(inputs)


def _write_texture(path: Path, pixels: np.ndarray) -> None:
    write_image(path, np.minimum(pixels, np.finfo(np.float16).max).astype(np.float16))


def _read_snapshot(directory: Path, photo_number: int) -> Snapshot | None:
    try:
        return _deserialize_snapshot(_get_record_path(directory, photo_number).read_text())
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _remove_release_snapshot(directory: Path, photo_number: int) -> None:
    """Delete a snapshot of release 0.1, whose files have no output marker and would otherwise not be replaced."""
    snapshot = _read_snapshot(directory, photo_number)
    if snapshot is None or snapshot.file_versions:
        return
    for pattern in _RELEASE_FILE_PATTERNS:
        for suffix in {".exr", snapshot.plate_suffix}:
            for path in directory.glob(f"{pattern}{photo_number:04}{suffix}"):
                path.unlink()
    _get_record_path(directory, photo_number).unlink()


def _is_record(path: Path) -> bool:
    """Recognise a truncated record too, which has lost its output marker."""
    return path.read_bytes().startswith(b'{"signature"') or not path.stat().st_size


def _get_file_version(path: Path) -> list[int]:
    return list(get_source_version(path) or ())


def write_snapshot(scene: Scene, signature: str, directory: Path, photo_number: int) -> Snapshot:
    """Write the scene's current set-up as the files of `photo_number`, which counts from 1."""
    settings = get_settings(scene)
    _remove_release_snapshot(directory, photo_number)
    textures = {prefix: read_pixels(require(node.image)) for prefix, node in iter_texture_nodes(scene)}
    matte = settings.matte
    textures["matte"] = convert_to_rec709(matte, read_pixels(matte)) if matte else np.zeros((4, 4, 3))
    texture_paths = [get_sequence_path(directory, prefix, photo_number) for prefix in textures]
    for path, pixels in zip(texture_paths, textures.values()):
        _write_texture(path, pixels)
    plate_stem = get_sequence_path(directory, "plate", photo_number, suffix="")
    plate_path, colour_space = proxies.write_still_copy(settings.compositor.nodes[PLATE_NODE].image, plate_stem)
    proxy_paths = write_proxy_files(scene, directory, photo_number)
    snapshot = Snapshot(
        signature,
        values={path: np.ravel(value).astype(float).tolist() for path, value in _iter_values(scene)},
        resolution={name: getattr(scene.render, name) for name in _RESOLUTION_PROPERTIES},
        plate_suffix=plate_path.suffix,
        plate_colour_space=colour_space,
        file_versions={path.name: _get_file_version(path) for path in (*texture_paths, *proxy_paths, plate_path)},
    )
    # A record that lists the images' versions is not valid for those of an interrupted write.
    with write_output(_get_record_path(directory, photo_number), _is_record) as temporary_path:
        temporary_path.write_text(_serialize_snapshot(snapshot))
    return snapshot


def find_snapshot(signature: str, directory: Path, photo_number: int) -> Snapshot | None:
    """Return the cached snapshot, or None if it has another signature, or any of its files is missing or changed."""
    snapshot = _read_snapshot(directory, photo_number)
    if snapshot is None or snapshot.signature != signature:
        return None
    is_intact = all(_get_file_version(directory / name) == version for name, version in snapshot.file_versions.items())
    return snapshot if is_intact else None
