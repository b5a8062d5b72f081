import json
import shutil
import subprocess
import sys

import bpy
import deepsky
import numpy as np
import pillow_heif
import pytest
from deepsky.cli import main
from deepsky.deepsky_blender.plate.camera_conversion import get_plate_viewpoint
from deepsky.model_runtime.geometry.equirectangular import compute_angular_distance
from deepsky.model_runtime.imaging.image_io import read_header
from fixtures.blender_scenes import PHOTO_NAMES, get_lamp_direction, get_lighting, run_collection_command, to_8_bit
from PIL import Image

# pycolmap runs in its own process, as it does for the command. It truncates a text model's name at its first space.
BINARY_MODEL_SCRIPT = """
import json, sys, pycolmap
model = pycolmap.Reconstruction(sys.argv[1])
new_names = {name.split()[0]: new_name for name, new_name in json.loads(sys.argv[3]).items()}
for image in model.images.values():
    image.name = new_names[image.name.split()[0]]
    if image.name == "d 2.png":
        camera = model.cameras[image.camera_id]
        camera.model = "EQUIRECTANGULAR"
        camera.params = [camera.width, camera.height]
model.write_binary(sys.argv[2])
"""


def open_collection(site, output_directory, option):
    result = run_collection_command(site, output_directory, option)
    assert not result.returncode, result.stderr
    bpy.ops.wm.open_mainfile(filepath=str(output_directory / "scene.blend"))
    bpy.ops.deepsky.leave_farm_scene()
    return bpy.context.scene


def test_collection_is_levelled_and_reports_skipped_photos(collection_output, collection_scene, colmap_site):
    skipped = json.loads((collection_output.directory / "collection.json").read_text())["left_out"]
    assert collection_output.stderr.splitlines() == skipped
    assert ["stray.png" in line for line in skipped] == [True]
    assert [photo.name for photo in collection_scene.deepsky.photos] == PHOTO_NAMES
    for index, name in enumerate(PHOTO_NAMES):
        collection_scene.deepsky.photo = index
        actual = get_plate_viewpoint(collection_scene)
        expected = colmap_site.viewpoints[name].camera
        # The model is rotated by 1.4 rad; the tolerance is the horizon error of any usable estimator.
        assert (actual.camera.pitch, actual.camera.roll) == pytest.approx((expected.pitch, expected.roll), abs=0.12)
        assert actual.eye_height == pytest.approx(1.6, abs=0.3)


def test_collection_strips_gps_from_plate_copies(collection_output):
    paths = list(collection_output.directory.rglob("*.png"))
    assert len(paths) == len(PHOTO_NAMES)
    assert not [tag for path in paths for tag in read_header(path).tags if "GPS" in tag]


def test_edited_scene_is_not_overwritten(collection_output, colmap_site, tmp_path):
    shutil.copy(collection_output.directory / "collection.json", tmp_path)
    (tmp_path / "scene.blend").write_bytes(b"edited")
    result = run_collection_command(colmap_site, tmp_path)
    assert result.returncode
    assert "scene.blend" in result.stderr.splitlines()[-1]
    assert (tmp_path / "scene.blend").read_bytes() == b"edited"


def test_same_light_option_shares_sun_direction(colmap_site, scene, tmp_path):
    scene = open_collection(colmap_site, tmp_path, "--same-light")
    directions = []
    for index in range(len(PHOTO_NAMES)):
        scene.deepsky.photo = index
        directions.append(get_lamp_direction(scene))
    assert np.ptp(directions, axis=0).max() < 1e-3


def test_separate_option_matches_single_image_estimates(colmap_site, scene, tmp_path):
    scene = open_collection(colmap_site, tmp_path, "--separate")
    assert scene.deepsky.sharing == "NOTHING"
    for name in ("c.png", "d 2.png"):
        scene.deepsky.photo = PHOTO_NAMES.index(name)
        plate = deepsky.load_plate(colmap_site.photo_directory / name)
        expected = deepsky.estimate_lighting(plate, get_plate_viewpoint(scene).camera).lighting()
        actual = get_lighting(scene)
        assert actual.irradiance() == pytest.approx(expected.irradiance(), rel=5e-3)
        assert compute_angular_distance(actual.sun.direction, expected.sun.direction) < 5e-3


def test_heic_avif_and_webp_photos_with_binary_model_and_panoramic_camera(colmap_site, tmp_path, read_pixels, capfd):
    new_names = {"bent.png": "bent.heic", "c.png": "c.avif", "côté.jpg": "côté.webp", "d 2.png": "d 2.png"}
    photo_directory = tmp_path / "photos"
    photo_directory.mkdir()
    for name, new_name in new_names.items():
        image = Image.open(colmap_site.photo_directory / name)
        writer = pillow_heif.from_pillow(image) if new_name.endswith(".heic") else image
        writer.save(photo_directory / new_name, exif=image.getexif().tobytes(), quality=95)
    command = [sys.executable, "-c", BINARY_MODEL_SCRIPT, colmap_site.model_directory, tmp_path, json.dumps(new_names)]
    subprocess.run(command, check=True)
    output_directory = tmp_path / "out"
    arguments = ["collection", photo_directory, "--colmap", tmp_path, "--out", output_directory, "--samples", "1"]
    for _ in range(2):
        assert main([*map(str, arguments), "--separate", "--render"]) == 0
    (message,) = json.loads((output_directory / "collection.json").read_text())["left_out"]
    assert "d 2.png: Camera model EQUIRECTANGULAR is unsupported" in message
    assert message in capfd.readouterr().err
    for name in ("bent.heic", "c.avif", "côté.webp"):
        actual = read_pixels((output_directory / "renders" / name).with_suffix(".png"))
        assert np.abs(to_8_bit(actual) - to_8_bit(read_pixels(photo_directory / name)))[:30].max() <= 1
    output_paths = [path for path in output_directory.rglob("*") if path.suffix in (".png", ".exr")]
    assert not [tag for path in output_paths for tag in read_header(path).tags if "GPS" in tag]
