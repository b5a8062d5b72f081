"""Operations on a (64,) SkyNet latent `z` that are fast enough for a slider. Angles are in radians."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ..imaging.colour import LUMA
from ..lighting.environment import Sun
from ..optimization.bfgs import minimize_bfgs
from .model_registry import ModelRegistry


@dataclass(frozen=True)
class _EditingConstants:
    """The contents of `sky_editing.npz`.

    Attributes:
        decoder_fingerprint: Of the decoder that the gradient and the transport belong to.
        inverse_hessian: (59, 59) mean over training skies, for the components after the sun code.
        sun_code_scale: (5,) change of each sun feature for a unit change of its component.
    """

    decoder_fingerprint: str
    inverse_hessian: np.ndarray
    sun_code_scale: np.ndarray


@cache
def _load_constants(path: Path) -> _EditingConstants:
    with np.load(path) as file:
        return _EditingConstants(str(file["decoder"]), file["inverse_hessian"], file["sun_code_scale"])


def _get_constants(models: ModelRegistry) -> _EditingConstants:
    return _load_constants(models.get_asset_path("sky_editing.npz"))


def has_editing_models(models: ModelRegistry) -> bool:
    """Return whether the gradient and the transport were exported for this decoder, which a user can replace."""
    return _get_constants(models).decoder_fingerprint == models.get_fingerprint("sky_decoder")


def transport_latent(z: np.ndarray, elevation: float, models: ModelRegistry) -> tuple[np.ndarray, np.ndarray]:
    """Return the latent of the same atmosphere at another sun elevation, and the (3,) RGB gain on its lighting."""
    outputs = models.run_model("sky_transport", z=z[None], elevation=np.array([[elevation]]))
    return z + outputs["offset"][0], np.exp(outputs["log_gain"][0])


def _get_sun_features(sun: Sun) -> np.ndarray:
    red, green, blue = sun.energy
    return np.r_[sun.elevation, np.log([sun.energy @ LUMA, red / green, blue / green, sun.width])]


def replace_sun_code(z: np.ndarray, decoded_sun: Sun, sun: Sun, models: ModelRegistry) -> np.ndarray:
    """Return `z`, whose sun is `decoded_sun`, with the first five components that decode to `sun` instead."""
    offset = (_get_sun_features(sun) - _get_sun_features(decoded_sun)) / _get_constants(models).sun_code_scale
    return np.r_[z[: len(offset)] + offset, z[len(offset) :]]


def fit_latent_to_sky(z: np.ndarray, sky: np.ndarray, step_count: int, models: ModelRegistry) -> np.ndarray:
    """Follow the decoder's gradient from `z` towards a (32, 128, 3) `sky` of any RGB gain. The sun is unchanged."""
    constants = _get_constants(models)
    sun_code, initial_sky_code = np.split(z, [len(constants.sun_code_scale)])
    log_target = np.ascontiguousarray(np.log(np.moveaxis(sky, -1, 0))[None], np.float32)

    def evaluate(sky_code: np.ndarray) -> tuple[float, np.ndarray]:
        outputs = models.run_model("sky_gradient", z=np.concatenate([sun_code, sky_code])[None], log_target=log_target)
        return float(outputs["loss"]), outputs["gradient"][0].astype(float)

    return np.concatenate([sun_code, minimize_bfgs(evaluate, initial_sky_code, constants.inverse_hessian, step_count)])
