"""In-place rebuilding of a node tree, which keeps the user's nodes and their links to the add-on's."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from bpy.types import Node, NodeSocket, NodeTree

from .narrowing import require
from .node_builder import NodeTreeBuilder
from .ownership import is_owned, mark_owned

NODE_KEY = "deepsky_key"
"""The custom property that identifies an owned node across rebuilds: its type if it is in `SINGLETON_TYPES`, or else
its explicit name, or else its section, type and index."""
SINGLETON_TYPES = (
    "CompositorNodeRLayers",
    "NodeGroupInput",
    "NodeGroupOutput",
    "ShaderNodeBackground",
    "ShaderNodeBsdfPrincipled",
    "ShaderNodeOutputMaterial",
    "ShaderNodeOutputWorld",
)


_SocketKey = tuple[Node, str]
"""A node and the identifier of its socket. A socket itself may be freed whenever its node is updated."""


def _get_socket_key(socket: NodeSocket | None) -> _SocketKey:
    return require(require(socket).node), require(socket).identifier


def find_owned_node(tree: NodeTree, key: str) -> Node | None:
    return next((node for node in tree.nodes if node.get(NODE_KEY) == key and is_owned(node)), None)


def has_user_nodes(tree: NodeTree) -> bool:
    return not all(map(is_owned, tree.nodes))


class _NodeTreeUpdater(NodeTreeBuilder):
    """Reuses the owned node with the same key, and leaves alone every input that one of the user's nodes feeds."""

    def __init__(self, tree: NodeTree) -> None:
        super().__init__(tree, should_clear=False)
        self._stale_nodes = {node for node in tree.nodes if is_owned(node)}
        self._nodes_by_key = {node.get(NODE_KEY): node for node in self._stale_nodes}
        self._initial_sources = {
            _get_socket_key(link.to_socket): _get_socket_key(link.from_socket) for link in tree.links
        }
        self._generated_sources: dict[_SocketKey, _SocketKey] = {}
        self._key_counts: Counter[str] = Counter()
        self._has_new_nodes = False

    def _create_node(self, node_type: str, name: str, variant: str) -> Node:
        group = f"{self._section_label}/{node_type}/{variant}"
        self._key_counts[group] += 1
        key = node_type if node_type in SINGLETON_TYPES else name or f"{group}/{self._key_counts[group]}"
        node = self._nodes_by_key.pop(key, None)
        if node is not None and node.bl_idname == node_type:
            self._stale_nodes.remove(node)
            return node
        if node is not None:
            node.name = f"{node.name} (stale)"  # Frees the name for the new node.
        self._has_new_nodes = True
        node = mark_owned(super()._create_node(node_type, name, variant))
        node[NODE_KEY] = key
        return node

    def link_sockets(self, source: NodeSocket, target: NodeSocket) -> None:
        source_key = _get_socket_key(source)
        target_key = _get_socket_key(target)
        self._generated_sources[target_key] = source_key
        initial_key = self._initial_sources.get(target_key) if target.is_linked else None
        if initial_key is None or (initial_key != source_key and not self._is_user_node(initial_key[0])):
            super().link_sockets(source, target)

    def _is_user_node(self, node: Node) -> bool:
        return node not in self._stale_nodes and not is_owned(node)

    def _reconnect_user_nodes(self, target_key: _SocketKey, source_key: _SocketKey, visited: set[Node]) -> None:
        """Feed a generated source to the user's nodes upstream of its target that a stale node feeds."""
        node, _ = self._initial_sources.get(target_key, (None, ""))
        if node is None or node in visited or not self._is_user_node(node):
            return
        visited.add(node)
        for socket in node.inputs:
            socket_key = _get_socket_key(socket)
            if self._initial_sources.get(socket_key, (None, ""))[0] in self._stale_nodes:
                source = next(output for output in source_key[0].outputs if output.identifier == source_key[1])
                super().link_sockets(source, socket)
            else:
                self._reconnect_user_nodes(socket_key, source_key, visited)

    def remove_stale_nodes(self) -> None:
        """Remove the owned nodes and links that this build did not generate, and lay out a changed tree."""
        for target, source in self._generated_sources.items():
            self._reconnect_user_nodes(target, source, set())
        for node in self._stale_nodes:
            self.tree.nodes.remove(node)
        for link in list(self.tree.links):
            is_internal = is_owned(require(link.from_node)) and is_owned(require(link.to_node))
            if is_internal and _get_socket_key(link.to_socket) not in self._generated_sources:
                self.tree.links.remove(link)
        if self._has_new_nodes:
            self.arrange_nodes()


@contextmanager
def update_node_tree(tree: NodeTree) -> Iterator[NodeTreeBuilder]:
    """Yield a builder that makes the tree's owned nodes those that the block adds."""
    updater = _NodeTreeUpdater(tree)
    yield updater
    updater.remove_stale_nodes()
