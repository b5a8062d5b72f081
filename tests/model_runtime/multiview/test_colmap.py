import codecs
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from deepsky import Camera, DeepSkyError
from deepsky.model_runtime.geometry.camera import get_pixel_centres
from deepsky.model_runtime.geometry.equirectangular import angles_to_direction, compute_angular_distance
from deepsky.model_runtime.multiview import colmap
from deepsky.model_runtime.multiview.colmap_images import read_feature_image, write_feature_image
from PIL import ExifTags, Image

REGISTERED_NAMES = ["bent.png", "c.png", "côté.jpg", "d 2.png"]


@pytest.fixture(scope="module")
def text_model(colmap_site):
    return colmap_site.model_directory


@pytest.fixture(scope="module")
def binary_model(text_model, tmp_path_factory):
    model_directory = tmp_path_factory.mktemp("model")
    (model_directory / "0").mkdir()
    script = """
import pycolmap, sys
model = pycolmap.Reconstruction(sys.argv[1])
model.images[4].name = "d 2.png"  # The text reader truncates a name at a space.
model.write_binary(sys.argv[2])
"""
    subprocess.run([sys.executable, "-c", script, text_model, model_directory / "0"], check=True)
    return model_directory


@pytest.fixture(scope="module")
def windows_text_model(text_model, tmp_path_factory):
    model_directory = tmp_path_factory.mktemp("model")
    for path in text_model.iterdir():
        content = codecs.BOM_UTF8 + b"# A comment\r\n" + path.read_bytes().replace(b"\n", b"\r\n")
        (model_directory / path.name).write_bytes(content)
    return model_directory


def get_photo_names(model):
    return [Path(photo.name).name for photo in model.photos]


@pytest.mark.parametrize("model_fixture", ["text_model", "binary_model", "windows_text_model"])
def test_points_reproject_into_upright_photos(colmap_site, request, model_fixture):
    model = colmap.read_model(colmap_site.photo_directory, request.getfixturevalue(model_fixture))
    assert get_photo_names(model) == REGISTERED_NAMES
    (error_message,) = model.error_messages
    assert error_message.startswith(f"{colmap_site.photo_directory / 'stray.png'}: The photo is not registered")
    for name, photo in zip(REGISTERED_NAMES, model.photos, strict=True):
        viewpoint = photo.viewpoint
        assert (photo.distortion is not None) == (name == "bent.png")
        assert viewpoint.aspect == pytest.approx(colmap_site.viewpoints[name].aspect)
        expected = photo.image_points
        if photo.distortion:
            expected = photo.distortion.undistort_points(expected, viewpoint.camera, viewpoint.aspect)
        assert len(expected) > 50
        assert viewpoint.project_points(model.points[photo.point_indices]) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("model_fixture", ["text_model", "binary_model"])
def test_corrupted_model_is_read_or_rejected(colmap_site, request, tmp_path, monkeypatch, model_fixture):
    monkeypatch.setattr(colmap, "_BASE_TIMEOUT_SECONDS", 8)
    rng = np.random.default_rng(0)
    error_messages = []
    for is_truncated in (False, True):
        for pattern in ("cameras.*", "images.*", "points3D.*"):
            shutil.copytree(request.getfixturevalue(model_fixture), tmp_path, dirs_exist_ok=True)
            path = next(tmp_path.rglob(pattern))
            content = np.fromfile(path, np.uint8)[: rng.integers(path.stat().st_size) if is_truncated else None]
            content[(len(content) * rng.random(3) ** 3).astype(int)] = rng.integers(256, size=3)
            content.tofile(path)
            try:
                model = colmap.read_model(colmap_site.photo_directory, tmp_path)
            except DeepSkyError as error:
                error_messages.append(str(error))
                continue
            # Each photo in the directory is either usable or named in an error.
            reported = "\n".join(model.error_messages)
            assert all(name in get_photo_names(model) or name in reported for name in colmap_site.viewpoints)
            assert all(np.isfinite(photo.viewpoint.pose).all() for photo in model.photos)
    assert error_messages
    assert all(message.startswith(f"{tmp_path}: ") and "damaged" in message for message in error_messages)


