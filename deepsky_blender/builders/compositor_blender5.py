"""The compositor of Blender 5.x. The add-on's node group reads the render itself, and the scene points to it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import cast

from bpy.types import (
    CompositorNodeGroup,
    CompositorNodeOutputFile,
    CompositorNodeRLayers,
    CompositorNodeTree,
    MovieClip,
    Node,
    NodeSocket,
    NodeTree,
    Scene,
)

from ..bpy_utils.narrowing import require
from ..bpy_utils.node_builder import NodeTreeBuilder
from ..bpy_utils.node_updater import find_owned_node
from ..bpy_utils.ownership import is_owned_or_copy, mark_owned, retain_if_last_reference
from ..data.properties import get_settings
from ..data.scene_objects import copy_datablock
from ..data.setting_overrides import override_setting
from .compositor_backend import (
    COMPOSITOR_NAME,
    CompositorBackend,
    RenderPasses,
    bypass_group_node,
    get_pass_sockets,
    retarget_render_layers,
    select_view_layer,
)

_RENDER_LAYERS_TYPE = "CompositorNodeRLayers"


def _contains_group(tree: NodeTree | None, scene: Scene) -> bool:
    """Return whether `tree` is the add-on's node group, or has it nested at any depth."""
    return tree is not None and tree.contains_tree(get_settings(scene).compositor)


def _replace_shared_group(tree: NodeTree, scene: Scene, shared_tree: NodeTree) -> NodeTree:
    """Return `tree`, or the scene's own copy of it, with the scene's node group wherever it nests `shared_tree`."""
    if tree == shared_tree:
        return get_settings(scene).compositor
    if not tree.contains_tree(shared_tree):
        return tree
    if tree.users > 1:
        tree = copy_datablock(tree)
    for node in tree.nodes:
        if isinstance(node, CompositorNodeGroup) and node.node_tree:
            node.node_tree = cast(CompositorNodeTree, _replace_shared_group(node.node_tree, scene, shared_tree))
        elif isinstance(node, CompositorNodeRLayers) and is_owned_or_copy(node):
            node.scene = scene
    return tree


def _remove_group(tree: NodeTree, scene: Scene) -> NodeTree | None:
    """Return `tree` without the add-on's nodes, or None if it has nothing else.

    Blender converts the scene tree of a 4.5 file to a group, in which the add-on's group is nested.
    """
    group = get_settings(scene).compositor
    if tree == group:
        return None
    marked_nodes = {node.type: node for node in reversed(list(tree.nodes)) if is_owned_or_copy(node)}
    group_node = marked_nodes.get("GROUP")
    if not isinstance(group_node, CompositorNodeGroup) or group_node.node_tree != group:
        return tree
    bypass_group_node(tree, group_node, marked_nodes.get("R_LAYERS"))
    if any(node.type != "GROUP_OUTPUT" and not is_owned_or_copy(node) for node in tree.nodes):
        return tree
    mark_owned(tree)
    return None


def _select_group_view_layer(scene: Scene) -> None:
    if render_layers := find_owned_node(get_settings(scene).compositor, _RENDER_LAYERS_TYPE):
        select_view_layer(scene, render_layers)


