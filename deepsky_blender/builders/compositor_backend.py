"""The interface to Blender's compositor, and the behaviour that all versions share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

import bpy
from bpy.types import CompositorNodeRLayers, MovieClip, Node, NodeSocket, NodeTree, Scene

from ..bpy_utils.narrowing import require
from ..bpy_utils.node_builder import NodeTreeBuilder
from ..bpy_utils.ownership import is_owned, mark_owned
from ..data.properties import get_settings
from ..data.scene_objects import copy_datablock, is_shared
from .render_settings import enable_data_passes, enable_shadow_catcher_pass

COMPOSITOR_NAME = "Deep Sky"
PASS_NAMES = ("Image", "Alpha", "Shadow Catcher", "Noisy Shadow Catcher")
DATA_LAYER_PASSES = {"depth": "Depth"} | {f"CryptoObject0{index}": f"CryptoObject0{index}" for index in range(3)}
"""The render pass of each layer that goes to the EXR unprocessed."""
MISSING_PASS_VALUE = 1e4
"""The default of the input that the noisy pass feeds. It takes effect if denoising is turned off after set-up."""


@dataclass(frozen=True)
class RenderPasses:
    """The sockets of `PASS_NAMES`. `colour` is premultiplied, and the shadow passes multiply the plate."""

    colour: NodeSocket
    alpha: NodeSocket
    shadow: NodeSocket
    noisy_shadow: NodeSocket


def get_pass_sockets(render_layers: Node) -> list[NodeSocket]:
    """Return the outputs for `PASS_NAMES`. Without denoising there is no noisy pass, so the plain pass replaces it."""
    outputs = {socket.name: socket for socket in render_layers.outputs if socket.enabled}
    return [outputs.get(name) or outputs[name.removeprefix("Noisy ")] for name in PASS_NAMES]


def select_view_layer(scene: Scene, node: Node) -> None:
    """Point a Render Layers node at a view layer that renders: the active one, its current one, or the first."""
    render_layers = cast(CompositorNodeRLayers, node)
    if render_layers.scene != scene:
        render_layers.scene = scene
    active_layer = bpy.context.view_layer if bpy.context.scene == scene else None
    candidates = (active_layer, scene.view_layers.get(render_layers.layer), *scene.view_layers)
    if view_layer := next((layer for layer in candidates if layer and layer.use), None):
        render_layers.layer = view_layer.name  # type: ignore[assignment]


def retarget_render_layers(tree: NodeTree, scene: Scene) -> None:
    """Point the owned Render Layers nodes of a copied tree at the same view layer of `scene`."""
    for node in tree.nodes:
        if isinstance(node, CompositorNodeRLayers) and is_owned(node):
            layer_name = node.layer
            node.scene = scene
            if layer_name in scene.view_layers:
                node.layer = layer_name


def bypass_group_node(tree: NodeTree, group: Node, render_layers: Node | None) -> None:
    """Remove a group node, and give the plain render to the inputs that it fed."""
    targets = [require(link.to_socket) for link in tree.links if link.from_node == group]
    tree.nodes.remove(group)
    if render_layers:
        for target in targets:
            tree.links.new(render_layers.outputs["Image"], target)


@contextmanager
def expose_render_passes(scene: Scene) -> Iterator[None]:
    """Give Render Layers nodes their shadow catcher outputs, which only Cycles has, and keep the user's engine."""
    engine = scene.render.engine
    scene.render.engine = "CYCLES"  # type: ignore[assignment]
    enable_shadow_catcher_pass(scene)
    try:
        yield
    finally:
        scene.render.engine = engine


