"""Set Up Composite, as stages that each build one part of the scene and can each run alone."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial

from bpy.types import Object, Scene
from mathutils import Matrix

from ...model_runtime.errors import prefix_errors
from ...model_runtime.estimation.lighting_estimate import Estimate
from ...model_runtime.estimation.reflection_map import REFLECTION_MAP_WIDTH, match_reflection_map
from ...model_runtime.estimation.surroundings import estimate_surroundings
from ...model_runtime.geometry.camera import Camera
from ...model_runtime.jobs import Job, Step
from ...model_runtime.lighting.backdrop import compute_white_ground_radiance
from ...model_runtime.reconstruction.main_direction import find_main_direction
from ...model_runtime.reconstruction.proxy_mesh import Proxy
from ...model_runtime.worker.dispatch import PendingCall, await_earlier_calls
from ..bpy_utils.camera_backgrounds import find_plate, is_moving
from ..bpy_utils.colour_management import get_image_size
from ..bpy_utils.ownership import purge_unused
from ..data.addon_state import LIGHTING_STAGES, PLATE_STAGES, SET_UP_STAGES, Stage
from ..data.light_properties import SLIDER_NAMES
from ..data.properties import get_settings
from ..data.scene_objects import claim_datablocks
from ..data.scene_state import get_estimate, store_estimate
from ..data.setting_overrides import restore_settings
from ..plate import camera_conversion, plate_reader, proxies
from . import (
    compositor_nodes,
    object_roles,
    occlusion_matte,
    projection,
    proxy_geometry,
    render_settings,
    scene_scale,
    shade_mask,
    shadow_catcher,
    sun_light,
    world,
    world_axes,
)
from .composite_inputs import CompositeInputs, read_composite_inputs
from .compositor_backends import BACKEND
from .geometry_inputs import stack_radiance, start_proxy

_FOV_TOLERANCE = 1e-4
"""Relative. It covers the single precision of a camera's lens."""


def _set_up_camera(scene: Scene, inputs: CompositeInputs) -> None:
    camera_conversion.set_up_camera(scene, inputs.viewpoint)


def _set_up_camera_pose(scene: Scene, inputs: CompositeInputs) -> None:
    """Move the matched camera, if there is one, and keep its lens."""
    if matched_camera := get_settings(scene).camera:
        matched_camera.matrix_world = Matrix(inputs.viewpoint.pose.tolist())


def _set_up_reflections(scene: Scene, inputs: CompositeInputs) -> None:
    """Rebuild the world, with the chosen HDRI, or else the plate and procedural surroundings, for glossy rays."""
    if image := get_settings(scene).reflection_image:
        panorama = plate_reader.create_file_reader(image, size=REFLECTION_MAP_WIDTH)().pixels
        with prefix_errors(image.name):
            reflectances = match_reflection_map(panorama, inputs.estimate)
        sun_light.rebuild_lighting(scene, partial(projection.add_map_reflections, reflectances=reflectances))
        return
    reflectances = inputs.pixels / compute_white_ground_radiance(inputs.estimate.get_hemisphere())
    surroundings = estimate_surroundings(inputs.estimate, inputs.viewpoint, reflectances, inputs.layers.sky)
    add_reflections = partial(
        projection.add_reflections, viewpoint=inputs.viewpoint, reflectances=reflectances, surroundings=surroundings
    )
    sun_light.rebuild_lighting(scene, add_reflections)


def _set_up_ground(scene: Scene, inputs: CompositeInputs) -> None:
    nadir_albedo = inputs.estimate.backdrop.reflectance[-1].mean(0)
    shadow_catcher.build_ground(scene, inputs.viewpoint, inputs.layers.albedo, nadir_albedo)


def _set_up_shade(scene: Scene, inputs: CompositeInputs) -> None:
    mask = shade_mask.ensure_shade_mask(scene, inputs.shade, inputs.plate)
    other_views = [(view.viewpoint, view.shade) for view in inputs.other_views]
    shadow_catcher.build_canopy(scene, inputs.viewpoint, mask, other_views)


def _set_up_proxy(scene: Scene, inputs: CompositeInputs, proxy_call: PendingCall[Proxy] | None) -> None:
    if proxy_call is None:
        proxy_geometry.remove_proxy(scene)
        return
    matte = None if inputs.other_views else occlusion_matte.find_matte(inputs.plate)
    proxy_geometry.build_proxy_objects(scene, inputs.viewpoint, proxy_call.get_result(), stack_radiance(inputs), matte)


def _set_up_resolution(scene: Scene, inputs: CompositeInputs) -> None:
    render_settings.set_resolution(scene, inputs.decoded_image.header)


