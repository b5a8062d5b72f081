import bpy
import numpy as np
import pytest
from fixtures.blender_scenes import (
    add_magenta_emitter,
    add_sun_occluder,
    fill_shade_mask,
    get_default_position,
    project_to_plate,
    sample_colour,
)


def test_shade_mask_prevents_double_shadow_and_shades_objects(composite_scene, render_scene):
    fill_shade_mask(composite_scene, 0)
    empty_render = render_scene()
    image_point = add_sun_occluder(composite_scene)
    plate_colour = sample_colour(empty_render, image_point)
    assert (sample_colour(render_scene(), image_point) < 0.6 * plate_colour).all()
    fill_shade_mask(composite_scene, 1)
    assert sample_colour(render_scene(), image_point) == pytest.approx(plate_colour, rel=0.04)
    bpy.data.objects.remove(bpy.context.object)
    bpy.ops.mesh.primitive_plane_add(size=1, location=get_default_position(composite_scene) + (0, 0, 0.02))
    shaded_colour = sample_colour(render_scene(), image_point)
    fill_shade_mask(composite_scene, 0)
    assert (shaded_colour < 0.6 * sample_colour(render_scene(), image_point)).all()


def test_wet_ground_reflects_object_colour_at_mirror_point(composite_scene, render_scene):
    composite_scene.deepsky.use_shade = False
    ground_point = get_default_position(composite_scene) + (0, 2, 0)
    add_magenta_emitter(ground_point + (0, 0, 0.6), radius=0.25, strength=2)
    dry_render = render_scene()
    composite_scene.deepsky.gloss = 1
    difference = render_scene() - dry_render
    red, green, blue = sample_colour(difference, project_to_plate(composite_scene, ground_point - (0, 0, 0.6)))
    assert min(red, blue) > 0.1
    assert green < 0.01
    adjacent = sample_colour(difference, project_to_plate(composite_scene, ground_point - (1, 0, 0.6)))
    assert np.abs(adjacent).max() < 0.02
