"""What each button does to a scene. Operators and headless commands both call these functions.

Image points are (u, v) in [0, 1], measured from the top left of the upright plate.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from bpy.types import MovieClip, Object, Scene

from ...model_runtime.errors import DeepSkyError, ValidationError
from ...model_runtime.estimation import corrections
from ...model_runtime.estimation.plate import Plate
from ...model_runtime.geometry.camera import Viewpoint
from ...model_runtime.jobs import Job, run_job
from ..bpy_utils.camera_backgrounds import PlateDatablock, is_moving
from ..bpy_utils.ownership import is_owned, purge_unused
from ..builders import composite_setup, object_placement, object_roles, render_settings, sun_light, surface_picking
from ..collection import farm_scenes, photo_list
from ..data import other_lamps, scene_state
from ..data.addon_state import LIGHTING_STAGES, PLATE_STAGES, Stage
from ..data.output_properties import FINISH_SLIDER_NAMES
from ..data.properties import get_settings
from ..data.scene_objects import claim_datablocks, remove_collection
from ..data.setting_overrides import override_setting
from ..plate import footage, plate_reader, plate_selection
from ..plate.camera_conversion import get_plate_viewpoint
from .estimation_jobs import estimate_lighting_job

ImagePoint = tuple[float, float]

_SUN_DIRECTION_SLIDERS = ("sun_azimuth", "sun_elevation")
_FINISH_STORAGE = {"finish_grain": "grain_override", "finish_softness": "softness_override"}


def choose_plate(scene: Scene, path: Path, is_sequence: bool = False) -> None:
    """Set the plate and the render's resolution. A moving plate also sets the frame range and frame rate."""
    settings = get_settings(scene)
    plate_selection.set_plate(scene, path, is_sequence)
    plate = plate_reader.get_plate(scene)
    settings.quarters = 0
    settings.is_camera_corrected = False
    settings.has_camera_motion = False
    scene_state.set_drift(scene, None)
    if is_moving(plate):
        _match_frame_range(scene, plate)
    if settings.has_composite:
        composite_setup.run_stages(scene, PLATE_STAGES)
    else:
        render_settings.set_resolution(scene, plate_reader.get_header(plate))


def _match_frame_range(scene: Scene, plate: PlateDatablock) -> None:
    timing = footage.get_timing(scene)
    override_setting(scene, "frame_start", timing.start_frame)
    override_setting(scene, "frame_end", timing.end_frame)
    if isinstance(plate, MovieClip) and plate.source == "MOVIE":
        override_setting(scene, "render.fps", round(plate.fps))
        override_setting(scene, "render.fps_base", round(plate.fps) / plate.fps)
    get_settings(scene).key_frame = timing.start_frame


def set_up_composite(scene: Scene) -> list[str]:
    return run_job(set_up_composite_job(scene))


def set_up_composite_job(scene: Scene) -> Job[list[str]]:
    """Run every composite stage, after estimating the lighting if there is no estimate. Return warnings."""
    warnings: list[str] = []
    if not get_settings(scene).token:
        warnings += yield from estimate_lighting_job(scene)
    photo_list.sync_active_photo(scene)
    inputs = yield from composite_setup.analyze_plate_job(scene)
    composite_setup.set_up_composite(scene, analyzed_inputs=inputs)
    if lamps := other_lamps.switch_off_lamps(scene):
        warnings.append(
            f"Switched off {_format_names(lamps)}, so that only the plate's light is left. Remove undoes this."
        )
    if lamps := other_lamps.get_active_lamps(scene):
        warnings.append(f"Light from {_format_names(lamps)} is still added to the plate's light.")
    if sum(layer.use for layer in scene.view_layers) > 1:
        warnings.append("Several view layers are rendered. Only the one that is active now is composited.")
    return warnings


def _format_names(objects: Iterable[Object]) -> str:
    return ", ".join(repr(member.name) for member in objects)


def remove_all(scene: Scene) -> None:
    """Remove everything that the add-on added, and restore the user's world, camera, lamps and settings."""
    claim_datablocks(scene)
    farm_scenes.remove_farm_scenes(scene)
    photo_list.clear_photos(scene)
    composite_setup.remove_composite(scene)
    other_lamps.restore_lamps(scene)
    sun_light.remove_lighting(scene)
    remove_collection(scene)
    purge_unused()


def reset_slider(scene: Scene, slider_name: str) -> None:
    if slider_name in FINISH_SLIDER_NAMES:
        get_settings(scene).property_unset(_FINISH_STORAGE.get(slider_name, slider_name))
        if get_settings(scene).has_composite:
            composite_setup.run_stages(scene, Stage.FINISH)
        return
    default_edits = scene_state.get_default_edits(scene_state.get_estimate(scene))
    setattr(get_settings(scene), slider_name, getattr(default_edits, slider_name))


def switch_sun(scene: Scene) -> None:
    """Move the sun to the second mode of its distribution."""
    estimate = scene_state.get_estimate(scene)
    other_direction = corrections.other_sun(estimate)
    if other_direction is None:
        raise ValidationError("No second direction is plausible for this plate.")
    composite_setup.apply_estimate(scene, estimate.corrected(*other_direction), _SUN_DIRECTION_SLIDERS, LIGHTING_STAGES)


