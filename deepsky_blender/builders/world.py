"""The world's node tree: a low-resolution decoded sky, which edits replace, combined with a constant backdrop."""

from collections.abc import Callable
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import NodeSocket, Scene

from ...model_runtime.lighting.backdrop import Backdrop
from ...model_runtime.lighting.environment import SKY_ROW_COUNT
from ..bpy_utils.colour_management import create_data_image, get_scene_from_rec709
from ..bpy_utils.compat import get_node_tree
from ..bpy_utils.node_builder import NodeTreeBuilder
from ..bpy_utils.node_updater import update_node_tree
from ..bpy_utils.ownership import mark_owned, retain_if_last_reference
from ..data.properties import get_settings
from ..data.scene_objects import claim_datablocks, release_shader

ROTATION_NODE = "Sun Azimuth"
SKY_NODE = "Decoded Sky"
SKY_INDEX_NODE = "Sky Number"
SKY_COUNT_NODE = "Skies"
SKY_LEVEL_NODE = "Sky Level"
WHITE_GROUND_NODE = "White Ground"
_REQUIRED_NODES = (ROTATION_NODE, SKY_NODE, SKY_INDEX_NODE, SKY_COUNT_NODE, SKY_LEVEL_NODE, WHITE_GROUND_NODE)
_SAMPLE_MAP_RESOLUTION = 256
_IDENTITY_TOLERANCE = 2e-3


@dataclass(frozen=True)
class WorldSockets:
    """The world's intermediate outputs. Colours are linear Rec.709.

    Attributes:
        direction: The ray's unit direction in world space.
        radiance: The sky combined with the backdrop.
        open_sky: The sky without the backdrop.
        white_ground: The radiance of level, white, matte ground.
    """

    direction: NodeSocket
    radiance: NodeSocket
    open_sky: NodeSocket
    white_ground: NodeSocket


AddReflections = Callable[[NodeTreeBuilder, WorldSockets], NodeSocket]
"""Adds nodes to the world, and returns the radiance with detail for glossy rays."""


def is_world_intact(scene: Scene) -> bool:
    """Return whether the add-on's world exists and has the nodes that edits set."""
    world = get_settings(scene).world
    return world is not None and all(name in world.node_tree.nodes for name in _REQUIRED_NODES)


def activate_world(scene: Scene) -> None:
    """Make the add-on's world the scene's. The user's world is kept in `own_world`."""
    settings = get_settings(scene)
    if scene.world == settings.world:
        return
    if scene.world is not None:
        retain_if_last_reference(settings.own_world)
        settings.own_world = scene.world
    scene.world = settings.world


def build_world(scene: Scene, backdrop: Backdrop, add_reflections: AddReflections | None = None) -> None:
    """Rebuild the nodes of the add-on's world. A new world is activated; an existing one stays as active as it was."""
    settings = get_settings(scene)
    claim_datablocks(scene)
    if settings.world is None:
        world = mark_owned(bpy.data.worlds.new("Deep Sky"))
        get_node_tree(world).nodes.clear()
        world.cycles.sampling_method = "MANUAL"  # type: ignore[attr-defined]
        world.cycles.sample_map_resolution = _SAMPLE_MAP_RESOLUTION  # type: ignore[attr-defined]
        # EEVEE would otherwise extract a second sun from the sky's glow.
        world.sun_threshold = 0
        settings.world = world
        activate_world(scene)
    with update_node_tree(get_node_tree(settings.world)) as builder:
        _add_world_nodes(builder, backdrop, add_reflections)


def _add_world_nodes(builder: NodeTreeBuilder, backdrop: Backdrop, add_reflections: AddReflections | None) -> None:
    builder.begin_section("Rotation to the sun")
    direction = builder.add_node("ShaderNodeTexCoord").outputs["Generated"]
    sky_direction = builder.add_node("ShaderNodeMapping", {"Vector": direction}, ROTATION_NODE).outputs[0]
    open_sky = _add_sky_lookup(builder, sky_direction)

    builder.begin_section("Ground and skyline")
    detail = _add_environment_texture(builder, "Detail", backdrop.detail, sky_direction)
    reflectance = _add_environment_texture(builder, "Reflectance", backdrop.reflectance, sky_direction)
    white_ground = builder.combine_xyz(1, 1, 1, name=WHITE_GROUND_NODE)
    reflected_radiance = builder.add_vector_math("MULTIPLY", reflectance, white_ground)
    radiance = builder.add_vector_math("MULTIPLY_ADD", open_sky, detail, reflected_radiance)
    if add_reflections:
        radiance = add_reflections(builder, WorldSockets(direction, radiance, open_sky, white_ground))

    builder.begin_section("Output")
    scene_from_rec709 = get_scene_from_rec709()
    if not np.allclose(scene_from_rec709, np.eye(3), atol=_IDENTITY_TOLERANCE):
        radiance = builder.transform_vector(scene_from_rec709, radiance)
    background = builder.add_node("ShaderNodeBackground", {0: radiance}).outputs[0]
    builder.add_node("ShaderNodeOutputWorld", {0: background})


def _add_environment_texture(
    builder: NodeTreeBuilder, name: str, pixels: np.ndarray, direction: NodeSocket
) -> NodeSocket:
    image = create_data_image(f"Deep Sky {name}", pixels)
    return builder.add_node("ShaderNodeTexEnvironment", {0: direction}, name, image=image).outputs[0]


def _add_sky_lookup(builder: NodeTreeBuilder, direction: NodeSocket) -> NodeSocket:
    """Sample the sky atlas, a vertical stack of equirectangular hemispheres with one for each sky of an animation."""
    builder.begin_section("Sky")
    x, y, z = builder.separate_xyz(direction)
    u = builder.add_math("MULTIPLY_ADD", builder.add_math("ARCTAN2", y, x), -0.5 / np.pi, 0.5)
    v = builder.add_math("MULTIPLY", builder.add_math("ARCSINE", z), 2 / np.pi)
    # Clamping to the outer texel centres prevents interpolation into the neighbouring sky.
    half_texel = 0.5 / SKY_ROW_COUNT
    v = builder.add_node("ShaderNodeClamp", {0: v, 1: half_texel, 2: 1 - half_texel}).outputs[0]
    v = builder.add_math("ADD", v, 0, name=SKY_INDEX_NODE)
    v = builder.add_math("DIVIDE", v, 1, name=SKY_COUNT_NODE)
    normalized_sky = builder.add_node("ShaderNodeTexImage", {0: builder.combine_xyz(u, v, 0)}, SKY_NODE).outputs[0]
    return builder.add_vector_math("MULTIPLY", normalized_sky, 1, name=SKY_LEVEL_NODE)


def remove_world(scene: Scene) -> None:
    """Restore the user's world, unless the user has already replaced the add-on's."""
    settings = get_settings(scene)
    if settings.world and scene.world == settings.world:
        scene.world = settings.own_world
    release_shader(scene, "world")
    retain_if_last_reference(settings.own_world)
    settings.own_world = None
