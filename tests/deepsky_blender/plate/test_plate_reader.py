import bpy
import deepsky
import numpy as np
import pytest
from deepsky.deepsky_blender.plate.plate_reader import create_reader, get_plate
from deepsky.model_runtime.geometry.equirectangular import compute_angular_distance
from deepsky.model_runtime.imaging.resampling import resize_image
from fixtures.blender_scenes import get_lighting
from fixtures.saved_plates import PLATE_WRITERS
from PIL import Image


@pytest.mark.parametrize("storage", ["packed", "painted", "clip"])
def test_estimate_is_independent_of_plate_storage(scene, estimate, sample, storage):
    background = scene.camera.data.background_images[0]
    if storage == "packed":
        background.image.pack()
        background.image.filepath_raw = "//missing.jpg"
    elif storage == "painted":
        background.image.pixels[0] = 1
    else:
        background.source = "MOVIE_CLIP"
        background.clip = bpy.data.movieclips.load(str(sample))
    bpy.ops.deepsky.setup_composite()
    assert get_lighting(scene).sun.to_vector() == pytest.approx(estimate.lighting().sun.to_vector(), rel=0.1)


@pytest.mark.parametrize(
    "filename", ["p3.jpg", "rotated.heic", "pq.avif", "log.dpx", "multipart.exr", "anamorphic.exr"]
)
def test_estimate_and_render_are_independent_of_file_format(scene, filename, plate, render_scene, tmp_path):
    saved_plate = tmp_path / filename
    PLATE_WRITERS[filename](saved_plate, plate.pixels)
    bpy.ops.deepsky.choose_plate(filepath=str(saved_plate))
    bpy.ops.deepsky.setup_composite()
    expected = deepsky.estimate_lighting(deepsky.load_plate(saved_plate)).lighting()
    actual = get_lighting(scene)
    assert compute_angular_distance(actual.sun.direction, expected.sun.direction) < 0.03
    assert actual.irradiance() == pytest.approx(expected.irradiance(), rel=0.03)
    settings = scene.render
    assert settings.resolution_x * settings.pixel_aspect_x / settings.resolution_y == pytest.approx(plate.aspect)
    scene.cycles.samples = 1
    pixels = resize_image(render_scene().astype(np.float32), *plate.pixels.shape[:2])
    assert np.abs(pixels - plate.pixels).mean() < 0.012


def test_user_colour_space_overrides_file_encoding(scene, plate, tmp_path):
    Image.fromarray(np.round(plate.pixels * 255).astype(np.uint8)).save(tmp_path / "linear.png")
    bpy.ops.deepsky.choose_plate(filepath=str(tmp_path / "linear.png"))
    bpy.data.images["linear.png"].colorspace_settings.name = "Linear Rec.709"
    assert np.abs(create_reader(scene, get_plate(scene))().pixels - plate.pixels).max() < 1 / 255


def test_corrupt_movie_is_rejected(scene, tmp_path):
    (tmp_path / "corrupt.mp4").write_bytes(bytes(range(256)) * 9)
    with pytest.raises(RuntimeError, match=r"corrupt\.mp4: .*read"):
        bpy.ops.deepsky.choose_plate(filepath=str(tmp_path / "corrupt.mp4"))
    assert not bpy.data.movieclips
