import bpy
import pytest
from deepsky.deepsky_blender.bpy_utils.compat import IS_BLENDER_5
from deepsky.deepsky_blender.bpy_utils.node_updater import update_node_tree
from fixtures.user_edits import change_every_control, get_neighbours, insert_node, save_and_reopen


def test_user_node_is_reconnected_when_its_source_is_replaced(scene):
    tree = bpy.data.node_groups.new("Test", "ShaderNodeTree")
    with update_node_tree(tree) as builder:
        builder.add_vector_math("ADD", builder.add_vector_math("SINE", 1), 1, name="Sum")
    gamma = insert_node(tree, tree.nodes["Sum"].inputs[0], "ShaderNodeGamma")
    with update_node_tree(tree) as builder:
        builder.add_vector_math("ADD", builder.add_vector_math("COSINE", 1, name="Cosine"), 1, name="Sum")
    assert get_neighbours(gamma) == ("Cosine", "Sum")
    assert len(tree.nodes) == 3


def test_user_nodes_in_group_and_world_survive_rebuild_and_remove(composite_scene, tmp_path):
    settings = composite_scene.deepsky
    group = settings.compositor
    world_tree = settings.world.node_tree
    invert = insert_node(group, group.nodes["Group Output"].inputs[0])
    gamma = insert_node(world_tree, world_tree.nodes["Background"].inputs[0], "ShaderNodeGamma")
    world_tree.nodes["Background"].inputs["Strength"].default_value = 2
    expected = (get_neighbours(invert), get_neighbours(gamma), len(group.nodes), len(world_tree.nodes))
    change_every_control(composite_scene)
    assert (get_neighbours(invert), get_neighbours(gamma), len(group.nodes), len(world_tree.nodes)) == expected
    assert world_tree.nodes["Background"].inputs["Strength"].default_value == 2
    invert_name = invert.name
    bpy.ops.deepsky.remove_lighting()
    assert save_and_reopen(tmp_path).world.name == "Mine"
    assert invert_name in bpy.data.node_groups["Deep Sky"].nodes
    assert "Gamma" in bpy.data.worlds["Deep Sky"].node_tree.nodes


@pytest.mark.skipif(IS_BLENDER_5, reason="Only Blender 4.5 has a scene node tree.")
def test_user_node_after_group_node_stays_connected(composite_scene):
    tree = composite_scene.node_tree
    invert = insert_node(tree, tree.nodes["Composite"].inputs[0])
    change_every_control(composite_scene)
    assert get_neighbours(invert) == ("Group", "Composite")
    bpy.ops.deepsky.remove_lighting()
    assert get_neighbours(invert) == ("Render Layers", "Composite")
    assert composite_scene.use_nodes


@pytest.mark.skipif(not IS_BLENDER_5, reason="Only Blender 5 has compositor effects.")
def test_user_effect_after_group_stays_enabled(composite_scene):
    effects = composite_scene.compositor_effects
    effects[0].name = "Renamed"
    effects.new("Grade").node_group = bpy.data.node_groups.new("Grade", "CompositorNodeTree")
    change_every_control(composite_scene)
    assert [(effect.name, effect.enable_for_render) for effect in effects] == [("Renamed", True), ("Grade", True)]
    bpy.ops.deepsky.remove_lighting()
    assert [(effect.name, effect.enable_for_render) for effect in effects] == [("Grade", True)]
