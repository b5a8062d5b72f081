import bpy
import numpy as np
import pytest
from deepsky.deepsky_blender.data.scene_state import get_estimate
from deepsky.deepsky_blender.plate.camera_conversion import get_plate_viewpoint
from fixtures.blender_scenes import (
    add_ground_view,
    assign_material,
    project_to_plate,
    sample_colour,
    set_up_sunny_composite,
)
from PIL import Image


def test_reflections_preserve_ground_irradiance(composite_scene, render_scene):
    expected = get_estimate(composite_scene).lighting().irradiance() / np.pi
    composite_scene.deepsky.use_shade = False
    composite_scene.deepsky.ground.hide_render = True
    composite_scene.render.use_compositing = False
    add_ground_view(composite_scene)
    assert render_scene().mean((0, 1)) == pytest.approx(expected, rel=0.03)


def test_mirror_reflects_plate_colours(scene, small_plate_path, tmp_path, render_scene):
    pixels = np.array(Image.open(small_plate_path))
    pixels[125:, :120] = (170, 60, 50)
    pixels[125:, 120:] = (60, 150, 70)
    Image.fromarray(pixels).save(tmp_path / "patches.png")
    scene.deepsky.use_shade = False
    set_up_sunny_composite(scene, tmp_path / "patches.png")
    plate_render = render_scene()
    image_points = [(0.4, 0.9), (0.6, 0.9)]
    mirror_position, *ground_points = get_plate_viewpoint(scene).unproject_to_ground([(0.5, 0.72), *image_points])
    bpy.ops.mesh.primitive_plane_add(size=2, location=mirror_position, rotation=(np.pi / 2, 0, 0))
    assign_material({"Base Color": (1, 1, 1, 1), "Metallic": 1, "Roughness": 0})
    mirror_render = render_scene()
    for image_point, (x, y, z) in zip(image_points, ground_points):
        expected = sample_colour(plate_render, image_point)
        actual = sample_colour(mirror_render, project_to_plate(scene, (x, 2 * mirror_position[1] - y, z)))
        assert actual / actual.sum() == pytest.approx(expected / expected.sum(), abs=0.12)
