import bpy
import numpy as np
import pytest
from deepsky.deepsky_blender.plate.framing import get_framing
from deepsky.deepsky_blender.plate.plate_reader import create_reader, get_plate
from fixtures.plate_renders import render_plate
from PIL import Image

MARK_POINT = (0.7, 0.375)


@pytest.fixture
def entry(scene, tmp_path):
    """The background of a 120×80 grey plate with a red mark at `MARK_POINT`."""
    pixels = np.full((80, 120, 3), 100, np.uint8)
    pixels[26:34, 80:88] = (255, 0, 0)
    Image.fromarray(pixels).save(tmp_path / "mark.png")
    bpy.ops.deepsky.choose_plate(filepath=str(tmp_path / "mark.png"))
    return scene.camera.data.background_images[0]


def find_mark(pixels):
    return (np.argwhere(pixels[..., 0] - pixels[..., 1] > 0.5).mean(0)[::-1] + 0.5) / pixels.shape[1::-1]


@pytest.mark.parametrize(
    ("properties", "resolution", "expected"),
    [
        ({"use_flip_x": True}, (120, 80), (0.3, 0.375)),
        ({"use_flip_y": True}, (120, 80), (0.7, 0.625)),
        ({"offset": (0.1, 0.2)}, (120, 80), (0.8, 0.175)),
        ({"scale": 2}, (120, 80), (0.9, 0.25)),
        # Clockwise: 24 pixels right and 10 up become 10 right and 24 down.
        ({"rotation": np.pi / 2}, (120, 80), (70 / 120, 64 / 80)),
        ({"frame_method": "CROP"}, (80, 80), (0.8, 0.375)),
        ({"frame_method": "FIT"}, (120, 120), (0.7, 50 / 120)),
    ],
)
def test_estimate_and_render_place_plate_as_background_does(scene, entry, properties, resolution, expected):
    scene.deepsky.use_scene_camera = True
    scene.render.resolution_x, scene.render.resolution_y = resolution
    for name, value in properties.items():
        setattr(entry, name, value)
    image = create_reader(scene, get_plate(scene))()
    assert image.header.size == resolution
    assert find_mark(image.pixels) == pytest.approx(expected, abs=0.008)
    for percentage in (100, 50):
        scene.render.resolution_percentage = percentage
        assert find_mark(render_plate(scene)) == pytest.approx(expected, abs=0.015)


def test_matched_camera_keeps_transform_of_portrait_background(scene, entry, tmp_path):
    Image.open(tmp_path / "mark.png").rotate(90, expand=True).save(tmp_path / "portrait.png")
    bpy.ops.deepsky.choose_plate(filepath=str(tmp_path / "portrait.png"))
    entry.offset = (0.1, -0.05)
    entry.use_flip_x = True
    expected = get_framing(scene).plate_from_frame
    bpy.ops.deepsky.setup_composite()
    assert scene.camera == scene.deepsky.camera
    assert get_framing(scene).plate_from_frame == pytest.approx(expected, abs=1e-6)


def test_collection_rejects_transformed_background(scene, entry):
    entry.scale = 2
    with pytest.raises(RuntimeError, match=r"mark\.png: .*scale = 2"):
        bpy.ops.deepsky.estimate_all()
