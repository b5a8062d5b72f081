import os
import subprocess

import bpy
import numpy as np
import pytest
from deepsky import load_plate
from deepsky.deepsky_blender.plate.plate_reader import create_reader, get_plate
from deepsky.model_runtime.imaging.colour import linear_to_srgb
from deepsky.model_runtime.imaging.image_io import read_linear_pixels, read_stored_pixels
from deepsky.model_runtime.imaging.resampling import resize_image
from fixtures.plate_renders import TINY_SHAPE, render_plate
from fixtures.saved_plates import CICP_HLG, CICP_PQ, P3_FROM_REC709, PLATE_WRITERS, to_codes, to_rec2100, write_rotated
from PIL import ExifTags, Image

SEQUENCE_FORMATS = (
    "rotated.png",
    "rotated.heic",
    "p3.jpg",
    "alpha.png",
    "log.dpx",
    "overscan.exr",
    "acescg.exr",
    "multipart.exr",
    "anamorphic.exr",
)


@pytest.fixture
def linear(plate):
    return resize_image(plate.pixels, *TINY_SHAPE)


def write_sequence(directory, filename, linear):
    paths = [directory / f"shot_{number:04}.{filename.rpartition('.')[2]}" for number in (11, 12)]
    for path, gain in zip(paths, (1, 0.5)):
        PLATE_WRITERS[filename](path, gain * linear)
    return paths


@pytest.mark.parametrize("filename", PLATE_WRITERS)
def test_still_renders_as_reader_decodes_it(scene, linear, tmp_path, filename):
    PLATE_WRITERS[filename](tmp_path / filename, linear)
    bpy.ops.deepsky.choose_plate(filepath=str(tmp_path / filename))
    expected, header = read_linear_pixels(tmp_path / filename)
    assert render_plate(scene) == pytest.approx(expected, rel=1e-3, abs=3e-4)
    assert scene.render.pixel_aspect_x == header.pixel_aspect


@pytest.mark.parametrize("filename", SEQUENCE_FORMATS)
def test_sequence_frame_is_read_and_rendered_as_still(scene, linear, tmp_path, filename):
    paths = write_sequence(tmp_path, filename, linear)
    bpy.ops.deepsky.choose_plate(filepath=str(paths[0]), is_sequence=True)
    assert (scene.frame_start, scene.frame_end) == (1, 2)
    scene.frame_set(2)
    expected, header = read_linear_pixels(paths[1])
    assert render_plate(scene) == pytest.approx(expected, rel=1e-3, abs=3e-4)
    assert scene.render.pixel_aspect_x == header.pixel_aspect
    assert create_reader(scene, get_plate(scene))().pixels == pytest.approx(load_plate(paths[1]).pixels)


@pytest.mark.parametrize(
    ("primaries", "transfer", "pixel_format"),
    [
        ("bt2020", "smpte2084", "gbrp10le"),
        ("bt2020", "arib-std-b67", "gbrp10le"),
        ("smpte432", "iec61966-2-1", "bgr0"),
        ("bt709", "bt709", "gbrp10le"),
    ],
)
def test_tagged_movie_is_decoded_to_its_linear_pixels(scene, linear, tmp_path, primaries, transfer, pixel_format):
    signals = {
        "smpte2084": to_rec2100(linear, CICP_PQ),
        "arib-std-b67": to_rec2100(linear, CICP_HLG),
        "iec61966-2-1": linear_to_srgb(linear @ P3_FROM_REC709.T),
        "bt709": linear_to_srgb(linear),
    }
    command = (
        f"ffmpeg -v error -f rawvideo -pix_fmt rgb48le -s {TINY_SHAPE[1]}x{TINY_SHAPE[0]} -i - -c:v ffv1 "
        f"-vf format={pixel_format},setparams=color_primaries={primaries}:color_trc={transfer} take.mkv"
    )
    subprocess.run(command.split(), input=to_codes(signals[transfer], 16).tobytes() * 2, cwd=tmp_path, check=True)
    bpy.ops.deepsky.choose_plate(filepath=str(tmp_path / "take.mkv"))
    actual = create_reader(scene, get_plate(scene))().pixels
    assert actual == pytest.approx(linear, rel=0.03, abs=0.012)
    assert render_plate(scene).clip(0) == pytest.approx(actual, rel=0.01, abs=0.005)


@pytest.mark.parametrize("is_sequence", [False, True])
@pytest.mark.parametrize("filename", ["16-bit.png", "p3.png", "rotated.png"])
def test_retouched_file_is_read_again(scene, linear, tmp_path, filename, is_sequence):
    path = write_sequence(tmp_path, filename, linear)[0]
    bpy.ops.deepsky.choose_plate(filepath=str(path), is_sequence=is_sequence)
    render_plate(scene)
    image_count = len(bpy.data.images)
    PLATE_WRITERS[filename](path, linear[::-1])
    os.utime(path, (1e9, 1e9))
    assert render_plate(scene) == pytest.approx(linear[::-1], abs=0.012)
    assert create_reader(scene, get_plate(scene))().pixels == pytest.approx(linear[::-1], abs=0.012)
    assert len(bpy.data.images) == image_count


def test_user_colour_space_applies_to_rotated_plate(scene, linear, tmp_path):
    write_rotated(tmp_path / "rotated.png", linear)
    bpy.ops.deepsky.choose_plate(filepath=str(tmp_path / "rotated.png"))
    bpy.data.images["rotated.png"].colorspace_settings.name = "Linear Rec.709"
    expected = np.rot90(read_stored_pixels(tmp_path / "rotated.png")[0], -1) / 255
    assert render_plate(scene) == pytest.approx(expected, abs=1e-3)
    assert create_reader(scene, get_plate(scene))().pixels == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("orientation", [1, 6])
def test_gps_position_is_not_saved_in_blend_file(scene, sample, tmp_path, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (51.0, 28.0, 40.0), ExifTags.GPS.GPSMapDatum: "SECRET-DATUM"}
    Image.open(sample).resize((64, 48)).save(tmp_path / "phone.jpg", exif=exif)
    assert b"SECRET-DATUM" in (tmp_path / "phone.jpg").read_bytes()
    bpy.ops.deepsky.choose_plate(filepath=str(tmp_path / "phone.jpg"))
    bpy.ops.deepsky.setup_composite()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"), compress=False)
    assert b"SECRET-DATUM" not in (tmp_path / "scene.blend").read_bytes()


@pytest.mark.parametrize("is_saved_first", [False, True])
@pytest.mark.parametrize(("filename", "is_sequence"), [("p3.png", False), ("16-bit.png", True), ("log.dpx", True)])
def test_moved_project_keeps_plate(scene, linear, tmp_path, filename, is_sequence, is_saved_first):
    directory = tmp_path / "project"
    directory.mkdir()
    path = write_sequence(directory, filename, linear)[0]
    if is_saved_first:
        bpy.ops.wm.save_as_mainfile(filepath=str(directory / "scene.blend"))
    bpy.ops.deepsky.choose_plate(filepath=str(path), is_sequence=is_sequence)
    expected = render_plate(scene)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "copy.blend"), copy=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(directory / "scene.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(directory.rename(tmp_path / "moved") / "scene.blend"))
    assert render_plate(bpy.context.scene, should_rebuild=False) == pytest.approx(expected)
    assert render_plate(bpy.context.scene) == pytest.approx(expected)
