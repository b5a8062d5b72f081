import bpy
import numpy as np
import pytest
from fixtures.blender_scenes import PLATE_SIZE, to_8_bit
from fixtures.user_edits import add_placed_cube


def test_cropped_region_shows_its_part_of_plate(composite_scene, render_scene):
    composite_scene.cycles.samples = 1
    render = composite_scene.render
    full_frame = to_8_bit(render_scene())
    render.use_border = True
    render.use_crop_to_border = True
    for bounds in ((0.25, 0.75, 0.0, 0.5), (0.113, 0.7, 0.31, 0.917), (0.507, 1.0, 0.2, 0.444)):
        render.border_min_x, render.border_max_x, render.border_min_y, render.border_max_y = bounds
        left, right, bottom, top = (np.float32(bounds) * np.repeat(np.float32(PLATE_SIZE), 2)).astype(int)
        expected = full_frame[::-1][bottom:top, left:right][::-1]
        assert np.abs(to_8_bit(render_scene()) - expected).max() <= 1, bounds


def test_uncropped_region_leaves_plate_unchanged_around_it(composite_scene, render_scene):
    composite_scene.cycles.samples = 1
    render = composite_scene.render
    expected = to_8_bit(render_scene())
    render.use_border = True
    render.border_min_x, render.border_max_x, render.border_min_y, render.border_max_y = (0.3, 0.7, 0.2, 0.6)
    assert np.abs(to_8_bit(render_scene()) - expected).max() <= 1


@pytest.mark.parametrize("is_first_layer_rendered", [False, True])
def test_set_up_composites_active_view_layer(composite_scene, render_scene, is_first_layer_rendered):
    scene = composite_scene
    scene.cycles.samples = 1
    plate = render_scene()
    collection = bpy.data.collections.new("Objects")
    scene.collection.children.link(collection)
    cube = add_placed_cube()
    cube.users_collection[0].objects.unlink(cube)
    collection.objects.link(cube)
    scene.view_layers[0].layer_collection.children["Objects"].exclude = True
    scene.view_layers[0].use = is_first_layer_rendered
    bpy.context.window.view_layer = scene.view_layers.new("Second")
    bpy.ops.deepsky.setup_composite()
    assert 0.005 < (np.abs(render_scene() - plate).max(2) > 0.05).mean() < 0.2
