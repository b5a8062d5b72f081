import os
from dataclasses import replace

import bpy
import numpy as np
import pytest
from deepsky import Camera
from deepsky.deepsky_blender.builders.composite_setup import apply_estimate
from deepsky.deepsky_blender.data.scene_state import get_estimate
from deepsky.deepsky_blender.plate.camera_conversion import get_plate_viewpoint
from deepsky.deepsky_blender.workflows import camera_solving
from deepsky.model_runtime.geometry.camera import Viewpoint, get_pixel_centres
from deepsky.model_runtime.imaging.colour import srgb_to_linear
from fixtures.blender_scenes import count_datablocks, project_to_plate, to_8_bit
from PIL import Image

WIDTH = int(os.environ.get("DEEPSKY_TEST_CLIP_WIDTH", 480))
SIZE = (WIDTH, WIDTH * 9 // 16)
FRAME_COUNT = 12
CAMERA = Camera(1.0, -0.25)


def get_pan_viewpoint(time):
    return Viewpoint(CAMERA, 16 / 9, np.array([0, 0, 1.6]), 0.025 * time, 0)


def get_fast_pan_viewpoint(time):
    """Features leave the image faster than one pattern size per frame."""
    return get_pan_viewpoint(1.7 * time)


def get_walk_viewpoint(time):
    position = np.array([0.06 * time, 0.08 * time, 1.6 + 0.02 * np.sin(time)])
    return Viewpoint(CAMERA, 16 / 9, position, -0.008 * time, 0)


def add_moving_patch(pixels, frame_index, render_photo):
    """Draw a textured rectangle that moves to the right, against the pan."""
    rays = Camera(1.0, -1.5).get_rays(get_pixel_centres(WIDTH // 8, WIDTH // 4), 2)
    texture = render_photo(np.array([0, 0, 4.0]), rays)
    row = len(pixels) // 3
    column = WIDTH // 4 + frame_index * WIDTH // 120
    pixels[row : row + texture.shape[0], column : column + texture.shape[1]] = texture


def choose_clip(scene, render_photo, directory, get_viewpoint, time_offsets=(0,), has_traffic=False):
    """Write and estimate a clip. The estimate's camera is replaced by one that is 9° and 2° off in fov and pitch."""
    for index in range(FRAME_COUNT):
        views = [get_viewpoint(index + offset) for offset in time_offsets]
        samples = [render_photo(view.position, view.get_rays(get_pixel_centres(*SIZE[::-1]))) for view in views]
        pixels = to_8_bit(srgb_to_linear(np.array(samples) / 255).mean(0))
        if has_traffic:
            add_moving_patch(pixels, index, render_photo)
        Image.fromarray(pixels.astype(np.uint8)).save(directory / f"{index + 1:02}.png", compress_level=1)
    bpy.ops.deepsky.choose_plate(filepath=str(directory / "01.png"), is_sequence=True)
    scene.deepsky.frames_sampled = 1
    bpy.ops.deepsky.estimate_lighting()
    apply_estimate(scene, replace(get_estimate(scene), camera=Camera(1.16, -0.285)))


@pytest.mark.parametrize(
    ("get_viewpoint", "has_traffic"),
    [(get_fast_pan_viewpoint, False), (get_pan_viewpoint, True), (get_walk_viewpoint, False)],
)
def test_solved_camera_holds_ground_points(scene, render_photo, tmp_path, get_viewpoint, has_traffic):
    choose_clip(scene, render_photo, tmp_path, get_viewpoint, has_traffic=has_traffic)
    scene.deepsky.use_geometry = False
    bpy.ops.deepsky.setup_composite()
    bpy.ops.deepsky.solve_camera()
    assert (scene.frame_current, scene.frame_end, scene.active_clip) == (1, FRAME_COUNT, None)
    assert bpy.data.objects["Camera"].data.lens == 50
    assert scene.deepsky.use_scene_camera and not scene.render.use_motion_blur
    assert len(bpy.data.movieclips) == len(bpy.data.scenes) == 1 and not bpy.data.movieclips[0].tracking.tracks
    image_points = [(0.5, 0.7), (0.7, 0.6), (0.6, 0.8)]
    true_points = get_viewpoint(0).unproject_to_ground(image_points)
    scene.frame_set(1)
    placed_points = get_plate_viewpoint(scene).unproject_to_ground(image_points)
    slips = []
    for index in range(FRAME_COUNT):
        scene.frame_set(index + 1)
        actual = [project_to_plate(scene, point) for point in placed_points]
        slips.append(np.linalg.norm((actual - get_viewpoint(index).project_points(true_points)) * SIZE, axis=1).max())
    print(f"Maximum slip: {max(slips):.3f} of {WIDTH} pixels. Field of view: {scene.camera.data.angle_x:.4f} rad.")
    assert max(slips) < WIDTH / 1920


def test_motion_blur_follows_plate(scene, render_photo, tmp_path):
    choose_clip(scene, render_photo, tmp_path, get_pan_viewpoint, np.linspace(-0.3, 0.3, 5))
    bpy.ops.deepsky.solve_camera()
    bpy.ops.deepsky.setup_composite()
    assert scene.render.use_motion_blur
    assert scene.render.motion_blur_shutter == pytest.approx(0.75, abs=0.15)
    bpy.ops.deepsky.remove_lighting()
    assert not scene.render.use_motion_blur


def test_solved_camera_follows_walls_if_no_camera_was_posed(scene, render_photo, tmp_path, monkeypatch):
    monkeypatch.setattr(camera_solving, "find_main_direction", lambda *_: -0.4)
    bpy.data.objects.remove(scene.camera)
    choose_clip(scene, render_photo, tmp_path, get_pan_viewpoint)
    bpy.ops.deepsky.solve_camera()
    scene.frame_set(1)
    assert get_plate_viewpoint(scene).heading == pytest.approx(0.4, abs=1e-4)
    assert scene.deepsky.heading == pytest.approx(0.4)
    assert project_to_plate(scene, (0, 0, 0))[0] == pytest.approx(0.5, abs=1e-3)


def test_estimate_flags_only_untracked_motion(panning_scene):
    settings = panning_scene.deepsky
    settings.frames_sampled = 2
    for is_tracked in (False, True):
        settings.use_scene_camera = is_tracked
        bpy.ops.deepsky.estimate_lighting()
        assert settings.has_camera_motion != is_tracked


def test_still_and_featureless_plates_are_rejected_without_changes(estimated_scene, tmp_path):
    with pytest.raises(RuntimeError, match="only a movie clip"):
        bpy.ops.deepsky.solve_camera()
    for index in range(1, 4):
        Image.new("RGB", (240, 160), "grey").save(tmp_path / f"{index}.png")
    bpy.ops.deepsky.choose_plate(filepath=str(tmp_path / "1.png"), is_sequence=True)
    expected = count_datablocks()
    camera_object = estimated_scene.camera
    with pytest.raises(RuntimeError, match="from 0 tracks"):
        bpy.ops.deepsky.solve_camera()
    assert estimated_scene.camera == camera_object
    assert count_datablocks() == expected and len(bpy.data.movieclips) == 1
