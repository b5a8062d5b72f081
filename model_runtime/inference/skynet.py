"""The SkyNet autoencoder, and constrained optimization of its (64,) latent vector `z`."""

import numpy as np

from ..lighting.edits import SUNLESS_WINDOW_LUMINANCE, compute_dimmed_width
from ..lighting.environment import Lighting, SkyBatch, Sun
from ..lighting.sun_window import SunWindow
from ..optimization.levenberg_marquardt import solve_least_squares
from .model_registry import ModelRegistry

_TOLERANCE = 5e-4
_MAX_INTENSITY_ITERATIONS = 12


def decode_sky_batch(z: np.ndarray, models: ModelRegistry) -> SkyBatch:
    """Decode (N, 64) latent vectors to hemispheres with mean luminance 1, and their suns."""
    outputs = models.run_model("sky_decoder", z=z)
    return SkyBatch.from_sun_vectors(outputs["sky"], outputs["sun"])


def decode_sky(z: np.ndarray, models: ModelRegistry) -> Lighting:
    """Decode one latent vector to a hemisphere with mean luminance 1 and its sun at azimuth 0."""
    return decode_sky_batch(z[None], models).get_lighting(0)


def encode_sky(lighting: Lighting, mask: np.ndarray, models: ModelRegistry) -> np.ndarray:
    """Return the latent vector of a (32, 128, 3) hemisphere at any exposure. `mask` marks its valid pixels."""
    sky = np.moveaxis(lighting.sky, -1, 0)
    outputs = models.run_model("sky_encoder", sky=sky[None], mask=mask[None, None], sun=lighting.sun.to_vector()[None])
    return outputs["z"][0]


def fit_latent_to_sun(z: np.ndarray, sun: Sun, models: ModelRegistry) -> np.ndarray:
    """Return the latent vector nearest to `z` that decodes to the elevation, energy and width of `sun`."""
    sun_vector = sun.to_vector()
    target = np.concatenate([sun_vector[:1], np.log(sun_vector[1:])])

    def compute_residuals(latents: np.ndarray) -> np.ndarray:
        skies = decode_sky_batch(latents, models)
        return np.column_stack([skies.sun_elevation, np.log(skies.sun_energy), np.log(skies.sun_width)]) - target

    return solve_least_squares(compute_residuals, z, tolerance=_TOLERANCE).parameters


def scale_sun_intensity(z: np.ndarray, factor: float, window: SunWindow, models: ModelRegistry) -> np.ndarray:
    """Return the latent vector nearest to `z` with `factor` times the flux in `window`, for `EditModel.ANALYTIC`.

    The sun keeps its elevation and chromaticity.
    """
    pixel_weights = np.moveaxis(window.direct_weights + window.reflected_weights, -1, 0).ravel().astype(np.float32)
    sun_weights = window.sun_weights.astype(np.float32)

    def compute_features(latents: np.ndarray) -> np.ndarray:
        """Return (N, 5) rows: log window flux, elevation, two log chromaticities and log width."""
        skies = decode_sky_batch(latents, models)
        flux = skies.radiance.reshape(len(skies), -1) @ pixel_weights + skies.sun_energy @ sun_weights
        chromaticity = skies.sun_energy[:, [0, 2]] / skies.sun_energy[:, 1:2]
        return np.column_stack([np.log(flux), skies.sun_elevation, np.log(chromaticity), np.log(skies.sun_width)])

    target = compute_features(z[None])[0]
    initial_flux = np.exp(target[0])
    # At zero intensity the window still contains sky, and must not become a dark spot.
    sunless_flux = SUNLESS_WINDOW_LUMINANCE * window.direct_weights.sum() + window.reflected_weights.sum()
    target[0] = np.log(max(factor * initial_flux, min(sunless_flux, initial_flux)))
    target[-1] = np.log(compute_dimmed_width(np.exp(target[-1]), factor))
    result = solve_least_squares(
        lambda latents: compute_features(latents) - target, z, _MAX_INTENSITY_ITERATIONS, _TOLERANCE
    )
    return result.parameters
