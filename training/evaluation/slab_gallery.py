"""Render a yellow slab into each photo, at a given point on the ground, and write the results as one image."""

import argparse
import csv
import tempfile
from pathlib import Path

import bpy
import numpy as np
from PIL import Image, ImageOps

from ...deepsky_blender.bpy_utils.compat import get_node_tree
from ...deepsky_blender.bpy_utils.narrowing import require
from ...deepsky_blender.bpy_utils.node_builder import set_socket_value
from ...deepsky_blender.builders.composite_inputs import read_composite_inputs
from ...deepsky_blender.headless.session import open_session
from ...deepsky_blender.workflows.scene_commands import choose_plate, set_up_composite
from .composites import render_composite

_DEFAULT_LIST_PATH = Path(__file__).with_suffix(".csv")
_TILE_SIZE = (400, 300)
_COLUMN_COUNT = 4
_SAMPLE_COUNT = 4
_SLAB_HEIGHT = 1.1
"""In eye heights."""
_SLAB_WIDTH = 0.7
"""As a fraction of the frame."""


def render_slab(photo_path: Path, image_point: tuple[float, float]) -> Image.Image:
    """Return the composite of a slab whose foot is on the level ground at image point (u, v)."""
    with open_session(_SAMPLE_COUNT) as scene, tempfile.TemporaryDirectory() as directory:
        choose_plate(scene, photo_path.resolve())
        set_up_composite(scene)
        inputs = read_composite_inputs(scene)
        viewpoint = inputs.viewpoint
        position = viewpoint.unproject_to_ground([image_point])[0]
        height = _SLAB_HEIGHT * viewpoint.eye_height
        width = 2 * _SLAB_WIDTH * np.linalg.norm((position - viewpoint.position)[:2]) * np.tan(viewpoint.camera.fov / 2)
        bpy.ops.mesh.primitive_cube_add(size=1, location=(position + (0, 0, height / 2)).tolist())
        slab = require(bpy.context.object)
        slab.scale[:] = (width, height / 50, height)
        slab.rotation_euler.z = -viewpoint.heading
        slab.active_material = bpy.data.materials.new("Slab")
        shader = get_node_tree(slab.active_material).nodes["Principled BSDF"]
        set_socket_value(shader.inputs["Base Color"], (0.9, 0.65, 0.02, 1))
        scale = np.divide(_TILE_SIZE, inputs.decoded_image.header.size).min()
        scene.render.resolution_percentage = min(100, int(np.ceil(100 * scale)))
        scene.cycles.denoising_prefilter = "NONE"  # type: ignore[attr-defined]
        scene.cycles.denoising_quality = "FAST"  # type: ignore[attr-defined]
        pixels = render_composite(scene, Path(directory) / "slab.png")
    return Image.fromarray(np.round(pixels * 255).astype(np.uint8))


def main() -> None:
    parser = argparse.ArgumentParser("python -m deepsky.training.evaluation.slab_gallery", description=__doc__)
    parser.add_argument("photos", type=Path, help="directory of photos")
    parser.add_argument("--list", type=Path, default=_DEFAULT_LIST_PATH, metavar="CSV", help="columns: file, u, v")
    parser.add_argument("--out", type=Path, required=True, metavar="IMAGE")
    options = parser.parse_args()
    entries = list(csv.DictReader(options.list.read_text("utf-8").splitlines()))
    width, height = _TILE_SIZE
    gallery = Image.new("RGB", (_COLUMN_COUNT * width, -(-len(entries) // _COLUMN_COUNT) * height), "white")
    for index, entry in enumerate(entries):
        row, column = divmod(index, _COLUMN_COUNT)
        composite = render_slab(options.photos / entry["file"], (float(entry["u"]), float(entry["v"])))
        gallery.paste(ImageOps.pad(composite, _TILE_SIZE, color="white"), (column * width, row * height))
    gallery.save(options.out, quality=85)


if __name__ == "__main__":
    main()
