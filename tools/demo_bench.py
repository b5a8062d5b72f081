"""The demo's object: a park bench with cast-iron frames and worn, painted slats. Lengths are in metres."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import bpy

# isort: split
# As a Python module, Blender provides bmesh and mathutils only after bpy is imported.
import bmesh
from bpy.types import Material, Mesh, Object, ShaderNodeValToRGB
from deepsky.deepsky_blender.bpy_utils.compat import get_node_tree
from deepsky.deepsky_blender.bpy_utils.narrowing import require
from deepsky.deepsky_blender.bpy_utils.node_builder import set_socket_value
from mathutils import Matrix

Colour = tuple[float, float, float, float]

LENGTH = 1.8
YAW = math.radians(-13)
"""Counter-clockwise. At 0, the bench faces -Y, and the world's axes follow the plate."""
END_OFFSETS = (-0.82, 0.82)
FRAME_OFFSETS = (*END_OFFSETS, 0.0)
FRAME_BARS = {
    "Rail": ((-0.27, 0.37), (-0.21, 0.41), (-0.04, 0.39), (0.13, 0.39), (0.21, 0.47), (0.26, 0.66), (0.33, 0.85)),
    "Front Leg": ((-0.21, 0.4), (-0.26, 0.3), (-0.21, 0.14), (-0.24, 0.04), (-0.3, 0.015)),
    "Rear Leg": ((0.14, 0.39), (0.17, 0.27), (0.24, 0.13), (0.3, 0.04), (0.36, 0.015)),
    "Arch": ((-0.21, 0.13), (-0.11, 0.24), (0.02, 0.27), (0.14, 0.22), (0.23, 0.13)),
}
"""The (y, z) control points of each bar of a frame."""
ARM_BARS = {
    "Arm": ((0.25, 0.64), (0.08, 0.63), (-0.12, 0.66), (-0.26, 0.63), (-0.28, 0.54), (-0.2, 0.51), (-0.18, 0.57)),
    "Arm Post": ((-0.24, 0.51), (-0.2, 0.46), (-0.21, 0.41)),
}
SLAT_POSES = (
    (-0.265, 0.412, 38),
    (-0.175, 0.438, -3),
    (-0.075, 0.424, -8),
    (0.025, 0.414, -3),
    (0.12, 0.42, 10),
    (0.2, 0.54, 76),
    (0.226, 0.64, 75),
    (0.258, 0.738, 70),
    (0.294, 0.834, 68),
)
"""(y, z, tilt in degrees)."""
SLAT_WIDTH = 0.076
SLAT_THICKNESS = 0.03


def create_worn_material(
    name: str, colour_stops: Sequence[tuple[float, Colour]], noise_scale: tuple[float, float, float], roughness: float
) -> Material:
    """Return a material whose colour and relief follow a noise in object space, with a seed for each object.

    Args:
        name: The material's name.
        colour_stops: (noise value, linear colour), in ascending order.
        noise_scale: Cycles per metre along each axis. A low x value makes wood grain.
        roughness: Of the Principled BSDF.
    """
    material = require(bpy.data.materials.new(name))
    tree = get_node_tree(material)
    shader = next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")
    coordinates, object_info, seed, mapping, noise, ramp, bump = (
        tree.nodes.new(f"ShaderNode{kind}")
        for kind in ("TexCoord", "ObjectInfo", "MapRange", "Mapping", "TexNoise", "ValToRGB", "Bump")
    )
    for node, input_name, value in (
        (seed, "To Max", 100),
        (mapping, "Scale", noise_scale),
        (noise, "Scale", 1),
        (noise, "Detail", 8),
        (noise, "Roughness", 0.72),
        (bump, "Distance", 0.004),
        (bump, "Strength", 0.6),
        (shader, "Roughness", roughness),
    ):
        set_socket_value(node.inputs[input_name], value)
    elements = require(cast(ShaderNodeValToRGB, ramp).color_ramp).elements
    elements[0].color = colour_stops[0][1]  # type: ignore[assignment]
    elements[1].color = colour_stops[-1][1]  # type: ignore[assignment]
    for position, colour in colour_stops:
        elements.new(position).color = colour  # type: ignore[assignment]
    for source, destination in (
        (coordinates.outputs["Object"], mapping.inputs["Vector"]),
        (object_info.outputs["Random"], seed.inputs[0]),
        (seed.outputs[0], mapping.inputs["Location"]),
        (mapping.outputs[0], noise.inputs["Vector"]),
        (noise.outputs[0], ramp.inputs[0]),
        (noise.outputs[0], bump.inputs["Height"]),
        (ramp.outputs[0], shader.inputs["Base Color"]),
        (bump.outputs[0], shader.inputs["Normal"]),
    ):
        tree.links.new(source, destination)
    return material