class Blender5Backend(CompositorBackend):
    """For versions in which a scene has a single `compositing_node_group`."""

    def attach_tree(self, scene: Scene) -> None:
        settings = get_settings(scene)
        _select_group_view_layer(scene)
        if _contains_group(scene.compositing_node_group, scene):
            return
        if scene.compositing_node_group:
            retain_if_last_reference(settings.own_compositor)
            settings.own_compositor = scene.compositing_node_group
        scene.compositing_node_group = settings.compositor

    def detach_tree(self, scene: Scene) -> None:
        if get_settings(scene).compositor:
            self._replace_trees(scene, lambda tree: _remove_group(tree, scene))

    def add_render_passes(self, builder: NodeTreeBuilder, scene: Scene) -> RenderPasses:
        is_new = find_owned_node(builder.tree, _RENDER_LAYERS_TYPE) is None
        render_layers = builder.add_node(_RENDER_LAYERS_TYPE)
        if is_new:
            select_view_layer(scene, render_layers)
        retarget_render_layers(builder.tree, scene)
        return RenderPasses(*get_pass_sockets(render_layers))

    def add_scale_to_render(self, builder: NodeTreeBuilder, image: NodeSocket) -> NodeSocket:
        return builder.add_node("CompositorNodeScale", {0: image, "Type": "Render Size"}).outputs[0]

    def add_movie_distortion(self, builder: NodeTreeBuilder, image: NodeSocket, clip: MovieClip) -> NodeSocket:
        return builder.add_node("CompositorNodeMovieDistortion", {0: image, "Type": "Distort"}, clip=clip).outputs[0]

    def set_layers_path(self, node: Node, path: str) -> None:
        output = cast(CompositorNodeOutputFile, node)
        filename = Path(path).name
        output.directory = path.removesuffix(filename)
        output.file_name = f"{filename}####"

    def _add_group_inputs(self, tree: NodeTree) -> None:
        """The group has a Render Layers node, and so needs no inputs."""

    def _configure_layers(self, node: Node, layer_names: Iterable[str]) -> None:
        output = cast(CompositorNodeOutputFile, node)
        image_format = require(output.format)
        image_format.media_type = "MULTI_LAYER_IMAGE"
        image_format.color_depth = "32"
        image_format.use_exr_interleave = True
        for name in layer_names:
            if name not in self._get_layer_names(node):
                output.file_output_items.new("FLOAT" if name == "depth" else "RGBA", name).name = name

    def _get_layer_names(self, node: Node) -> list[str]:
        return [item.name for item in cast(CompositorNodeOutputFile, node).file_output_items]

    def _get_data_pass_sources(self, scene: Scene) -> dict[str, NodeSocket]:
        render_layers = find_owned_node(get_settings(scene).compositor, _RENDER_LAYERS_TYPE)
        return {socket.name: socket for socket in render_layers.outputs} if render_layers else {}

    def _retarget_copy(self, scene: Scene, shared_tree: NodeTree) -> None:
        retarget_render_layers(get_settings(scene).compositor, scene)
        self._replace_trees(scene, lambda tree: _replace_shared_group(tree, scene, shared_tree))

    def _replace_trees(self, scene: Scene, get_replacement: Callable[[NodeTree], NodeTree | None]) -> None:
        """Replace each node group that the scene's compositing uses directly. None removes it."""
        if tree := scene.compositing_node_group:
            scene.compositing_node_group = get_replacement(tree) or get_settings(scene).own_compositor


class Blender5EffectsBackend(Blender5Backend):
    """For versions in which a scene has a stack of `compositor_effects`, such as 5.3."""

    def attach_tree(self, scene: Scene) -> None:
        _select_group_view_layer(scene)
        effects = scene.compositor_effects
        effect = next((effect for effect in effects if _contains_group(effect.node_group, scene)), None)
        if effect is None:
            effect = effects.get(COMPOSITOR_NAME)
            if effect is None or effect.node_group:
                # The group reads the render itself, so the effects before it cannot contribute.
                for earlier_effect in effects:
                    override_setting(scene, f"{earlier_effect.path_from_id()}.enable_for_render", False)
                effect = effects.new(COMPOSITOR_NAME)
            effect.node_group = get_settings(scene).compositor
        effect.enable_for_render = True

    def _replace_trees(self, scene: Scene, get_replacement: Callable[[NodeTree], NodeTree | None]) -> None:
        effects = scene.compositor_effects
        for effect in list(effects):
            tree = get_replacement(effect.node_group) if effect.node_group else None
            if tree is None and (effect.node_group or effect.name == COMPOSITOR_NAME):
                effects.remove(effect)
            elif tree != effect.node_group:
                effect.node_group = tree
