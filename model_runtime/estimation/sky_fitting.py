"""Fitting sky models to a panorama, all with the same mask, loss and solver.

A fitting target is a `Lighting` with a (32, 128, 3) hemisphere. Its (32, 128) mask is the valid fraction of each pixel.
`models` defaults to `get_default_registry()`.
"""

from dataclasses import replace
from enum import StrEnum

import numpy as np

from ..errors import ValidationError
from ..geometry.camera import Camera
from ..geometry.equirectangular import (
    angles_to_direction,
    compute_angular_distance,
    get_pixel_directions,
    get_solid_angles,
    get_upper_hemisphere,
    resize_map,
    rotate_map,
    upsample_map,
)
from ..imaging.colour import LUMA
from ..inference.model_registry import ModelRegistry, get_default_registry
from ..inference.skynet import decode_sky, decode_sky_batch, encode_sky
from ..lighting.backdrop import Backdrop, compute_white_ground_radiance
from ..lighting.environment import Lighting, SkyBatch, compute_sun_window
from ..lighting.sun_distribution import SunDistribution
from ..optimization.levenberg_marquardt import solve_least_squares
from .analytic_skies import evaluate_hosek_wilkie, evaluate_lalonde_matthews
from .lighting_estimate import Estimate
from .panorama import DecomposedPanorama


class SkyModel(StrEnum):
    SKYNET = "skynet"
    LALONDE_MATTHEWS = "lalonde-matthews"
    HOSEK_WILKIE = "hosek-wilkie"


_INITIAL_SHAPES: dict[str, list[tuple[float, ...]]] = {
    SkyModel.LALONDE_MATTHEWS: [(0, 0, -1.6), (0, -0.5, -0.5), (-0.5, 0.3, 1), (1, 0.3, -2.5)],
    SkyModel.HOSEK_WILKIE: [(-1, -0.5), (0.7, 0.5)],
}
"""Shape parameters for a multi-start fit."""
_MAX_SKYNET_ITERATIONS = 20
_MAX_ANALYTIC_ITERATIONS = 60
_LATENT_REGULARIZATION = 0.006
_MIN_SKY_SOLID_ANGLE = 0.1
_PLANE_NORMALS = angles_to_direction(np.arange(5) * np.pi / 2, np.array([0, 0, 0, 0, np.pi / 2]))
_REGION_WEIGHTS = np.array([0.4, 0.4, 0.4, 0.4, 1, 1])
"""For four vertical planes, the ground and the sun window."""
_MAX_DETAIL_ROW_COUNT = 512
_PANORAMA_CAMERA = Camera(np.radians(65))
_PANORAMA_SUN_STANDARD_DEVIATIONS = (0.02, 0.02)


class _SkyLoss:
    """Residuals of masked log radiance, log irradiance on five planes, log sun window flux, sun energy and elevation.

    Skies are compared with `target`, which is the given target divided by its `mean_luminance`.
    """

    def __init__(self, target: Lighting, mask: np.ndarray) -> None:
        solid_angles = get_solid_angles(*mask.shape)
        sky_solid_angle = (mask * solid_angles).sum()
        if sky_solid_angle < _MIN_SKY_SOLID_ANGLE:
            raise ValidationError(f"The panorama shows almost no sky ({sky_solid_angle:.2f} sr). Use an outdoor one.")
        self.mean_luminance = float((target.sky @ LUMA * mask * solid_angles).sum() / sky_solid_angle)
        self.target = target.apply_gain(1 / self.mean_luminance)
        self._pixel_weights = np.sqrt(mask / mask.sum() / 3).ravel().astype(np.float32)
        plane_cosines = np.moveaxis(np.maximum(get_pixel_directions(*mask.shape) @ _PLANE_NORMALS.T, 0), -1, 0)
        sun_window = compute_sun_window(target.sun.elevation, *mask.shape)
        regions = np.concatenate([plane_cosines, sun_window[None]]) * mask * solid_angles
        self._regions = regions.reshape(len(regions), -1).T.astype(np.float32)
        # A faint sun's elevation is unreliable.
        self._elevation_weight = 0.02 + 30 * min(float(self.target.sun.energy @ LUMA) / 2, 1.0)
        self._target_features = self._compute_features(SkyBatch.from_lighting(self.target))

    def _compute_features(self, skies: SkyBatch) -> np.ndarray:
        radiance = skies.radiance.reshape(len(skies), 3, -1)
        region_fluxes = radiance @ self._regions
        region_fluxes[..., -1] += skies.sun_energy
        features = (
            np.log(radiance + np.float32(0.005)) * self._pixel_weights,
            np.log(region_fluxes + 0.003) * _REGION_WEIGHTS,
            0.5 * np.log(skies.sun_energy + 0.3),
            skies.sun_elevation * self._elevation_weight,
        )
        return np.concatenate([feature.reshape(len(skies), -1) for feature in features], 1, dtype=np.float32)

    def compute_residuals(self, skies: SkyBatch) -> np.ndarray:
        return self._compute_features(skies) - self._target_features


