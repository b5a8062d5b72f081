import os
import subprocess
import sys

import bpy
import numpy as np
import OpenImageIO as oiio
import pytest
from deepsky.cli import main
from deepsky.deepsky_blender.builders.object_placement import place_objects
from deepsky.deepsky_blender.headless.object_import import import_objects
from deepsky.deepsky_blender.headless.session import open_session
from deepsky.model_runtime.imaging.image_io import read_header, read_linear_pixels, read_stored_pixels
from deepsky.model_runtime.imaging.resampling import resize_image
from fixtures.blender_scenes import PLATE_SIZE, run_command, to_8_bit
from fixtures.saved_plates import PLATE_WRITERS
from PIL import ExifTags, Image

# bpy 4.5 hangs at exit once its FBX and USD exporters have both run, so each export has its own process.
EXPORT_SCRIPT = """
import bpy, operator, sys
bpy.ops.wm.read_factory_settings(use_empty=True)
bpy.ops.mesh.primitive_cube_add(size=0.8, location=(30, 4, 9))
operator.attrgetter(sys.argv[1])(bpy.ops)(filepath=sys.argv[2])
"""
ACES_VARIABLES = {"OCIO": "ocio://cg-config-v2.1.0_aces-v1.3_ocio-v2.3"}
EXPORTERS = {
    "glb": "export_scene.gltf",
    "obj": "wm.obj_export",
    "fbx": "export_scene.fbx",
    "usdc": "wm.usd_export",
    "blend": "wm.save_as_mainfile",
}


def read_exr_layers(path, layer_names):
    """Return each named layer as RGBA pixels, from a single-part or multi-part file."""
    channels = {}
    for part in range(oiio.ImageBuf(str(path)).nsubimages):
        buffer = oiio.ImageBuf(str(path), part, 0)
        channels |= dict(zip(buffer.spec().channelnames, np.moveaxis(buffer.get_pixels(oiio.FLOAT), -1, 0)))
    return [np.dstack([channels[f"{name}.{channel}"] for channel in "RGBA"]) for name in layer_names]


def test_composite_applies_orientation_and_strips_gps(small_plate_path, tmp_path, read_pixels):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (51.0, 28.0, 40.0)}
    Image.open(small_plate_path).rotate(90, expand=True).save(tmp_path / "phone.jpg", exif=exif, quality=98)
    result = run_command("composite", tmp_path / "phone.jpg", "--out", tmp_path / "out.png", "--samples", "4")
    assert not result.returncode, result.stderr
    difference = np.abs(to_8_bit(read_pixels(tmp_path / "out.png")) - to_8_bit(read_pixels(tmp_path / "phone.jpg")))
    assert difference[:30].max() <= 1
    assert difference[100:, 100:140].max() > 30
    assert not [tag for tag in read_header(tmp_path / "out.png").tags if "GPS" in tag]


def test_aces_config_gives_same_composite(small_plate_path, tmp_path, read_pixels):
    composites = []
    for name, variables in (("default", {}), ("aces", ACES_VARIABLES)):
        arguments = ("--out", tmp_path / f"{name}.png", "--samples", "16")
        result = run_command("composite", small_plate_path, *arguments, env=os.environ | variables)
        assert not result.returncode, result.stderr
        composites.append(to_8_bit(read_pixels(tmp_path / f"{name}.png")))
    default, aces = composites
    plate = to_8_bit(read_pixels(small_plate_path))
    assert np.abs(aces - plate)[:30].max() <= 1
    assert np.abs(aces - default)[np.abs(default - plate).max(-1) > 20].mean() < 4


@pytest.mark.parametrize("suffix", EXPORTERS)
def test_imported_object_is_placed_in_lower_centre(small_plate_path, tmp_path, read_pixels, suffix):
    object_path = tmp_path / f"cube.{suffix}"
    output_path = tmp_path / "out.png"
    export_command = [sys.executable, "-c", EXPORT_SCRIPT, EXPORTERS[suffix], object_path]
    subprocess.run(export_command, check=True, capture_output=True)
    result = run_command("composite", small_plate_path, "--out", output_path, "--object", object_path, "--samples", "2")
    assert not result.returncode, result.stderr
    assert "Sample" not in result.stdout
    rows, columns = np.nonzero(np.abs(read_pixels(output_path) - read_pixels(small_plate_path)).max(-1) > 0.15)
    assert np.median([columns, rows], axis=1) / PLATE_SIZE == pytest.approx((0.5, 0.75), abs=0.15)


