# mypy: disable-error-code="attr-defined, union-attr"
# The type stubs describe Blender 5, which lacks the attributes used here.
"""The compositor of Blender 4.5. A scene has one node tree, so the add-on's is a group node beside the user's nodes."""

from collections.abc import Iterable

from bpy.types import MovieClip, Node, NodeSocket, NodeTree, Scene

from ..bpy_utils.narrowing import require
from ..bpy_utils.node_builder import NodeTreeBuilder
from ..bpy_utils.node_updater import find_owned_node
from ..bpy_utils.ownership import OWNERSHIP_KEY, is_owned, mark_owned
from ..data.properties import get_settings
from ..data.setting_overrides import discard_override, override_setting
from .compositor_backend import (
    COMPOSITOR_NAME,
    DATA_LAYER_PASSES,
    MISSING_PASS_VALUE,
    PASS_NAMES,
    CompositorBackend,
    RenderPasses,
    bypass_group_node,
    get_pass_sockets,
    retarget_render_layers,
    select_view_layer,
)

# In node editor units.
_COLUMN_WIDTH = 300
_ROW_HEIGHT = 400
_NODE_TYPES = ("CompositorNodeRLayers", "CompositorNodeGroup", "CompositorNodeComposite")


def _get_owned_nodes(tree: NodeTree) -> dict[str, Node]:
    """Return the add-on's nodes in the scene's tree, by type."""
    return {node.bl_idname: node for node in tree.nodes if is_owned(node)}


def _get_downstream_nodes(node: Node) -> set[Node]:
    downstream_nodes: set[Node] = set()
    pending_nodes = [node]
    while pending_nodes:
        targets = {require(link.to_node) for socket in pending_nodes.pop().outputs for link in socket.links}
        pending_nodes += targets - downstream_nodes
        downstream_nodes |= targets
    return downstream_nodes


def _release_node(node: Node) -> None:
    del node[OWNERSHIP_KEY]
    node.label = ""


def _ensure_owned_nodes(scene: Scene) -> list[Node]:
    """Return the add-on's nodes in the order of `_NODE_TYPES`, after creating the missing ones."""
    tree = scene.node_tree
    owned_nodes = _get_owned_nodes(tree)
    group = owned_nodes.get("CompositorNodeGroup")
    if group and group.node_tree not in (None, get_settings(scene).compositor):
        _release_node(owned_nodes.pop(group.bl_idname))
    row_y = max((node.location.y + _ROW_HEIGHT for node in tree.nodes), default=0)
    for column, node_type in enumerate(_NODE_TYPES):
        if node_type not in owned_nodes:
            node = mark_owned(tree.nodes.new(node_type))
            node.location = (_COLUMN_WIDTH * column, row_y)
            node.label = COMPOSITOR_NAME
            owned_nodes[node_type] = node
    return [owned_nodes[node_type] for node_type in _NODE_TYPES]


