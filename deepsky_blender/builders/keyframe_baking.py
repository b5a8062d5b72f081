"""Baking of animated sliders and exposure drift into keyframes and a sky atlas, which render without the add-on."""

import hashlib
import math
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Scene

from ...model_runtime.lighting.edits import Edits
from ...model_runtime.lighting.environment import Lighting
from ...model_runtime.limits import EDIT_LIMITS
from ..bpy_utils.compat import get_fcurves
from ..bpy_utils.keyframes import insert_keyframes
from ..bpy_utils.ownership import purge_unused
from ..data.light_properties import SLIDER_NAMES
from ..data.properties import get_settings
from ..data.scene_state import get_drift, get_edits, get_estimate
from . import sun_light

_MAX_SKY_COUNT = 500
"""Keeps the atlas within the GPU texture limit of 16,384 rows. Beyond it, consecutive skies share one entry."""
_MAX_EXTRA_FRAME_COUNT = 1000
"""How far the bake extends beyond each end of the scene's range to include keyframes."""


def _evaluate_animated_edits(scene: Scene) -> dict[int, Edits]:
    """Return the edits at each frame of the scene's range, extended to their keyframes; empty if none is animated."""
    sliders_by_path = {f"deepsky.{name}": name for name in SLIDER_NAMES}
    fcurves = {
        sliders_by_path[fcurve.data_path]: fcurve
        for fcurve in get_fcurves(scene) or ()
        if fcurve.data_path in sliders_by_path and not fcurve.mute
    }
    if not fcurves:
        return {}
    static_edits = get_edits(scene)

    def evaluate_edits(frame: int) -> Edits:
        values: dict[str, Any] = {
            name: float(np.clip(fcurve.evaluate(frame), *EDIT_LIMITS[name])) for name, fcurve in fcurves.items()
        }
        return replace(static_edits, **values)

    # The range must not depend on the current frame, or every frame outside it would cause a bake.
    frames = [scene.frame_start, scene.frame_end, *(get_drift(scene).frames if get_settings(scene).drift else ())]
    if scene.use_preview_range:
        frames += [scene.frame_preview_start, scene.frame_preview_end]
    frames += [round(frame) for fcurve in fcurves.values() if fcurve.keyframe_points for frame in fcurve.range()[:]]
    first_frame = max(min(frames), scene.frame_start - _MAX_EXTRA_FRAME_COUNT)
    last_frame = min(max(frames), scene.frame_end + _MAX_EXTRA_FRAME_COUNT)
    return {frame: evaluate_edits(frame) for frame in range(first_frame, last_frame + 1)}


def bake_if_changed(scene: Scene) -> None:
    """Bake the lighting if the estimate, the sliders' keyframes or the drift have changed since the last bake."""
    settings = get_settings(scene)
    edits_by_frame = _evaluate_animated_edits(scene)
    has_animated_sliders = bool(edits_by_frame)
    if settings.drift and not has_animated_sliders:
        edits_by_frame = dict.fromkeys(get_drift(scene).frames, get_edits(scene))
    inputs = (settings.token, settings.heading, edits_by_frame, settings.drift)
    signature = hashlib.sha256(repr(inputs).encode()).hexdigest() if edits_by_frame else ""
    if signature == settings.baked:
        return
    if edits_by_frame:
        _bake_frames(scene, edits_by_frame, is_stepped=has_animated_sliders)
        settings.baked = signature
        purge_unused()
    else:
        sun_light.update_lighting(scene)


def _bake_frames(scene: Scene, edits_by_frame: dict[int, Edits], is_stepped: bool) -> None:
    estimate = get_estimate(scene)
    drift = get_drift(scene)
    # The azimuth only rotates the sky, so frames that differ in nothing else share one decoded sky.
    sky_edits_by_frame = {frame: replace(edits, sun_azimuth=0.0) for frame, edits in edits_by_frame.items()}
    hemispheres = {edits: estimate.get_hemisphere(edits) for edits in dict.fromkeys(sky_edits_by_frame.values())}
    stride = math.ceil(len(hemispheres) / _MAX_SKY_COUNT)
    sky_indices = {edits: index // stride for index, edits in enumerate(hemispheres)}
    sun_light.load_skies(scene, [hemisphere.sky for hemisphere in hemispheres.values()][::stride])

    values_by_frame = []
    for frame, sky_edits in sky_edits_by_frame.items():
        hemisphere = hemispheres[sky_edits]
        # The azimuth is not wrapped, so that motion blur never interpolates across a jump of 2π.
        sun = replace(hemisphere.sun, azimuth=edits_by_frame[frame].sun_azimuth or 0.0)
        lighting = Lighting(hemisphere.sky, sun).apply_gain(drift.get_gain(frame))
        values_by_frame.append(sun_light.compute_property_values(scene, lighting, sky_indices[sky_edits]))
    for samples in zip(*values_by_frame):
        first_sample = samples[0]
        first_sample.assign()
        values = [sample.value for sample in samples]
        insert_keyframes(first_sample.owner, first_sample.property_name, list(edits_by_frame), values, is_stepped)
