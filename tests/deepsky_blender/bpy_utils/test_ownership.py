import bpy
from deepsky.deepsky_blender.bpy_utils.ownership import purge_unused
from fixtures.blender_scenes import count_datablocks
from fixtures.user_edits import capture_node_tree, change_every_control, save_and_reopen


def test_repeated_estimate_and_remove_leave_no_orphan_datablocks(scene):
    initial_counts = count_datablocks()
    bpy.ops.deepsky.estimate_lighting()
    estimated_counts = count_datablocks()
    scene.deepsky.sun_intensity = 2
    bpy.ops.deepsky.estimate_lighting()
    assert (count_datablocks(), scene.deepsky.sun_intensity) == (estimated_counts, 1)
    bpy.ops.deepsky.remove_lighting()
    assert (count_datablocks(), scene.world.name) == (initial_counts, "Mine")


def test_unused_copies_are_neither_rebuilt_nor_purged(composite_scene):
    settings = composite_scene.deepsky
    originals = (settings.world, settings.ground_material, settings.compositor, settings.shade_mask, settings.lamp.data)
    copies = [original.copy() for original in originals]
    trees = [copies[0].node_tree, copies[1].node_tree, copies[2]]
    original_names = [original.name for original in originals]
    expected = [capture_node_tree(tree) for tree in trees]
    change_every_control(composite_scene)
    bpy.ops.deepsky.remove_lighting()
    for duplicate, name in zip(copies, original_names):
        duplicate.name = name
    purge_unused()
    assert [capture_node_tree(tree) for tree in trees] == expected
    assert [duplicate.name for duplicate in copies] == original_names


def test_assigned_copies_stay_assigned_and_first_world_is_saved(composite_scene, tmp_path):
    scene = composite_scene
    settings = scene.deepsky
    world_copy = scene.world.copy()
    scene.world = world_copy
    material_copy = settings.ground_material.copy()
    settings.ground.data.materials[0] = material_copy
    expected = capture_node_tree(material_copy.node_tree)
    settings.gloss = 0.4
    bpy.ops.deepsky.set_horizon(first=(0.1, 0.3), second=(0.9, 0.34))
    assert (scene.world, settings.ground.active_material) == (world_copy, material_copy)
    assert capture_node_tree(material_copy.node_tree) == expected
    bpy.ops.deepsky.setup_composite()
    assert scene.world == settings.world
    bpy.ops.deepsky.remove_lighting()
    assert scene.world == world_copy
    save_and_reopen(tmp_path)
    assert "Mine" in bpy.data.worlds


def test_remove_leaves_only_user_data(scene, small_plate_path):
    bpy.ops.deepsky.choose_plate(filepath=str(small_plate_path))
    bpy.ops.mesh.primitive_cube_add()
    cube = bpy.context.object
    expected = count_datablocks()
    bpy.ops.deepsky.setup_composite()
    bpy.ops.deepsky.place_object(first=(0.5, 0.9))
    bpy.ops.deepsky.set_role(role="CATCHER")
    scene.deepsky.lamp.name = "Renamed"
    for frame in (1, 3):
        scene.deepsky.exposure = frame
        scene.keyframe_insert("deepsky.exposure", frame=frame)
    scene.frame_set(2)
    bpy.ops.deepsky.remove_lighting()
    assert count_datablocks() == expected | {"actions": 1}
    assert (cube.is_shadow_catcher, list(cube.data.materials), list(cube.keys())) == (False, [], [])