class CompositorBackend(ABC):
    """Manages the add-on's node group, `scene.deepsky.compositor`, and adds the nodes whose API differs by version."""

    def claim_tree(self, scene: Scene) -> None:
        """Make an existing node group owned by this scene alone, as `claim_datablocks` does for the other data."""
        settings = get_settings(scene)
        tree = settings.compositor
        if is_shared(scene, "compositor"):
            settings.compositor = copy_datablock(tree)
            self._retarget_copy(scene, tree)
            # The shared group may have read this scene's render.
            retarget_render_layers(
                tree, next(other for other in bpy.data.scenes if get_settings(other).compositor == tree)
            )
        elif tree and not is_owned(tree):
            mark_owned(tree)

    def ensure_tree(self, scene: Scene) -> NodeTree:
        """Return the scene's own node group. A new one is attached to the scene; an existing one is left as it is."""
        settings = get_settings(scene)
        self.claim_tree(scene)
        if settings.compositor is None:
            tree = mark_owned(require(bpy.data.node_groups.new(COMPOSITOR_NAME, "CompositorNodeTree")))
            require(tree.interface).new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")  # type: ignore[arg-type]
            self._add_group_inputs(tree)
            settings.compositor = tree
            self.attach_tree(scene)
        return settings.compositor

    def copy_scene(self, scene: Scene) -> Scene:
        """Return a linked copy of the scene, with its own node group that reads its own render."""
        scene_copy = require(scene.copy())
        self.claim_tree(scene_copy)
        return scene_copy

    def add_blur(self, builder: NodeTreeBuilder, image: NodeSocket, radius: float, name: str = "") -> NodeSocket:
        """Add a Gaussian blur of `radius` pixels."""
        node = builder.add_node("CompositorNodeBlur", {0: image}, name)
        self.set_blur_radius(node, radius)
        return node.outputs[0]

    def set_blur_radius(self, node: Node, radius: float) -> None:
        node.inputs["Size"].default_value[:2] = radius, radius  # type: ignore[attr-defined]

    def add_layers_output(self, builder: NodeTreeBuilder, name: str, layers: dict[str, NodeSocket]) -> None:
        """Add a node that writes `layers` to a 32-bit multilayer EXR, and has inputs for `DATA_LAYER_PASSES`.

        The layer named "" becomes the file's main RGBA.
        """
        node = builder.add_node("CompositorNodeOutputFile", name=name)
        self._configure_layers(node, [*layers, *DATA_LAYER_PASSES])
        for layer_name, socket in layers.items():
            builder.link_sockets(socket, self._get_layer_input(node, layer_name))

    def has_data_layers(self, node: Node) -> bool:
        return set(DATA_LAYER_PASSES).issubset(self._get_layer_names(node))

    def link_data_passes(self, scene: Scene, node: Node) -> None:
        """Enable the depth and Cryptomatte passes, which cost memory, and link them to the layers' output node."""
        with expose_render_passes(scene):
            enable_data_passes(scene)
            sources = self._get_data_pass_sources(scene)
            for layer_name, pass_name in DATA_LAYER_PASSES.items():
                target = self._get_layer_input(node, layer_name)
                if pass_name in sources and not target.is_linked:
                    get_settings(scene).compositor.links.new(sources[pass_name], target)

    def _get_layer_input(self, node: Node, layer_name: str) -> NodeSocket:
        return node.inputs[self._get_layer_names(node).index(layer_name)]

    @abstractmethod
    def _get_layer_names(self, node: Node) -> list[str]:
        """Return the layer name of each input of a File Output node."""

    @abstractmethod
    def _get_data_pass_sources(self, scene: Scene) -> dict[str, NodeSocket]:
        """Return the sockets in the node group that carry the render passes, by pass name."""

    @abstractmethod
    def attach_tree(self, scene: Scene) -> None:
        """Make the node group produce the scene's composite, and disable the user's other outputs reversibly.

        What the user has connected after the group stays connected.
        """

    @abstractmethod
    def detach_tree(self, scene: Scene) -> None:
        """Remove the node group from the scene's compositing."""

    @abstractmethod
    def add_render_passes(self, builder: NodeTreeBuilder, scene: Scene) -> RenderPasses:
        """Add the node that supplies the render to the node group."""

    @abstractmethod
    def add_scale_to_render(self, builder: NodeTreeBuilder, image: NodeSocket) -> NodeSocket:
        """Stretch an image to the render's size."""

    @abstractmethod
    def add_movie_distortion(self, builder: NodeTreeBuilder, image: NodeSocket, clip: MovieClip) -> NodeSocket:
        """Apply the lens distortion of a clip's tracking camera."""

    @abstractmethod
    def set_layers_path(self, node: Node, path: str) -> None:
        """Set the path of a File Output node. Blender appends the frame number."""

    @abstractmethod
    def _add_group_inputs(self, tree: NodeTree) -> None:
        """Declare the inputs of a new node group."""

    @abstractmethod
    def _configure_layers(self, node: Node, layer_names: Iterable[str]) -> None:
        """Set a File Output node to 32-bit single-part multilayer EXR, and add an input for each missing layer."""

    @abstractmethod
    def _retarget_copy(self, scene: Scene, shared_tree: NodeTree) -> None:
        """Replace `shared_tree` with the scene's own node group, and point the owned nodes at the scene."""
