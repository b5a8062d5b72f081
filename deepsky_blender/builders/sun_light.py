"""Writing the scene's lighting to the world's nodes and the sun lamp."""

from collections.abc import Sequence
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import NodeSocket, Object, Scene, bpy_struct
from numpy.typing import ArrayLike

from ...model_runtime.lighting.backdrop import compute_white_ground_radiance
from ...model_runtime.lighting.environment import Lighting
from ..bpy_utils.baked_curves import assign_unless_animated, make_actions_single_user, remove_baked_curves
from ..bpy_utils.colour_management import create_data_image, get_scene_from_rec709
from ..bpy_utils.ownership import purge_unused
from ..data.properties import get_settings
from ..data.scene_objects import claim_datablocks, ensure_object, remove_object
from ..data.scene_state import get_effective_lighting, get_estimate
from . import world

_UNDO_IMAGE_COUNT = 32
MIN_SUN_ENERGY = 1e-12


@dataclass(frozen=True)
class PropertyValue:
    """A value to assign or to keyframe."""

    owner: bpy_struct
    property_name: str
    value: ArrayLike

    def assign(self) -> None:
        assign_unless_animated(self.owner, self.property_name, self.value)


def ensure_lamp(scene: Scene) -> Object:
    return ensure_object(scene, "lamp", lambda: bpy.data.lights.new("Deep Sky Sun", "SUN"))


def rebuild_lighting(scene: Scene, add_reflections: world.AddReflections | None = None) -> None:
    """Rebuild the world for the stored estimate, and update it and the lamp."""
    claim_datablocks(scene)
    _remove_baked_lighting(scene)
    world.build_world(scene, get_estimate(scene).backdrop, add_reflections)
    update_lighting(scene)
    purge_unused()


def update_lighting(scene: Scene) -> None:
    """Set the world and the lamp to the sliders' values at the current frame."""
    lighting = get_effective_lighting(scene)
    load_skies(scene, [lighting.sky])
    for property_value in compute_property_values(scene, lighting, sky_index=0):
        property_value.assign()


def _remove_baked_lighting(scene: Scene) -> None:
    """Remove the baked keyframes from the lamp and the world, and keep the user's keyframes and drivers."""
    settings = get_settings(scene)
    if not settings.baked:
        return
    settings.baked = ""
    datablocks = [settings.lamp, settings.lamp.data] if settings.lamp else []
    if settings.world:
        datablocks.append(settings.world.node_tree)
    make_actions_single_user(datablocks)
    for datablock in datablocks:
        remove_baked_curves(datablock)


def load_skies(scene: Scene, skies: Sequence[np.ndarray]) -> None:
    """Fill the world's sky atlas, after ensuring that the world and the lamp exist and have no baked keyframes.

    Args:
        scene: A scene with an estimate.
        skies: Upper hemispheres of shape (H, W, 3). Each is stored divided by its mean colour.
    """
    settings = get_settings(scene)
    ensure_lamp(scene)
    _remove_baked_lighting(scene)
    if not world.is_world_intact(scene):
        world.build_world(scene, get_estimate(scene).backdrop)
    atlas = np.concatenate([sky / sky.mean((0, 1)) for sky in reversed(skies)])
    # The viewport updates for a new image, but not for new pixels in an existing one. Undo needs the earlier images.
    nodes = settings.world.node_tree.nodes
    nodes[world.SKY_NODE].image = create_data_image("Deep Sky", atlas)
    nodes[world.SKY_COUNT_NODE].inputs[1].default_value = len(skies)
    purge_unused(_UNDO_IMAGE_COUNT)


def compute_property_values(scene: Scene, lighting: Lighting, sky_index: int) -> list[PropertyValue]:
    """Return the node and lamp values that show `lighting`, whose sky is at `sky_index` in the atlas."""
    settings = get_settings(scene)
    nodes = settings.world.node_tree.nodes
    lamp = settings.lamp
    sun = lighting.sun
    world_azimuth = settings.heading + sun.azimuth
    energy = np.maximum(get_scene_from_rec709() @ sun.energy, MIN_SUN_ENERGY)
    socket_values: list[tuple[NodeSocket, ArrayLike]] = [
        # An environment texture's centre faces +X, a quarter turn clockwise from azimuth 0.
        (nodes[world.ROTATION_NODE].inputs["Rotation"], (0, 0, world_azimuth - np.pi / 2)),
        (nodes[world.SKY_INDEX_NODE].inputs[1], sky_index),
        (nodes[world.SKY_LEVEL_NODE].inputs[1], lighting.sky.mean((0, 1))),
        *zip(nodes[world.WHITE_GROUND_NODE].inputs, compute_white_ground_radiance(lighting)),
    ]
    return [
        *(PropertyValue(socket, "default_value", value) for socket, value in socket_values),
        PropertyValue(lamp, "rotation_euler", (sun.elevation - np.pi / 2, 0, -world_azimuth)),
        PropertyValue(lamp.data, "energy", energy.max()),
        PropertyValue(lamp.data, "color", energy / energy.max()),
        PropertyValue(lamp.data, "angle", sun.width),
    ]


def remove_lighting(scene: Scene) -> None:
    """Remove the add-on's world and lamp, and clear the stored estimate."""
    claim_datablocks(scene)
    _remove_baked_lighting(scene)
    world.remove_world(scene)
    remove_object(scene, "lamp")
    for property_name in ("estimate", "token", "drift"):
        setattr(get_settings(scene), property_name, "")