def add_part(mesh: Mesh, material: Material, bench_from_part: Matrix) -> Object:
    mesh.materials.append(material)
    part = bpy.data.objects.new(mesh.name, mesh)
    part.matrix_world = Matrix.Rotation(YAW, 4, "Z") @ bench_from_part
    require(bpy.context.scene).collection.objects.link(part)
    return part


def create_bar_mesh(name: str, points: Sequence[tuple[float, float]]) -> Mesh:
    """Return a rounded flat bar along a smooth curve through `points`, which lie in the XY plane."""
    curve = bpy.data.curves.new(name, "CURVE")
    curve.dimensions = "3D"
    curve.extrude = 0.011
    curve.bevel_depth = 0.015
    curve.use_fill_caps = True
    bezier_points = curve.splines.new("BEZIER").bezier_points
    bezier_points.add(len(points) - 1)
    for bezier_point, point in zip(bezier_points, points, strict=True):
        bezier_point.co = (*point, 0)
        bezier_point.handle_left_type = "AUTO"
        bezier_point.handle_right_type = "AUTO"
    return bpy.data.meshes.new_from_object(bpy.data.objects.new(name, curve))


def create_slat_mesh() -> Mesh:
    """Return a bevelled board, with a bolt head in material slot 1 above each frame."""
    geometry = bmesh.new()
    bmesh.ops.create_cube(geometry, size=1, matrix=Matrix.Diagonal((LENGTH, SLAT_WIDTH, SLAT_THICKNESS, 1)))
    bmesh.ops.bevel(geometry, geom=list(geometry.edges), offset=0.006, segments=3, profile=0.5, affect="EDGES")
    board_faces = set(geometry.faces)
    for offset in FRAME_OFFSETS:
        translation = Matrix.Translation((offset, 0, SLAT_THICKNESS / 2 - 0.004))
        bmesh.ops.create_icosphere(geometry, subdivisions=2, radius=0.011, matrix=translation)
    for face in set(geometry.faces) - board_faces:
        face.material_index = 1
    mesh = bpy.data.meshes.new("Slat")
    geometry.to_mesh(mesh)
    geometry.free()
    return mesh


def write_bench(blend_path: Path) -> None:
    """Reset Blender to an empty file, model the bench in it, and save it as `blend_path`."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    iron_stops = ((0.52, (0.012, 0.013, 0.013, 1)), (0.66, (0.09, 0.032, 0.012, 1)))
    iron = create_worn_material("Cast Iron", iron_stops, (25, 25, 25), roughness=0.42)
    slat_stops = (
        (0.36, (0.012, 0.045, 0.034, 1)),
        (0.52, (0.035, 0.14, 0.11, 1)),
        (0.55, (0.07, 0.055, 0.035, 1)),
        (0.6, (0.3, 0.25, 0.17, 1)),
    )
    paint = create_worn_material("Painted Oak", slat_stops, (3.5, 26, 26), roughness=0.7)
    frame_from_bar = Matrix(((0, 0, 1, 0), (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 0, 1)))
    for offset in FRAME_OFFSETS:
        bars = FRAME_BARS | ARM_BARS if offset in END_OFFSETS else FRAME_BARS
        for name, points in bars.items():
            add_part(create_bar_mesh(name, points), iron, Matrix.Translation((offset, 0, 0)) @ frame_from_bar)
    for y, z, tilt_deg in SLAT_POSES:
        mesh = create_slat_mesh()
        add_part(mesh, paint, Matrix.Translation((0, y, z)) @ Matrix.Rotation(math.radians(tilt_deg), 4, "X"))
        mesh.materials.append(iron)
    bpy.ops.wm.save_as_mainfile(filepath=str(blend_path))