def test_layers_recombine_to_composite_and_blend_is_saved(small_plate_path, tmp_path, read_pixels):
    outputs = ("--out", tmp_path / "out.exr", "--layers", tmp_path / "layers.exr", "--blend", tmp_path / "scene.blend")
    result = run_command("composite", small_plate_path, *outputs, "--samples", "4", "--sun-azimuth", "90")
    assert not result.returncode, result.stderr
    foreground, shadow, plate = read_exr_layers(tmp_path / "layers.exr", ("object", "shadow", "plate"))
    recombined = foreground + (1 - foreground[..., 3:]) * shadow * plate
    assert recombined[..., :3] == pytest.approx(read_pixels(tmp_path / "out.exr"), abs=1e-3)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "scene.blend"))
    x, y, _ = bpy.context.scene.camera.matrix_world.col[2].xyz
    heading = np.arctan2(-x, -y)
    assert bpy.data.objects["Deep Sky Sun"].rotation_euler.z == pytest.approx(-np.pi / 2 - heading, abs=1e-4)
    assert min(image.size[0] for image in bpy.data.images if image.users and image.type != "COMPOSITING") > 0


def test_input_plate_is_not_overwritten(small_plate_path):
    expected = small_plate_path.read_bytes()
    result = run_command("composite", small_plate_path, "--out", small_plate_path)
    assert result.returncode
    assert small_plate_path.name in result.stderr.splitlines()[-1]
    assert small_plate_path.read_bytes() == expected


def test_invalid_object_is_reported_by_name(small_plate_path, tmp_path):
    (tmp_path / "bad.glb").write_text("invalid")
    result = run_command("composite", small_plate_path, "--out", tmp_path / "out.png", "--object", tmp_path / "bad.glb")
    assert result.returncode
    assert "bad.glb" in result.stderr.splitlines()[-1]
    assert not (tmp_path / "out.png").exists()


@pytest.mark.parametrize(
    "filename", ["p3.png", "gamma.png", "pq.png", "hlg.png", "float-p3.tif", "acescg.exr", "log.dpx"]
)
def test_plate_comes_back_in_its_own_encoding(plate, tmp_path, filename):
    PLATE_WRITERS[filename](tmp_path / filename, resize_image(plate.pixels, 48, 72))
    assert (
        main(["composite", str(tmp_path / filename), "--out", str(tmp_path / f"out-{filename}"), "--samples", "1"]) == 0
    )
    expected, expected_header = read_stored_pixels(tmp_path / filename)
    actual, header = read_stored_pixels(tmp_path / f"out-{filename}")
    assert (header.encoding, actual.dtype) == (expected_header.encoding, expected.dtype)
    tolerance = {"uint8": 0, "uint16": 64 if filename == "log.dpx" else 2, "float32": 2e-4}[expected.dtype.name]
    assert np.abs(actual.astype(float) - expected)[:8].max() <= tolerance


@pytest.mark.parametrize("filename", ["p3.png", "acescg.exr", "half.exr"])
def test_plate_comes_back_in_its_own_encoding_under_aces_config(plate, tmp_path, filename):
    PLATE_WRITERS[filename](tmp_path / filename, resize_image(plate.pixels, 48, 72))
    arguments = (tmp_path / filename, "--out", tmp_path / f"out-{filename}", "--samples", "1")
    result = run_command("composite", *arguments, env=os.environ | ACES_VARIABLES)
    assert not result.returncode, result.stderr
    expected, actual = (read_linear_pixels(tmp_path / name)[0][:8] for name in (filename, f"out-{filename}"))
    assert actual == pytest.approx(expected, abs=3e-4)


def test_rerun_saves_scene_that_can_be_moved(small_plate_path, tmp_path):
    directory = tmp_path / "project"
    directory.mkdir()
    plate_path = small_plate_path.rename(directory / "plate.png")
    outputs = ["--out", directory / "out.png", "--blend", directory / "scene.blend", "--layers", directory / "all.exr"]
    for _ in range(2):
        assert main(list(map(str, ["composite", plate_path, *outputs, "--samples", "1"]))) == 0
    bpy.ops.wm.open_mainfile(filepath=str(directory.rename(tmp_path / "moved") / "scene.blend"))
    assert tuple(bpy.data.images["plate.png"].size) == PLATE_SIZE


@pytest.mark.parametrize("method", ["object", "collection", "view layer"])
def test_hidden_part_is_not_rendered_or_measured_but_moves_with_object(tmp_path, method):
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    bpy.ops.mesh.primitive_cube_add(size=1, location=(5, 0, 0))
    bpy.context.object.hide_viewport = True
    bpy.ops.mesh.primitive_uv_sphere_add(radius=3, location=(5, 2, 0))
    cutter = bpy.context.object
    collection = bpy.data.collections.new("Cutters")
    scene.collection.children.link(collection)
    collection.objects.link(cutter)
    scene.collection.objects.unlink(cutter)
    cutter.hide_render = method == "object"
    collection.hide_render = method == "collection"
    bpy.context.view_layer.layer_collection.children[0].exclude = method == "view layer"
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "model.blend"))
    with open_session() as scene:
        place_objects(import_objects(scene, tmp_path / "model.blend"), np.zeros(3))
        assert [scene.objects[name].hide_render for name in ("Cube", "Sphere")] == [False, True]
        assert tuple(scene.objects["Cube"].location) == pytest.approx((0, 0, 0.5))
        assert tuple(scene.objects["Sphere"].location) == pytest.approx((0, 2, 0.5))