def describe_shadow(scene: Scene, image_points: Sequence[ImagePoint]) -> str:
    """Return the sun direction that `match_shadow` would find, as text. It is empty if there is no solution."""
    try:
        rays = get_plate_viewpoint(scene).get_rays(image_points)
        azimuth_deg, elevation_deg = np.degrees(corrections.compute_sun_from_shadow(rays))
    except DeepSkyError:
        return ""
    return f"  (sun at {azimuth_deg:.0f}°, {elevation_deg:.0f}° high)"


def match_shadow(scene: Scene, image_points: Sequence[ImagePoint]) -> None:
    """Set the sun's direction from a vertical object's foot, its top and its shadow's tip."""
    estimate = scene_state.get_estimate(scene)
    viewpoint = get_plate_viewpoint(scene)
    foot, top, tip = image_points
    matched = corrections.match_shadow(replace(estimate, camera=viewpoint.camera), foot, top, tip, viewpoint.aspect)
    get_settings(scene).heading = viewpoint.heading
    composite_setup.apply_estimate(scene, matched, _SUN_DIRECTION_SLIDERS, LIGHTING_STAGES)


def match_shade(scene: Scene, image_points: Sequence[ImagePoint]) -> None:
    """Set the balance of sun and sky from a sunlit point and a shaded point on the same ground."""
    settings = get_settings(scene)
    estimate = scene_state.get_estimate(scene).corrected(settings.sun_azimuth, settings.sun_elevation)
    decoded_image = plate_reader.create_reader(scene, plate_reader.get_plate(scene))()
    sunlit_point, shaded_point = image_points
    matched = corrections.match_shade(estimate, Plate(decoded_image.pixels), sunlit_point, shaded_point)
    reset_sliders = (*_SUN_DIRECTION_SLIDERS, "sun_intensity", "sun_reveal")
    composite_setup.apply_estimate(scene, matched, reset_sliders, LIGHTING_STAGES)


def get_estimated_viewpoint(scene: Scene) -> Viewpoint:
    """Return the plate's viewpoint, or raise if it is the user's camera, which a correction must not change."""
    if get_settings(scene).use_scene_camera:
        raise ValidationError("This would move your own camera. Turn off Use Scene Camera first.")
    return get_plate_viewpoint(scene)


def set_horizon(scene: Scene, image_points: Sequence[ImagePoint]) -> None:
    """Set the estimated camera's pitch and roll from two points on the horizon."""
    estimate = scene_state.get_estimate(scene)
    aspect = get_estimated_viewpoint(scene).aspect
    camera = composite_setup.get_corrected_camera(scene).with_horizon(np.array(image_points), aspect)
    get_settings(scene).is_camera_corrected = True
    composite_setup.apply_estimate(scene, replace(estimate, camera=camera), (), Stage.CAMERA_POSE | LIGHTING_STAGES)


def set_scale(scene: Scene, image_points: Sequence[ImagePoint], length: float) -> list[str]:
    """Set Eye Height so that two points on the ground are `length` scene units apart. Return warnings."""
    first, second = get_estimated_viewpoint(scene).unproject_to_ground(image_points)
    distance = float(np.linalg.norm(first - second))
    if distance < object_placement.MIN_POINT_DISTANCE:
        raise ValidationError("The two points are the same. Click both ends of the length.")
    settings = get_settings(scene)
    settings.eye_height *= length / distance
    return [] if settings.has_composite else set_up_composite(scene)


def place_objects(scene: Scene, objects: Iterable[Object], image_point: ImagePoint | None) -> None:
    """Place the user's objects on what `image_point` shows, or on open ground in the lower middle if it is None."""
    viewpoint = get_plate_viewpoint(scene)
    if image_point:
        position = surface_picking.pick_position(scene, viewpoint, image_point)
    else:
        position = surface_picking.find_open_position(scene, viewpoint)
    claim_datablocks(scene)
    movable_objects = [member for member in objects if not is_owned(member) and member.type != "CAMERA"]
    object_placement.place_objects(movable_objects, position)


def add_reference_balls(scene: Scene) -> None:
    viewpoint = get_plate_viewpoint(scene)
    object_placement.add_reference_balls(scene, viewpoint, surface_picking.find_open_position(scene, viewpoint))


def draw_catcher(scene: Scene, image_points: Sequence[ImagePoint], tilt: float, step_count: int) -> None:
    claim_datablocks(scene)
    object_placement.add_catcher(scene, get_plate_viewpoint(scene), image_points, tilt, step_count)


def set_role(scene: Scene, objects: Iterable[Object], role: object_roles.Role) -> None:
    """Make the user's meshes among `objects` shadow catchers, holdouts or ordinary objects."""
    claim_datablocks(scene)
    mesh_objects = [member for member in objects if member.type == "MESH" and not is_owned(member)]
    if not mesh_objects:
        raise ValidationError("No mesh is selected. Select one first.")
    for mesh_object in mesh_objects:
        object_roles.set_role(scene, mesh_object, role)