def _set_up_render_settings(scene: Scene, inputs: CompositeInputs) -> None:
    render_settings.apply_render_settings(scene, is_moving(inputs.plate))


def _set_up_compositor(scene: Scene, inputs: CompositeInputs) -> None:
    statistics = inputs.finish_call.get_result()
    compositor_nodes.build_compositor(scene, inputs.plate, inputs.viewpoint, statistics, inputs.is_display_referred)
    get_settings(scene).composite_plate = inputs.plate


_UPDATE_FUNCTIONS: dict[Stage, tuple[Callable[[Scene], bool], Stage]] = {
    Stage.SCALE: (scene_scale.apply_eye_height, Stage.GROUND | Stage.SHADE),
    Stage.GLOSS: (shadow_catcher.update_gloss, Stage.GROUND),
    Stage.SHADE_VISIBILITY: (shadow_catcher.update_shade_visibility, Stage.SHADE),
    Stage.PROXY_VISIBILITY: (proxy_geometry.update_visibility, Stage.PROXY),
    Stage.FINISH: (compositor_nodes.update_finish, Stage.COMPOSITOR),
    Stage.MATTE: (compositor_nodes.update_matte, Stage.COMPOSITOR),
    Stage.LAYERS: (compositor_nodes.update_layers, Stage.COMPOSITOR),
}
"""For each stage that only sets values: its function, and the stages to run if that finds something missing."""
_BUILD_FUNCTIONS: dict[Stage, Callable[[Scene, CompositeInputs], None]] = {
    Stage.CAMERA: _set_up_camera,
    Stage.CAMERA_POSE: _set_up_camera_pose,
    Stage.REFLECTIONS: _set_up_reflections,
    Stage.WORLD_OUTPUT: lambda scene, _inputs: world.activate_world(scene),
    Stage.GROUND: _set_up_ground,
    Stage.SHADE: _set_up_shade,
    Stage.RESOLUTION: _set_up_resolution,
    Stage.RENDER_SETTINGS: _set_up_render_settings,
    Stage.COMPOSITOR: _set_up_compositor,
    Stage.COMPOSITOR_OUTPUT: lambda scene, _inputs: compositor_nodes.attach_compositor(scene),
}


def _start_analysis(scene: Scene, stages: Stage, inputs: CompositeInputs) -> None:
    """Submit the work that `stages` will wait for."""
    if stages & (Stage.GROUND | Stage.SHADE):
        _ = inputs.layers_call
    is_still = not is_moving(inputs.plate)
    if Stage.PROXY in stages and get_settings(scene).use_geometry and is_still:
        _ = inputs.reconstruction_call
    if Stage.COMPOSITOR in stages:
        _ = inputs.finish_call
        if is_still:
            # Blender decodes the plate when a compositor node gets it. Doing so now overlaps that with the worker.
            get_image_size(proxies.get_plate_image(inputs.plate).datablock)


def _build_stages(scene: Scene, stages: Stage, inputs: CompositeInputs, should_align_axes: bool = False) -> None:
    """Run the stages that read the plate. The proxy comes last, since the worker meshes it during the others.

    `should_align_axes` first turns the viewpoint to the plate's main direction, which all stages must then follow.
    """
    _start_analysis(scene, stages, inputs)
    if should_align_axes:
        world_axes.align_axes(scene, find_main_direction(inputs.pixels, inputs.reconstruction))
        inputs.viewpoint = camera_conversion.get_plate_viewpoint(scene)
    proxy_call = start_proxy(scene, inputs) if Stage.PROXY in stages and get_settings(scene).use_geometry else None
    for stage, build_stage in _BUILD_FUNCTIONS.items():
        if stage in stages:
            build_stage(scene, inputs)
    if Stage.PROXY in stages:
        _set_up_proxy(scene, inputs, proxy_call)
    scene_scale.extend_clip_range(scene)
    purge_unused()


def _update_values(scene: Scene, stages: Stage) -> Stage:
    """Run the stages that only set values. Return `stages` with those that this shows to be necessary."""
    claim_datablocks(scene)
    BACKEND.claim_tree(scene)
    for stage, (update_values, fallback_stages) in _UPDATE_FUNCTIONS.items():
        if stage in stages and not update_values(scene):
            stages |= fallback_stages
    if stages & (Stage.CAMERA | Stage.CAMERA_POSE):
        stages |= Stage.PROXY
    return stages


def run_stages(scene: Scene, stages: Stage) -> None:
    """Run the given stages on a scene that has a plate and an estimate."""
    stages = _update_values(scene, stages)
    if any(stage in stages for stage in (*_BUILD_FUNCTIONS, Stage.PROXY)):
        _build_stages(scene, stages, read_composite_inputs(scene))


