import json

import bpy
import deepsky
import numpy as np
import pytest
from deepsky.deepsky_blender.builders.composite_setup import apply_estimate
from deepsky.deepsky_blender.data.scene_state import get_estimate
from deepsky.deepsky_blender.ui.previews import get_summary
from deepsky.model_runtime.geometry.equirectangular import (
    angles_to_direction,
    compute_angular_distance,
    compute_irradiance,
)
from deepsky.model_runtime.lighting.sun_distribution import SunDistribution
from fixtures.blender_scenes import (
    add_sun_occluder,
    get_default_position,
    get_lamp_direction,
    get_lamp_energy,
    get_lighting,
    project_to_plate,
    sample_colour,
    set_up_sunny_composite,
)
from PIL import Image


def capture_light_values(scene):
    return (*get_lamp_energy(scene), *scene.world.node_tree.nodes["Decoded Sky"].image.pixels)


def apply_sun_modes(scene, modes):
    """Give the estimate a sun distribution with these (weight, azimuth, elevation) modes."""
    uniform = SunDistribution.create_uniform()
    probabilities = sum(
        weight * uniform.apply_measurement(azimuth, elevation, (0.1, 0.1), 0).probabilities
        for weight, azimuth, elevation in modes
    )
    apply_estimate(scene, get_estimate(scene).with_sun_distribution(SunDistribution(probabilities)))


def test_reset_slider_restores_estimate_exactly(sunny_scene):
    expected = capture_light_values(sunny_scene)
    sunny_scene.deepsky.sun_elevation = 0.2
    sunny_scene.deepsky.sun_intensity = 3
    assert capture_light_values(sunny_scene) != expected
    for slider in ("sun_elevation", "sun_intensity"):
        bpy.ops.deepsky.reset_slider(slider=slider)
    assert capture_light_values(sunny_scene) == expected


def test_switch_sun_alternates_between_modes_and_preserves_irradiance(sunny_scene):
    apply_sun_modes(sunny_scene, [(0.6, -1.0, 0.5), (0.4, 2.0, 0.9)])
    sunny_scene.deepsky.warmth = 0.25
    expected_irradiance = get_estimate(sunny_scene).lighting().irradiance()
    for expected_angles in ((2.0, 0.9), (-1.0, 0.5)):
        assert deepsky.other_sun(get_estimate(sunny_scene)) == pytest.approx(expected_angles, abs=0.03)
        assert get_summary(sunny_scene).has_other_sun
        bpy.ops.deepsky.switch_sun()
        assert get_lamp_direction(sunny_scene) == pytest.approx(angles_to_direction(*expected_angles), abs=0.03)
        assert get_estimate(sunny_scene).lighting().irradiance() == pytest.approx(expected_irradiance, rel=0.01)
    assert sunny_scene.deepsky.warmth == 0.25


def test_switch_sun_rejects_unimodal_distribution(sunny_scene):
    apply_sun_modes(sunny_scene, [(1.0, -1.0, 0.5)])
    expected = capture_light_values(sunny_scene)
    assert deepsky.other_sun(get_estimate(sunny_scene)) is None
    assert not get_summary(sunny_scene).has_other_sun
    with pytest.raises(RuntimeError, match="second"):
        bpy.ops.deepsky.switch_sun()
    assert capture_light_values(sunny_scene) == expected


def test_match_shadow_recovers_sun_direction(composite_scene):
    base = get_default_position(composite_scene) + (0.4, 1, 0)
    top = base + (0, 0, 1)
    expected = angles_to_direction(2.0, 0.7)
    image_points = [project_to_plate(composite_scene, point) for point in (base, top, top - expected / expected[2])]
    first, second, third = (np.round(np.array(image_points) * (960, 640)) / (960, 640)).tolist()
    bpy.ops.deepsky.match_shadow(first=first, second=second, third=third)
    assert np.degrees(compute_angular_distance(get_lamp_direction(composite_scene), expected)) < 2


def test_match_shade_reproduces_plate_shadow_ratio(scene, small_plate_path, tmp_path, render_scene):
    pixels = np.array(Image.open(small_plate_path))
    pixels[130:, :30] = (170, 165, 155)
    pixels[130:, 30:60] = (70, 80, 98)
    Image.fromarray(pixels).save(tmp_path / "patches.png")
    scene.deepsky.use_shade = False
    scene.cycles.samples = 64
    set_up_sunny_composite(scene, tmp_path / "patches.png")
    bpy.ops.deepsky.match_shade(first=(0.06, 0.9), second=(0.19, 0.9))
    empty_render = render_scene()
    expected = sample_colour(empty_render, (0.19, 0.9)) / sample_colour(empty_render, (0.06, 0.9))
    image_point = add_sun_occluder(scene)
    actual = sample_colour(render_scene(), image_point) / sample_colour(empty_render, image_point)
    assert actual == pytest.approx(expected, rel=0.05)


def test_export_includes_edits_and_lamp(sunny_scene, tmp_path, read_pixels):
    sunny_scene.deepsky.sun_intensity = 2
    expected = get_lighting(sunny_scene).irradiance()
    for filename, height in (("small.exr", "128"), ("large.hdr", "512")):
        bpy.ops.deepsky.export_hdri(filepath=str(tmp_path / filename), height=height)
        assert compute_irradiance(read_pixels(tmp_path / filename)) == pytest.approx(expected, rel=0.015)
    lamp = json.loads((tmp_path / "small.json").read_text())["lamp"]
    assert lamp["strength"] == pytest.approx(sunny_scene.deepsky.lamp.data.energy, rel=1e-3)


def test_export_does_not_overwrite_user_json(estimated_scene, tmp_path):
    (tmp_path / "light.json").write_text("user data")
    with pytest.raises(RuntimeError, match=r"light\.json"):
        bpy.ops.deepsky.export_hdri(filepath=str(tmp_path / "light.exr"))
    assert (tmp_path / "light.json").read_text() == "user data"
