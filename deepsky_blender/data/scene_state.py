"""The estimate, edits and exposure drift that a scene stores, and their serializers."""

import base64
import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace

from bpy.types import Scene

from ...model_runtime.errors import ValidationError
from ...model_runtime.estimation.lighting_estimate import Estimate
from ...model_runtime.lighting.edits import Edits
from ...model_runtime.lighting.environment import Lighting
from ...model_runtime.multiview.exposure_drift import ExposureDrift
from ...model_runtime.serialization import estimate_codec
from .addon_state import STATE, get_cached, suppress_property_updates
from .light_properties import EDIT_NAMES, SLIDER_NAMES
from .properties import get_settings

_CACHED_ESTIMATE_COUNT = 4


def encode_estimate(estimate: Estimate) -> tuple[str, str]:
    """Return the values of the `estimate` property (base64) and the `token` property (SHA-256)."""
    data = estimate_codec.encode_estimate(estimate)
    return base64.b64encode(data).decode(), hashlib.sha256(data).hexdigest()


def get_estimate(scene: Scene) -> Estimate:
    settings = get_settings(scene)
    if not settings.token:
        raise ValidationError("The scene has no estimate yet. Click Estimate Lighting first.")
    return get_cached(
        STATE.estimates,
        settings.token,
        lambda: estimate_codec.decode_estimate(base64.b64decode(settings.estimate)),
        _CACHED_ESTIMATE_COUNT,
    )


def set_estimate(scene: Scene, estimate: Estimate) -> None:
    settings = get_settings(scene)
    settings.estimate, settings.token = encode_estimate(estimate)


def store_estimate(scene: Scene, estimate: Estimate, reset_sliders: Iterable[str]) -> None:
    """Store a new estimate and reset the named sliders, without updating the world or the lamp.

    Resetting every slider also turns on Keep Exposure.
    """
    set_estimate(scene, estimate)
    reset_sliders = set(reset_sliders)
    if reset_sliders.issuperset(SLIDER_NAMES):
        reset_sliders.update(EDIT_NAMES)
    # The defaults come from the stored estimate, whose precision is lower.
    default_edits = get_default_edits(get_estimate(scene))
    with suppress_property_updates():
        for name in reset_sliders:
            setattr(get_settings(scene), name, getattr(default_edits, name))


def get_edits(scene: Scene) -> Edits:
    settings = get_settings(scene)
    return Edits(**{name: getattr(settings, name) for name in EDIT_NAMES})


def set_edits(scene: Scene, edits: Edits) -> None:
    """Set the sliders without updating the world or the lamp. A field that is None leaves its slider unchanged."""
    with suppress_property_updates():
        for name in EDIT_NAMES:
            if (value := getattr(edits, name)) is not None:
                setattr(get_settings(scene), name, value)


def get_default_edits(estimate: Estimate) -> Edits:
    """Return the slider values that leave `estimate` unchanged."""
    return Edits(estimate.azimuth, estimate.elevation, keep_exposure=True)


def serialize_edits(edits: Edits) -> str:
    """Return the JSON of a photo's `sliders` property. Its keys are the names of the slider properties."""
    return json.dumps({name: getattr(edits, name) for name in EDIT_NAMES})


def deserialize_edits(text: str) -> Edits:
    values = json.loads(text)
    return Edits(**{name: values[name] for name in EDIT_NAMES if name in values})


def get_drift(scene: Scene) -> ExposureDrift:
    """Return the clip's exposure drift. That of a still image has a gain of 1 at every frame."""
    text = get_settings(scene).drift
    if not text:
        return ExposureDrift(frames=[0], gains=[[1.0, 1.0, 1.0]])
    values = json.loads(text)
    return ExposureDrift(frames=values["frames"], gains=values["gains"])


def set_drift(scene: Scene, drift: ExposureDrift | None) -> None:
    get_settings(scene).drift = json.dumps({"frames": drift.frames, "gains": drift.gains}) if drift else ""


def get_edited_lighting(scene: Scene) -> Lighting:
    """Return the open sky and sun with the sliders applied, in the exposure of the key frame."""
    return get_estimate(scene).get_hemisphere(get_edits(scene))


def get_effective_lighting(scene: Scene) -> Lighting:
    """Return the open sky and sun that the scene shows: the sliders and the current frame's drift are applied."""
    return get_edited_lighting(scene).apply_gain(get_drift(scene).get_gain(scene.frame_current))


def get_effective_estimate(scene: Scene) -> Estimate:
    """Return the estimate in the exposure of the current frame, without the sliders."""
    estimate = get_estimate(scene)
    if not get_settings(scene).drift:
        return estimate
    return replace(estimate, gain=estimate.gain * get_drift(scene).get_gain(scene.frame_current))