def set_up_composite(
    scene: Scene, unplaced_objects: Collection[Object] = (), analyzed_inputs: CompositeInputs | None = None
) -> None:
    """Run every stage.

    Args:
        scene: Has a plate and an estimate.
        unplaced_objects: Those that the caller will position afterwards.
        analyzed_inputs: The result of `analyze_plate_job`, if that has run.
    """
    claim_datablocks(scene)
    scene_scale.set_default_eye_height(scene)
    should_align_axes = world_axes.can_align_axes(scene, unplaced_objects)
    stages = _update_values(scene, SET_UP_STAGES)
    inputs = read_composite_inputs(scene)
    if analyzed_inputs:
        inputs.adopt_calls(analyzed_inputs)
    _build_stages(scene, stages, inputs, should_align_axes)
    get_settings(scene).has_composite = True


def analyze_plate_job(scene: Scene) -> Job[CompositeInputs]:
    """Wait for the networks that `set_up_composite` needs, without changing the scene."""
    inputs = read_composite_inputs(scene)
    _start_analysis(scene, SET_UP_STAGES | Stage.PROXY, inputs)
    yield Step("Finding the plate's geometry", await_earlier_calls)
    return inputs


def get_corrected_camera(scene: Scene) -> Camera:
    """Return the stored estimate's camera, with the matched camera's field of view if the user has changed that."""
    camera = get_estimate(scene).camera
    settings = get_settings(scene)
    if settings.camera is None or settings.use_scene_camera:
        return camera
    fov = camera_conversion.get_camera_data(settings.camera).angle_x
    return camera if math.isclose(fov, camera.fov, rel_tol=_FOV_TOLERANCE) else replace(camera, fov=fov)


def _merge_new_estimate(scene: Scene, estimate: Estimate) -> tuple[Estimate, Stage]:
    """Return a new estimate of the plate with the user's camera corrections, and the stages that it invalidates."""
    settings = get_settings(scene)
    stages = LIGHTING_STAGES | Stage.WORLD_OUTPUT | Stage.CAMERA_POSE
    if settings.has_composite and settings.composite_plate != find_plate(scene, scene.camera):
        settings.is_camera_corrected = False
        return estimate, stages | PLATE_STAGES
    if not settings.token or settings.use_scene_camera == bool(settings.camera):
        stages |= Stage.CAMERA | Stage.COMPOSITOR
    if not settings.token or settings.use_scene_camera:
        return estimate, stages
    camera = get_corrected_camera(scene)
    if camera.fov != get_estimate(scene).camera.fov:
        settings.is_camera_corrected = True
    if settings.is_camera_corrected:
        return replace(estimate, camera=camera), stages
    if not math.isclose(estimate.camera.fov, camera.fov, rel_tol=_FOV_TOLERANCE):
        stages |= Stage.CAMERA
    return estimate, stages


def apply_estimate(
    scene: Scene, estimate: Estimate, reset_sliders: Iterable[str] = SLIDER_NAMES, stages: Stage | None = None
) -> None:
    """Store an estimate and light the scene with it.

    Args:
        scene: The scene to light.
        estimate: Replaces the stored estimate.
        reset_sliders: The sliders to set to the new estimate's defaults.
        stages: For a correction, the stages to rerun if the scene has a composite; the world is always rebuilt.
            None means a new estimate of the plate, which also sets the default Eye Height.
    """
    settings = get_settings(scene)
    claim_datablocks(scene)
    is_new_estimate = stages is None
    if stages is None:
        estimate, stages = _merge_new_estimate(scene, estimate)
    store_estimate(scene, estimate, reset_sliders)
    if is_new_estimate:
        scene_scale.set_default_eye_height(scene)
    if settings.has_composite and scene.camera:
        run_stages(scene, stages | Stage.SCALE | Stage.REFLECTIONS)
        return
    scene_scale.apply_eye_height(scene)
    sun_light.rebuild_lighting(scene)
    if Stage.WORLD_OUTPUT in stages:
        world.activate_world(scene)


def remove_composite(scene: Scene) -> None:
    """Remove what the stages added, except for the world and the lamp, and restore the user's settings."""
    settings = get_settings(scene)
    claim_datablocks(scene)
    compositor_nodes.remove_compositor(scene)
    restore_settings(scene)
    camera_conversion.restore_user_camera(scene)
    object_roles.restore_roles(scene)
    shadow_catcher.remove_planes(scene)
    proxy_geometry.remove_proxy(scene)
    shade_mask.release_shade_mask(scene)
    occlusion_matte.release_mattes()
    settings.composite_plate = None
    settings.is_camera_corrected = False
    settings.has_composite = False
