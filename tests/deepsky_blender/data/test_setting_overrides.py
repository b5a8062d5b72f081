import bpy


def test_remove_keeps_settings_changed_after_set_up(composite_scene):
    composite_scene.render.resolution_percentage = 50
    composite_scene.view_settings.exposure = 0.5
    bpy.ops.deepsky.remove_lighting()
    assert (composite_scene.render.resolution_percentage, composite_scene.view_settings.exposure) == (50, 0.5)
