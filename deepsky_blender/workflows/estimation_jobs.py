"""Estimate Lighting and Fit HDRI, as jobs that leave the lighting unchanged until their last step."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from bpy.types import Scene

from ...model_runtime.compositing.plate_estimation import encode_plate, estimate_plate, fit_panorama_file, load_models
from ...model_runtime.errors import DeepSkyError, WorkerError, prefix_errors
from ...model_runtime.estimation.lighting_estimate import Estimate
from ...model_runtime.geometry.camera import Viewpoint
from ...model_runtime.jobs import Job, Step
from ...model_runtime.multiview.exposure_drift import ExposureDrift
from ...model_runtime.multiview.shared_lighting import ViewEstimate, fuse_view_estimates, has_untracked_motion
from ...model_runtime.worker.dispatch import submit_call
from ..bpy_utils.camera_backgrounds import PlateDatablock, is_moving
from ..builders import composite_setup, shade_mask
from ..collection import photo_list
from ..data import scene_state
from ..data.addon_state import LIGHTING_STAGES, Stage
from ..data.properties import get_settings
from ..plate import camera_conversion, footage, plate_reader, proxies


@dataclass(frozen=True)
class _PlateEstimate:
    """The estimate at scene frame `key_frame`, and for a moving plate its exposure drift relative to that frame."""

    estimate: Estimate
    key_frame: int
    drift: ExposureDrift | None = None
    has_camera_motion: bool = False


def _find_known_viewpoint(scene: Scene) -> Viewpoint | None:
    return camera_conversion.get_plate_viewpoint(scene) if get_settings(scene).use_scene_camera else None


def _create_estimation_task(
    scene: Scene, plate: PlateDatablock, viewpoint: Viewpoint | None, frame: int | None = None
) -> Callable[[], ViewEstimate]:
    """Return a picklable function that estimates one frame."""
    read_plate = plate_reader.create_reader(scene, plate, frame)
    distortion = camera_conversion.get_lens(camera_conversion.get_user_camera(scene))
    return partial(estimate_plate, read_plate, distortion, viewpoint, get_settings(scene).use_metadata, plate.name)


def _estimate_still_job(scene: Scene, plate: PlateDatablock) -> Job[_PlateEstimate]:
    frame = scene.frame_current
    view_estimate = yield Step("Estimating", _create_estimation_task(scene, plate, _find_known_viewpoint(scene)))
    return _PlateEstimate(view_estimate.estimate, frame)


def _estimate_shot_job(scene: Scene, plate: PlateDatablock) -> Job[_PlateEstimate]:
    """Fuse the sampled frames, skipping unreadable ones. The key frame is the sample nearest to the current frame.

    A painted shade mask is projected from the key frame, which then stays as it is.
    """
    settings = get_settings(scene)
    frames = footage.get_sampled_frames(scene)
    preferred_frame = scene.frame_current
    if shade_mask.is_painted(settings.shade_mask) and settings.composite_plate == plate:
        preferred_frame = settings.key_frame
        frames = sorted({*frames, preferred_frame})
    view_estimates: dict[int, ViewEstimate] = {}
    errors = []
    for sample_number, frame in enumerate(frames, 1):
        with footage.evaluate_at_frame(scene, frame if settings.use_scene_camera else scene.frame_current):
            viewpoint = _find_known_viewpoint(scene)
        try:
            task = _create_estimation_task(scene, plate, viewpoint, frame)
            view_estimates[frame] = yield Step(f"Frame {sample_number} of {len(frames)}", task)
        except WorkerError:
            raise
        except DeepSkyError as error:
            errors.append(error)
    if not view_estimates:
        raise errors[0]
    estimates = yield Step("Comparing the frames", partial(fuse_view_estimates, list(view_estimates.values())))
    drift = ExposureDrift.from_noisy_gains(list(view_estimates), np.array([estimate.gain for estimate in estimates]))
    key_frame = min(view_estimates, key=lambda frame: abs(frame - preferred_frame))
    key_estimate = replace(estimates[drift.frames.index(key_frame)], gain=drift.get_gain(key_frame))
    has_motion = has_untracked_motion(list(view_estimates.values()))
    return _PlateEstimate(key_estimate, key_frame, drift.normalize_at_frame(key_frame), has_motion)


def get_plate_warnings(scene: Scene) -> list[str]:
    """Return what the user should know about a plate that can be estimated nevertheless."""
    return footage.describe_gaps(scene)


def start_loading_models() -> None:
    """Have the worker load the networks, without waiting for it. The estimate reports any error."""
    submit_call(load_models)


def start_encoding_plate(scene: Scene) -> None:
    """Have the worker run the backbone on a still plate, so that Estimate Lighting finds most of its work done."""
    with suppress(DeepSkyError):
        start_loading_models()
        plate = plate_reader.get_plate(scene)
        if not is_moving(plate):
            distortion = camera_conversion.get_lens(camera_conversion.get_user_camera(scene))
            read_plate = plate_reader.create_reader(scene, plate)
            submit_call(partial(encode_plate, read_plate, distortion, _find_known_viewpoint(scene)))


def estimate_lighting_job(scene: Scene) -> Job[list[str]]:
    """Estimate the plate's lighting and apply it to the scene, with all sliders reset. Return warnings for the user."""
    settings = get_settings(scene)
    plate = plate_reader.get_plate(scene)
    photo_list.sync_active_photo(scene)
    result = yield from (_estimate_shot_job(scene, plate) if is_moving(plate) else _estimate_still_job(scene, plate))
    with footage.evaluate_at_frame(scene, result.key_frame):
        viewpoint = _find_known_viewpoint(scene)
        if viewpoint:
            settings.heading = viewpoint.heading
        elif not settings.is_camera_corrected:
            settings.heading = camera_conversion.get_default_heading(scene)
    settings.has_camera_motion = result.has_camera_motion
    settings.key_frame = result.key_frame
    scene_state.set_drift(scene, result.drift)
    proxies.refresh_background(scene)
    composite_setup.apply_estimate(scene, result.estimate)
    return get_plate_warnings(scene)


def fit_hdri_job(scene: Scene, path: Path) -> Job[None]:
    """Fit an editable sky to a panorama and apply it to the scene. An existing estimate's camera is kept."""
    with prefix_errors(path):
        estimate = yield Step("Fitting", partial(fit_panorama_file, path))
    settings = get_settings(scene)
    if settings.token:
        estimate = replace(estimate, camera=scene_state.get_estimate(scene).camera)
    else:
        settings.heading = camera_conversion.get_heading(scene.camera) if scene.camera else 0.0
    # The panorama's centre faces +X, as it does in an Environment Texture.
    composite_setup.apply_estimate(
        scene, estimate.rotate_azimuth(np.pi / 2 - settings.heading), stages=LIGHTING_STAGES | Stage.WORLD_OUTPUT
    )
