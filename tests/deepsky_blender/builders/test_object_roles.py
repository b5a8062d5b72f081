import bpy
import numpy as np
from fixtures.blender_scenes import to_8_bit
from fixtures.user_edits import add_placed_cube


def test_holdout_leaves_plate_unchanged_and_keeps_user_visibility(composite_scene, render_scene):
    composite_scene.cycles.samples = 2
    expected = to_8_bit(render_scene())
    cube = add_placed_cube()
    cube.visible_glossy = False
    bpy.ops.deepsky.set_role(role="CATCHER")
    bpy.ops.deepsky.set_role(role="HOLDOUT")
    assert np.abs(to_8_bit(render_scene()) - expected).max() <= 1
    bpy.ops.deepsky.set_role(role="OBJECT")
    assert (cube.visible_shadow, cube.visible_glossy, list(cube.data.materials)) == (True, False, [])
