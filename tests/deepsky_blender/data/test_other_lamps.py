import bpy
from deepsky.deepsky_blender.workflows import scene_commands


def add_lamp(name):
    bpy.ops.object.light_add()
    bpy.context.object.name = name
    return bpy.context.object


def test_set_up_switches_lamps_off_and_remove_restores_them(composite_scene):
    key_lamp = add_lamp("Key")
    fill_lamp = add_lamp("Fill")
    hidden_lamp = add_lamp("Hidden")
    hidden_lamp.hide_render = True
    add_lamp("Keyed").keyframe_insert("hide_render")
    switched_off, still_on = scene_commands.set_up_composite(composite_scene)
    assert "Switched off 'Fill', 'Key'," in switched_off
    assert "'Keyed' is still" in still_on
    assert (key_lamp.hide_render, key_lamp.hide_get(), composite_scene.deepsky.lamp.hide_render) == (True, True, False)

    fill_lamp.hide_render = False
    key_lamp.name = "Renamed"
    assert "'Fill', 'Keyed' is still" in scene_commands.set_up_composite(composite_scene)[0]
    bpy.ops.deepsky.remove_lighting()
    assert (key_lamp.hide_render, key_lamp.hide_get(), list(key_lamp.keys())) == (False, False, [])
    assert hidden_lamp.hide_render
