"""Construction and layout of shader and compositor node trees."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from bpy.types import Node, NodeSocket, NodeTree

NodeInput = NodeSocket | float | str | Sequence[float]
"""An output socket to link from, or a constant."""

# Layout sizes, in node editor units.
_NODE_WIDTH = 170
_COLUMN_WIDTH = 210
_SECTION_GAP = 80
_ROW_HEIGHT = 230
_TALL_ROW_HEIGHT = 330
_TALL_NODE_TYPES = ("TEX", "MAPPING", "R_LAYERS")


def set_socket_value(socket: NodeSocket, value: object) -> None:
    socket.default_value = value  # type: ignore[attr-defined]


class NodeTreeBuilder:
    """Clears a node tree and adds nodes to it. `add_node` returns the node; the shortcuts return its output."""

    def __init__(self, tree: NodeTree, should_clear: bool = True) -> None:
        self.tree = tree
        self._section_label = ""
        self._frame: Node | None = None
        self._frames_by_node: dict[Node, Node | None] = {}
        if should_clear:
            tree.nodes.clear()

    def _create_node(self, node_type: str, name: str, variant: str) -> Node:
        """Return a new node. `variant` distinguishes the operations of one node type."""
        node = self.tree.nodes.new(node_type)
        if name:
            node.name = name
            node.label = name
        return node

    def link_sockets(self, source: NodeSocket, target: NodeSocket) -> None:
        self.tree.links.new(source, target)

    def begin_section(self, label: str) -> None:
        """Put the nodes that follow in a labelled frame."""
        self._section_label = label
        self._frame = self._create_node("NodeFrame", "", "")
        self._frame.label = label

    def add_node(
        self, node_type: str, inputs: Mapping[int | str, NodeInput] | None = None, name: str = "", **properties: object
    ) -> Node:
        """Add a node, set its `properties`, then link or set its `inputs`, which are keyed by index or name."""
        node = self._create_node(node_type, name, str(properties.get("operation", "")))
        self._frames_by_node[node] = self._frame
        for property_name, property_value in properties.items():
            setattr(node, property_name, property_value)
        for key, value in (inputs or {}).items():
            if isinstance(value, NodeSocket):
                self.link_sockets(value, node.inputs[key])
            else:
                set_socket_value(node.inputs[key], value)
        return node

    def add_math(self, operation: str, *inputs: NodeInput, name: str = "", clamp: bool = False) -> NodeSocket:
        node = self.add_node("ShaderNodeMath", dict(enumerate(inputs)), name, operation=operation, use_clamp=clamp)
        return node.outputs[0]

    def add_vector_math(self, operation: str, *inputs: NodeInput, name: str = "") -> NodeSocket:
        """Scalar constants are broadcast to three components."""
        vectors = [(value,) * 3 if isinstance(value, int | float) else value for value in inputs]
        node = self.add_node("ShaderNodeVectorMath", dict(enumerate(vectors)), name, operation=operation)
        return node.outputs[1 if operation == "DOT_PRODUCT" else 0]

    def add_mix(self, factor: NodeInput, first: NodeInput, second: NodeInput, name: str = "") -> NodeSocket:
        """Interpolate two vectors: `factor` 0 gives `first` and 1 gives `second`."""
        return self.add_node("ShaderNodeMix", {0: factor, 4: first, 5: second}, name, data_type="VECTOR").outputs[1]

    def add_noise(self, vector: NodeSocket, scale: float, detail: float) -> NodeSocket:
        """Add scalar fractal noise in [0, 1]."""
        node = self.add_node(
            "ShaderNodeTexNoise", {"Vector": vector, "Scale": scale, "Detail": detail, "Roughness": 0.6}
        )
        return node.outputs[0]

    def separate_xyz(self, vector: NodeSocket) -> list[NodeSocket]:
        return list(self.add_node("ShaderNodeSeparateXYZ", {0: vector}).outputs)

    def combine_xyz(self, *components: NodeInput, name: str = "") -> NodeSocket:
        return self.add_node("ShaderNodeCombineXYZ", dict(enumerate(components)), name).outputs[0]

    def transform_vector(self, matrix: Iterable[Iterable[float]], vector: NodeSocket) -> NodeSocket:
        """Return `matrix @ vector` for a constant (3, 3) matrix."""
        return self.combine_xyz(*(self.add_vector_math("DOT_PRODUCT", vector, tuple(row)) for row in matrix))

    def arrange_nodes(self) -> None:
        """Lay out the sections from left to right, and each node to the right of its inputs in the same section."""
        upstream_nodes = defaultdict(list)
        for link in self.tree.links:
            if link.from_node:
                upstream_nodes[link.to_node].append(link.from_node)
        section_left = 0
        for frame in dict.fromkeys(self._frames_by_node.values()):
            column_heights: Counter[int] = Counter()
            columns: dict[Node, int] = {}
            for node, node_frame in self._frames_by_node.items():
                if node_frame != frame:
                    continue
                input_columns = [columns[source] for source in upstream_nodes[node] if source in columns]
                column = max(input_columns, default=-1) + 1
                columns[node] = column
                node.parent = frame
                node.width = _NODE_WIDTH
                node.location_absolute[:] = section_left + _COLUMN_WIDTH * column, -column_heights[column]
                column_heights[column] += _TALL_ROW_HEIGHT if node.type.startswith(_TALL_NODE_TYPES) else _ROW_HEIGHT
            section_left += _COLUMN_WIDTH * len(column_heights) + _SECTION_GAP
