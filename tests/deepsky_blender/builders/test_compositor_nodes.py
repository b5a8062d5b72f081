import bpy
import numpy as np
import pytest
from deepsky.deepsky_blender.bpy_utils.colour_management import create_data_image
from deepsky.deepsky_blender.builders.object_placement import add_pawn
from deepsky.deepsky_blender.plate.plate_reader import get_plate
from fixtures.blender_scenes import (
    PANNING_CAMERA,
    PANNING_POSITION,
    PLATE_SIZE,
    add_magenta_emitter,
    find_magenta_centroid,
    get_default_position,
    project_to_plate,
    sample_colour,
    to_8_bit,
)


def test_highlights_roll_off_and_matte_hides_object(composite_scene, small_plate_path, render_scene, read_pixels):
    position = get_default_position(composite_scene)
    add_pawn(composite_scene).location = position
    composite_scene.deepsky.exposure = 2
    highlight = sample_colour(render_scene(), project_to_plate(composite_scene, position + (-0.1, 0, 0.9)))
    assert 0.85 < highlight.max() < 1
    composite_scene.deepsky.matte = create_data_image("Matte", np.ones((8, 8, 3)))
    assert np.abs(to_8_bit(render_scene()) - to_8_bit(read_pixels(small_plate_path))).max() <= 1


def test_lens_distortion_applies_to_object_but_not_plate(panning_scene, render_scene, read_pixels, tmp_path):
    focal_length = PLATE_SIZE[0] / 2 / np.tan(PANNING_CAMERA.fov / 2)
    tracking_camera = get_plate(panning_scene).tracking.camera
    tracking_camera.focal_length_pixels = focal_length
    tracking_camera.k1 = -0.2
    panning_scene.deepsky.frames_sampled = 1
    panning_scene.cycles.samples = 4
    bpy.ops.deepsky.setup_composite()
    panning_scene.render.use_motion_blur = False
    right, forward, up = PANNING_CAMERA.get_axes()
    add_magenta_emitter(PANNING_POSITION + 4 * (forward + 0.55 * right + 0.25 * up))
    panning_scene.deepsky.ground.hide_render = True
    pixels = render_scene()
    distorted = np.array([0.55, -0.25]) * (1 - 0.2 * (0.55**2 + 0.25**2))
    assert find_magenta_centroid(pixels) == pytest.approx(distorted * focal_length + np.divide(PLATE_SIZE, 2), abs=1)
    assert pixels[:120, :180] == pytest.approx(read_pixels(tmp_path / "pan1.png")[:120, :180], abs=0.004)