def fit_skynet(
    target: Lighting, mask: np.ndarray, models: ModelRegistry | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (64,) latent vector and (3,) RGB gain that best reproduce `target`, starting from the encoder's."""
    registry = models or get_default_registry()
    loss = _SkyLoss(target, mask)
    encoded_z = encode_sky(target, mask > 0.97 * np.percentile(mask, 99), registry)

    def compute_residuals(parameters: np.ndarray) -> np.ndarray:
        log_gains, latents = np.hsplit(parameters, [3])
        gains = np.exp(log_gains)
        skies = decode_sky_batch(latents, registry)
        skies = replace(skies, radiance=skies.radiance * gains[..., None, None], sun_energy=skies.sun_energy * gains)
        # Regularizing towards the encoder's output keeps the masked region plausible.
        latent_residuals = _LATENT_REGULARIZATION * (latents - encoded_z)
        width_residuals = np.log(skies.sun_width[:, None] / target.sun.width)
        return np.concatenate([loss.compute_residuals(skies), latent_residuals, width_residuals], 1)

    result = solve_least_squares(compute_residuals, np.r_[0, 0, 0, encoded_z], _MAX_SKYNET_ITERATIONS)
    log_gain, z = np.split(result.parameters, [3])
    return z, np.exp(log_gain) * loss.mean_luminance


def _evaluate_analytic_sky(model: str, parameters: np.ndarray, models: ModelRegistry | None) -> SkyBatch:
    if model == SkyModel.LALONDE_MATTHEWS:
        return evaluate_lalonde_matthews(parameters)
    return evaluate_hosek_wilkie(parameters, models or get_default_registry())


def fit_analytic_sky(
    target: Lighting, mask: np.ndarray, model: str, models: ModelRegistry | None = None
) -> tuple[np.ndarray, float]:
    """Return an analytic `model`'s parameters for `target` scaled to mean luminance 1, and its own mean luminance."""
    loss = _SkyLoss(target, mask)

    def compute_residuals(parameters: np.ndarray) -> np.ndarray:
        return loss.compute_residuals(_evaluate_analytic_sky(model, parameters, models))

    common_parameters = np.r_[target.sun.elevation, 0, 0, 0, np.log(loss.target.sun.energy + 0.01)]
    results = [
        solve_least_squares(compute_residuals, np.r_[common_parameters, shape], _MAX_ANALYTIC_ITERATIONS)
        for shape in _INITIAL_SHAPES[model]
    ]
    return min(results, key=lambda result: result.residual_norm).parameters, loss.mean_luminance


def fit_sky(target: Lighting, mask: np.ndarray, model: str, models: ModelRegistry | None = None) -> Lighting:
    """Return the hemisphere of a `SkyModel` fitted to `target`, in the target's frame and exposure."""
    models = models or get_default_registry()
    if model not in list(SkyModel):
        raise ValidationError(f"Unknown sky model {model!r}. Choose one of {', '.join(SkyModel)}.")
    if model == SkyModel.SKYNET:
        z, gain = fit_skynet(target, mask, models)
        return decode_sky(z, models).apply_gain(gain).with_sun_azimuth(target.sun.azimuth)
    parameters, mean_luminance = fit_analytic_sky(target, mask, model, models)
    fitted = _evaluate_analytic_sky(model, parameters[None], models).get_lighting(0)
    sun = replace(fitted.sun, azimuth=target.sun.azimuth, width=target.sun.width)
    return Lighting(fitted.sky.astype(np.float32), sun).apply_gain(mean_luminance)


def fit_panorama(
    panorama: DecomposedPanorama, model: str = SkyModel.SKYNET, models: ModelRegistry | None = None
) -> np.ndarray:
    """Return the panorama's (rows, 2 * rows, 3) radiance with its sky replaced by a fitted `SkyModel`."""
    return panorama.replace_sky(fit_sky(*panorama.get_fitting_target(), model, models))


def _extract_backdrop(image: np.ndarray, sky_mask: np.ndarray, hemisphere: Lighting) -> Backdrop:
    """Return the backdrop that turns `hemisphere` into `image`. Both, and `sky_mask`, are centred on the sun."""
    row_count, column_count = sky_mask.shape[:2]
    ratio = get_upper_hemisphere(image) / upsample_map(hemisphere.sky, row_count)
    # The aureole's residual is clamped, or it would remain as a second sun when the sun is moved.
    sun_direction = hemisphere.sun.direction.astype(np.float32)
    sun_distances = compute_angular_distance(get_pixel_directions(row_count, column_count), sun_direction)
    max_ratio = np.interp(sun_distances, np.radians([6, 14]), [1.2, 8]).astype(np.float32)[..., None]
    detail = np.zeros_like(image)
    get_upper_hemisphere(detail)[:] = np.minimum(ratio, max_ratio) * sky_mask
    reflectance = image / compute_white_ground_radiance(hemisphere)
    get_upper_hemisphere(reflectance)[:] *= 1 - sky_mask
    return Backdrop(detail, reflectance)


def editable_panorama(panorama: DecomposedPanorama, models: ModelRegistry | None = None) -> Estimate:
    """Return an estimate that reproduces the panorama, with its clouds and ground as a backdrop over the fitted sky."""
    models = models or get_default_registry()
    z, gain = fit_skynet(*panorama.get_fitting_target(), models)
    hemisphere = decode_sky(z, models).apply_gain(gain)
    azimuth = panorama.sun.azimuth
    row_count = min(len(panorama.image), _MAX_DETAIL_ROW_COUNT)
    image = rotate_map(resize_map(panorama.image, row_count), -azimuth)
    sky_mask = rotate_map(resize_map(panorama.sky_mask[..., None].astype(np.float32), row_count // 2), -azimuth)
    distribution = SunDistribution.create_uniform().apply_measurement(
        azimuth, hemisphere.sun.elevation, _PANORAMA_SUN_STANDARD_DEVIATIONS, 0
    )
    backdrop = _extract_backdrop(image, sky_mask, hemisphere)
    estimate = Estimate(z, gain, azimuth, backdrop, _PANORAMA_CAMERA, distribution, models=models)
    # The flux clamped from the aureole is added to the sun.
    missing_flux = Lighting(image, panorama.sun).integrate_sun_window() - estimate.lighting().integrate_sun_window()
    return estimate.with_sun(replace(hemisphere.sun, azimuth=azimuth, energy=hemisphere.sun.energy + missing_flux))
