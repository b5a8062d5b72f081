"""Each photo's proxy as PLY files, which a farm scene loads by frame with Geometry Nodes."""

from pathlib import Path
from typing import cast

import numpy as np
from bpy.types import Mesh, Scene

from ...model_runtime.output_guard import OUTPUT_MARKER, write_output
from ..bpy_utils.camera_backgrounds import find_plate
from ..bpy_utils.colour_management import read_pixels
from ..builders.occlusion_matte import find_matte
from ..builders.proxy_geometry import PROXY_PROPERTIES, UV_LAYER, add_modifier, select_kept_faces
from ..data.properties import get_settings


def _format_filename(property_name: str, number: str) -> str:
    return f"{property_name}-{number}.ply"


def _encode_ply(mesh: Mesh, matte_pixels: np.ndarray | None) -> bytes:
    """Encode a mesh of quadrilaterals whose vertices have one UV each, without the faces that the matte deletes."""
    positions = np.empty((len(mesh.vertices), 3), np.float32)
    faces = np.empty((len(mesh.polygons), 4), np.int32)
    corner_uv = np.empty((len(mesh.polygons), 4, 2), np.float32)
    mesh.vertices.foreach_get("co", positions.ravel())
    mesh.loops.foreach_get("vertex_index", faces.ravel())
    mesh.uv_layers[UV_LAYER].uv.foreach_get("vector", corner_uv.ravel())
    uv = np.zeros((len(positions), 2), np.float32)
    uv[faces] = corner_uv
    if matte_pixels is not None:
        faces = faces[select_kept_faces(positions[faces].mean(1), corner_uv.mean(1), matte_pixels)]
    face_records = np.empty(len(faces), [("size", "u1"), ("indices", "<i4", 4)])
    face_records["size"] = 4
    face_records["indices"] = faces
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment {OUTPUT_MARKER} proxy",
        f"element vertex {len(positions)}",
        *(f"property float {name}" for name in "xyzst"),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    return "\n".join(header).encode() + np.hstack([positions, uv]).astype("<f4").tobytes() + face_records.tobytes()


def write_proxy_files(scene: Scene, directory: Path, photo_number: int) -> list[Path]:
    """Write the scene's current proxy, if it has one, and return the paths."""
    matte = find_matte(find_plate(scene, scene.camera))
    matte_pixels = read_pixels(matte) if matte else None
    paths = []
    for name in PROXY_PROPERTIES:
        if mesh_object := getattr(get_settings(scene), name):
            paths.append(directory / _format_filename(name, f"{photo_number:04}"))
            with write_output(paths[-1]) as temporary_path:
                temporary_path.write_bytes(_encode_ply(mesh_object.data, matte_pixels))
    return paths


def assign_proxy_sequences(farm_scene: Scene, relative_directory: Path) -> None:
    """Replace the proxy's meshes by the files in a directory that is relative to the .blend file's."""
    for name in PROXY_PROPERTIES:
        mesh_object = getattr(get_settings(farm_scene), name)
        if mesh_object is None:
            continue
        mesh = cast(Mesh, mesh_object.data)
        mesh.clear_geometry()
        builder = add_modifier(mesh_object)
        formatter = builder.add_node("FunctionNodeFormatString", {0: "//{}/" + _format_filename(name, "{:04}")})
        formatter.format_items.new("STRING", "directory")  # type: ignore[attr-defined]
        formatter.format_items.new("INT", "frame")  # type: ignore[attr-defined]
        formatter.inputs[1].default_value = relative_directory.as_posix()  # type: ignore[attr-defined]
        builder.link_sockets(builder.add_node("GeometryNodeInputSceneTime").outputs["Frame"], formatter.inputs[2])
        imported = builder.add_node("GeometryNodeImportPLY", {0: formatter.outputs[0]}).outputs[0]
        smoothed = builder.add_node("GeometryNodeSetShadeSmooth", {0: imported}).outputs[0]
        assignment = builder.add_node("GeometryNodeSetMaterial", {0: smoothed})
        assignment.inputs["Material"].default_value = mesh.materials[0]  # type: ignore[attr-defined]
        builder.add_node("NodeGroupOutput", {0: assignment.outputs[0]})
        builder.arrange_nodes()
