import bpy
import numpy as np
import pytest
from deepsky.deepsky_blender.plate.plate_reader import create_reader, get_plate
from deepsky.model_runtime.imaging.colour import linear_to_srgb


@pytest.mark.parametrize("source", ["MOVIE", "SEQUENCE"])
@pytest.mark.parametrize("datablock_type", ["clip", "image"])
def test_reader_and_render_use_displayed_frame(
    movie_path, sequence_paths, scene, render_without_addon, read_pixels, source, datablock_type
):
    path = str(movie_path if source == "MOVIE" else sequence_paths[0])
    background = scene.camera.data.background_images[0]
    if datablock_type == "clip":
        background.source = "MOVIE_CLIP"
        background.clip = bpy.data.movieclips.load(path)
        background.clip.frame_start = 20
        background.clip.frame_offset = 2
    else:
        background.image = bpy.data.images.load(path)
        background.image.source = source
        background.image_user.frame_start = 20
        background.image_user.frame_duration = 11
        background.image_user.frame_offset = 2 if source == "MOVIE" else 102
    scene.deepsky.frames_sampled = 2
    scene.cycles.samples = 1
    bpy.ops.deepsky.setup_composite()
    assert scene.frame_current == 1
    frames = [21, 29]
    for frame, pixels in zip(frames, render_without_addon(frames)):
        expected = read_pixels(sequence_paths[frame - 18])
        assert np.abs(linear_to_srgb(pixels) - linear_to_srgb(expected)).max() < 1.5 / 255
        assert create_reader(scene, get_plate(scene), frame)().pixels == pytest.approx(expected, abs=0.01)