class Blender4Backend(CompositorBackend):
    def attach_tree(self, scene: Scene) -> None:
        has_user_tree = scene.node_tree is not None
        override_setting(scene, "use_nodes", True)
        tree = scene.node_tree
        if not has_user_tree:
            tree.nodes.clear()
        render_layers, group, output = _ensure_owned_nodes(scene)
        select_view_layer(scene, render_layers)
        group.node_tree = get_settings(scene).compositor
        for pass_socket, group_input in zip(get_pass_sockets(render_layers), group.inputs):
            if all(is_owned(require(link.from_node)) for link in group_input.links):
                tree.links.new(pass_socket, group_input)
        group.inputs[PASS_NAMES[-1]].default_value = (MISSING_PASS_VALUE,) * 4
        downstream_nodes = _get_downstream_nodes(group)
        outputs = [node for node in tree.nodes if node.type == "COMPOSITE"]
        connected_outputs = [node for node in outputs if node in downstream_nodes and not node.mute]
        if not connected_outputs:
            output.mute = False
            if output not in downstream_nodes:
                tree.links.new(group.outputs[0], output.inputs[0])
            connected_outputs = [output]
        for node in outputs:
            if node not in connected_outputs and node != output:
                override_setting(scene, f"node_tree.{node.path_from_id()}.mute", True)
        if len(connected_outputs) == 1:
            tree.nodes.active = connected_outputs[0]

    def detach_tree(self, scene: Scene) -> None:
        """Remove the group node. The nodes that the user connected after it get the plain render in its place."""
        tree = scene.node_tree
        owned_nodes = _get_owned_nodes(tree) if tree else {}
        render_layers, group, output = map(owned_nodes.get, _NODE_TYPES)
        if group and group.node_tree in (None, get_settings(scene).compositor):
            if not all(map(is_owned, _get_downstream_nodes(group))):
                discard_override(scene, "use_nodes")
            bypass_group_node(tree, group, render_layers)
        elif group:
            _release_node(group)
        if output and any(node.type == "COMPOSITE" and node != output for node in tree.nodes):
            tree.nodes.remove(output)
        elif output:
            _release_node(output)
        if render_layers and _get_downstream_nodes(render_layers):
            _release_node(render_layers)
        elif render_layers:
            tree.nodes.remove(render_layers)

    def add_render_passes(self, builder: NodeTreeBuilder, scene: Scene) -> RenderPasses:
        return RenderPasses(*builder.add_node("NodeGroupInput").outputs[: len(PASS_NAMES)])

    def add_scale_to_render(self, builder: NodeTreeBuilder, image: NodeSocket) -> NodeSocket:
        return builder.add_node("CompositorNodeScale", {0: image}, space="RENDER_SIZE").outputs[0]

    def add_movie_distortion(self, builder: NodeTreeBuilder, image: NodeSocket, clip: MovieClip) -> NodeSocket:
        node = builder.add_node("CompositorNodeMovieDistortion", {0: image}, clip=clip, distortion_type="DISTORT")
        return node.outputs[0]

    def set_layers_path(self, node: Node, path: str) -> None:
        node.base_path = path

    def _add_group_inputs(self, tree: NodeTree) -> None:
        for name in PASS_NAMES:
            socket_type = "NodeSocketFloat" if name == "Alpha" else "NodeSocketColor"
            require(tree.interface).new_socket(name, socket_type=socket_type)  # type: ignore[arg-type]

    def _configure_layers(self, node: Node, layer_names: Iterable[str]) -> None:
        if node.format.file_format != "OPEN_EXR_MULTILAYER" or "object" not in node.layer_slots:
            node.format.file_format = "OPEN_EXR_MULTILAYER"
            node.format.color_depth = "32"
            node.layer_slots.clear()
        for name in layer_names:
            if name not in self._get_layer_names(node):
                node.layer_slots.new(name)
                node.layer_slots[-1].name = name

    def _get_layer_names(self, node: Node) -> list[str]:
        return [slot.name for slot in node.layer_slots]

    def _get_data_pass_sources(self, scene: Scene) -> dict[str, NodeSocket]:
        tree = get_settings(scene).compositor
        owned_nodes = _get_owned_nodes(scene.node_tree)
        render_layers, group, _ = map(owned_nodes.get, _NODE_TYPES)
        group_input = find_owned_node(tree, "NodeGroupInput")
        if not (render_layers and group and group_input and group.node_tree == tree):
            return {}
        for name in DATA_LAYER_PASSES.values():
            if name not in group.inputs:
                tree.interface.new_socket(name, socket_type="NodeSocketFloat" if name == "Depth" else "NodeSocketColor")
            if not group.inputs[name].is_linked:
                scene.node_tree.links.new(render_layers.outputs[name], group.inputs[name])
        return {socket.name: socket for socket in group_input.outputs}

    def _retarget_copy(self, scene: Scene, shared_tree: NodeTree) -> None:
        if scene.node_tree:
            retarget_render_layers(scene.node_tree, scene)
            for node in scene.node_tree.nodes:
                if node.type == "GROUP" and node.node_tree == shared_tree:
                    node.node_tree = get_settings(scene).compositor