@pytest.mark.parametrize(
    "camera_fields",
    ["EQUIRECTANGULAR 240 160 240 160", "OPENCV_FISHEYE 240 160 70 70 120 80 0 0 0 0", "FUTURE_MODEL 240 160 1 2 3"],
)
def test_unusable_camera_model_skips_only_its_photo(colmap_site, text_model, tmp_path, camera_fields):
    shutil.copytree(text_model, tmp_path, dirs_exist_ok=True)
    lines = (tmp_path / "cameras.txt").read_text().splitlines()
    lines[2] = f"3 {camera_fields}"
    (tmp_path / "cameras.txt").write_text("\n".join(lines))
    model = colmap.read_model(colmap_site.photo_directory, tmp_path)
    assert get_photo_names(model) == ["bent.png", "côté.jpg", "d 2.png"]
    assert model.error_messages[0].startswith(f"{colmap_site.photo_directory / 'c.png'}: ")
    assert camera_fields.split()[0] in model.error_messages[0]


def save_photo(path, pixels):
    image = Image.fromarray(pixels)
    exif = Image.Exif()
    if path.suffix == ".heic":
        image = pillow_heif.from_pillow(image)
    elif path.suffix == ".jpg":
        exif[ExifTags.Base.Orientation] = 3
        image = image.rotate(180)
    image.save(path, quality=95, exif=exif.tobytes())


def test_reconstruction_registers_every_format_and_reports_damaged_photo(render_photo, tmp_path):
    names = ["0.heic", "1.avif", "2.webp", "3 é.png", "4.heic", "5.jpg"]
    camera = Camera(1.1, -0.2)
    for index, heading in enumerate(np.linspace(0, 0.7, 6)):
        position = (0, 0, 1.6 + index % 2 / 2) - 5 * angles_to_direction(heading, 0.0)
        pixels = render_photo(position, camera.get_rays(get_pixel_centres(300, 400), 4 / 3, heading))
        save_photo(tmp_path / names[index], pixels)
    (tmp_path / "truncated.jpg").write_bytes((tmp_path / "5.jpg").read_bytes()[:5000])
    (tmp_path / "model").mkdir()
    colmap.reconstruct_model(tmp_path, tmp_path / "model")
    model = colmap.read_model(tmp_path, tmp_path / "model")
    assert get_photo_names(model) == names
    (error_message,) = model.error_messages
    assert error_message.startswith(f"{tmp_path / 'truncated.jpg'}: ")
    assert "damaged" in error_message
    first, *_, last = (photo.viewpoint for photo in model.photos)
    assert compute_angular_distance(first.pose[:3, 0], last.pose[:3, 0]) == pytest.approx(0.7, abs=0.1)


@pytest.mark.parametrize(
    "focal_length_tags",
    [
        {"FocalLengthIn35mmFilm": 36},
        {"FocalLength": 36.0, "FocalPlaneXResolution": 2400 / 3.6, "FocalPlaneResolutionUnit": 3},
    ],
)
def test_feature_image_keeps_focal_length_and_drops_gps(tmp_path, focal_length_tags):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base[name]: value for name, value in focal_length_tags.items()}
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (51.0, 28.0, 40.0)}
    Image.new("RGB", (2400, 1600), "grey").save(tmp_path / "photo.webp", exif=exif)
    write_feature_image(tmp_path / "copy.jpg", *read_feature_image(tmp_path / "photo.webp"))
    script = "import pycolmap, sys; print(pycolmap.infer_camera_from_image(sys.argv[1]).focal_length)"
    focal_length = float(subprocess.check_output([sys.executable, "-c", script, tmp_path / "copy.jpg"]))
    with Image.open(tmp_path / "copy.jpg") as copy:
        assert focal_length == pytest.approx(copy.width, rel=0.01)
        assert not copy.getexif().get_ifd(ExifTags.IFD.GPSInfo)
