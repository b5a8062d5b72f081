"""Export HDRI: the light that the scene shows at the current frame."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import cast

import bpy
import numpy as np
from bpy.types import NodeSocketFloat, Scene

from ...model_runtime.errors import OutputError
from ...model_runtime.estimation.lighting_estimate import Estimate
from ...model_runtime.geometry.equirectangular import direction_to_angles, rotate_map, wrap_azimuth
from ...model_runtime.lighting.edits import DEFAULT_EDITS, Edits
from ...model_runtime.lighting.environment import Lighting, Sun
from ...model_runtime.serialization.hdri_export import write_light
from ..bpy_utils.colour_management import get_scene_from_rec709
from ..bpy_utils.node_updater import find_owned_node, has_user_nodes
from ..builders import sun_light
from ..data import scene_state
from ..data.properties import get_settings
from ..plate.camera_conversion import get_pose


@dataclass(frozen=True, eq=False)
class _DisplayedEstimate(Estimate):
    """An estimate with the lamp's actual sun and the world's strength, which the user can set without the sliders."""

    lamp_sun: Sun = field(kw_only=True)
    world_strength: float = field(kw_only=True)

    def lighting(self, edits: Edits = DEFAULT_EDITS) -> Lighting:
        lighting = super().lighting(edits)
        # A sky is stored relative to its sun's azimuth, and the world does not turn with the lamp.
        sky = rotate_map(lighting.sky, lighting.sun.azimuth - self.lamp_sun.azimuth)
        return Lighting(sky * self.world_strength, self.lamp_sun)


def _read_lamp(scene: Scene) -> Sun:
    settings = get_settings(scene)
    lamp = settings.lamp
    if lamp is None or lamp.hide_render or lamp.name not in scene.objects:
        return Sun(settings.sun_azimuth, settings.sun_elevation, np.full(3, sun_light.MIN_SUN_ENERGY))
    direction = get_pose(lamp)[:3, 2]
    azimuth, elevation = direction_to_angles(direction / np.linalg.norm(direction))
    scene_energy = np.multiply(lamp.data.color, lamp.data.energy * 2**lamp.data.exposure)
    energy = np.maximum(np.linalg.solve(get_scene_from_rec709(), scene_energy), sun_light.MIN_SUN_ENERGY)
    return Sun(float(wrap_azimuth(azimuth - settings.heading)), float(elevation), energy, lamp.data.angle)


def _get_displayed_estimate(scene: Scene) -> Estimate:
    estimate = scene_state.get_effective_estimate(scene)
    world = get_settings(scene).world
    background = find_owned_node(world.node_tree, "ShaderNodeBackground") if world else None
    strength = cast(NodeSocketFloat, background.inputs["Strength"]).default_value if background else 1.0
    values = {entry.name: getattr(estimate, entry.name) for entry in fields(estimate)}
    return _DisplayedEstimate(**values, lamp_sun=_read_lamp(scene), world_strength=strength)


@contextmanager
def _move_aside(path: Path) -> Iterator[None]:
    """Delete a file if the block succeeds. The block finds its path free."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as directory:
            backup_path = path.rename(Path(directory, path.name))
            try:
                yield
            except BaseException:
                backup_path.replace(path)
                raise
    except OSError as error:
        raise OutputError(f"cannot replace the file ({error.strerror}).", path) from error


def export_hdri(scene: Scene, path: Path, row_count: int, with_sun: bool, is_confirmed: bool = False) -> list[str]:
    """Write the lighting as an environment map, with its JSON report. Return warnings for the user.

    Args:
        scene: A scene with an estimate.
        path: The map's path.
        row_count: The map's height.
        with_sun: False leaves the sun to a lamp, whose values are in the report.
        is_confirmed: Whether the user has agreed to replace the file at `path`. That does not cover the report.
    """
    bpy.context.evaluated_depsgraph_get()  # Evaluates the lamp's drivers.
    estimate = _get_displayed_estimate(scene)
    with _move_aside(path) if is_confirmed and path.is_file() else nullcontext():
        write_light(path, estimate, scene_state.get_edits(scene), row_count, with_sun, get_settings(scene).heading)
    world = get_settings(scene).world
    if world is None or scene.world != world or has_user_nodes(world.node_tree):
        return [f"{path.name} has Deep Sky's sky, without your own world or world nodes."]
    return []
