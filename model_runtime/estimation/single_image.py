"""Lighting estimation from one plate."""

from dataclasses import replace

import numpy as np

from ..geometry.camera import Camera, get_pixel_centres
from ..geometry.equirectangular import direction_to_angles, get_upper_hemisphere, integrate_radiance
from ..imaging.colour import LUMA, normalize_luminance
from ..inference.estimator import EncodedImage, encode_image, get_centre_angles, predict_dense_maps, run_heads
from ..inference.model_registry import ModelRegistry, get_default_registry
from ..inference.preprocessing import decode_camera, encode_camera, normalize_exposure
from ..inference.skynet import decode_sky, fit_latent_to_sun
from ..inference.tensor_layout import REFERENCE_EYE_HEIGHT
from ..lighting.backdrop import Backdrop, compute_white_ground_radiance
from ..lighting.distribution_bins import ELEVATION_BINS, MIN_SUN_SHARE, MIN_SUNNY_SHARE, SHARE_BINS, decode_share
from ..lighting.sun_distribution import SunDistribution
from .corrections import match_metadata
from .lighting_estimate import Estimate, SceneKind
from .plate import Plate

MAX_ALBEDO = 0.95
_MAX_GROUND_ELEVATION = np.radians(-8)
_HANDHELD_LOG_HEIGHT_RANGE = 0.3
_MIN_SUNNY_PROBABILITY = 0.005
"""Below it, a plate is surely sunless, and the dense decoder is not run."""
_SURE_PROBABILITY = 0.9
_MIN_SHADOW_FRACTION = 0.12
"""Ground has cast shadows if this much of it is surely sunlit, and this much surely shaded."""
_MIN_GROUND_FRACTION = 0.15
_CROP_ERROR_MULTIPLE = 3.0
_MIN_CROP_VIEW_CODE = 0.3
"""The EXIF lens is overruled if the pixels show a view narrower by both this, and that many expected errors."""


def estimate_lighting(
    plate: Plate, camera: Camera | None = None, use_metadata: bool = True, models: ModelRegistry | None = None
) -> Estimate:
    """Estimate the lighting and the camera of a plate.

    Args:
        plate: The image.
        camera: The camera that took it, if known.
        use_metadata: Whether to use the plate's EXIF field of view and sun position.
        models: Defaults to `get_default_registry()`.
    """
    models = models or get_default_registry()
    pixels = plate.crop_letterbox()
    width_fraction = pixels.shape[1] / plate.pixels.shape[1]
    pixels, exposure_scale = normalize_exposure(pixels)
    image = encode_image(pixels, models)
    centre_azimuth = 0.0
    if camera is not None:
        cropped_camera = _crop_camera(camera, width_fraction)
        centre_azimuth = get_centre_angles(cropped_camera, image.aspect)[0]
        outputs = run_heads(image, cropped_camera)
    else:
        exif_camera = _crop_camera(Camera(plate.fov), width_fraction) if use_metadata and plate.fov else None
        outputs, cropped_camera = _predict_with_unknown_camera(image, exif_camera)
    outputs["share"] = _reconcile_share(outputs["share"], image, cropped_camera)
    estimate = decode_outputs(outputs, cropped_camera, measure_ground_radiance(pixels, cropped_camera), models)
    estimate = replace(
        estimate, gain=estimate.gain * exposure_scale, camera=_crop_camera(cropped_camera, 1 / width_fraction)
    )
    estimate = estimate.rotate_azimuth(centre_azimuth)
    if use_metadata and plate.sun and estimate.kind == SceneKind.OUTDOOR:
        return match_metadata(estimate, plate)
    return estimate


def _predict_with_unknown_camera(
    image: EncodedImage, exif_camera: Camera | None
) -> tuple[dict[str, np.ndarray], Camera]:
    """Return the heads' outputs and the camera. A crop or a digital zoom invalidates the EXIF focal length."""
    outputs = run_heads(image)
    if exif_camera is not None:
        narrowing = encode_camera(exif_camera, image.aspect)[0] - outputs["camera"][0]
        if narrowing < max(_CROP_ERROR_MULTIPLE * outputs["view_error"][0], _MIN_CROP_VIEW_CODE):
            outputs = run_heads(image, exif_camera, has_tilt=False)
            return outputs, replace(decode_camera(outputs["camera"], image.aspect), fov=exif_camera.fov)
    return outputs, decode_camera(outputs["camera"], image.aspect)


def _reconcile_share(logits: np.ndarray, image: EncodedImage, camera: Camera) -> np.ndarray:
    """Return the share's logits, given that the plate is sunny if its ground has cast shadows.

    A panorama's share is measured at its camera, so the heads can answer for a camera in shade, as in a sunny wood.
    """
    is_sunny = SHARE_BINS > MIN_SUNNY_SHARE
    if not _MIN_SUNNY_PROBABILITY < _compute_softmax(logits)[is_sunny].sum() < 0.5:
        return logits
    maps = predict_dense_maps(image, camera)
    is_ground = maps.ground > 0.5
    is_sure = np.stack([maps.sunlit, 1 - maps.sunlit]) > _SURE_PROBABILITY
    fractions = (is_sure & is_ground).mean((1, 2)) / max(is_ground.mean(), _MIN_GROUND_FRACTION)
    return np.where(is_sunny, logits, -np.inf) if fractions.min() > _MIN_SHADOW_FRACTION else logits


def _crop_camera(camera: Camera, width_fraction: float) -> Camera:
    return replace(camera, fov=float(2 * np.arctan(np.tan(camera.fov / 2) * width_fraction)))


def measure_ground_radiance(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    """Return the (3,) mean RGB of the pixels well below the horizon, or of the lowest tenth if that is larger."""
    subsampled = pixels[::4, ::4]
    rays = camera.get_rays(get_pixel_centres(*subsampled.shape[:2]), pixels.shape[1] / pixels.shape[0])
    elevations = direction_to_angles(rays)[1]
    return subsampled[elevations <= max(_MAX_GROUND_ELEVATION, np.percentile(elevations, 10))].mean(0)


def _decode_eye_height(log_height: float) -> float:
    """Most plates are taken at eye level, so an estimate within the network's error of it is taken to be that."""
    if abs(log_height) < _HANDHELD_LOG_HEIGHT_RANGE:
        return REFERENCE_EYE_HEIGHT
    return REFERENCE_EYE_HEIGHT * float(np.exp(log_height))


def _compute_softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(logits - np.logaddexp.reduce(logits))


def _constrain_latent(
    z: np.ndarray, elevation: float, share: float, skyline: Backdrop, models: ModelRegistry
) -> np.ndarray:
    """Refit `z` to a sun elevation and share. `skyline.reflectance` holds radiance relative to the decoded sky."""
    decoded = decode_sky(z, models)
    sky = decoded.sky * skyline.sky_transmittance + get_upper_hemisphere(skyline.reflectance)
    sky_flux = integrate_radiance(sky) @ LUMA
    energy = normalize_luminance(decoded.sun.energy) * sky_flux * share / (1 - share)
    return fit_latent_to_sun(z, replace(decoded.sun, elevation=elevation, energy=energy), models)


def decode_outputs(
    outputs: dict[str, np.ndarray], camera: Camera, ground_radiance: np.ndarray, models: ModelRegistry
) -> Estimate:
    """Combine the estimator's outputs for one frame, and the ground's (3,) RGB radiance, into a consistent estimate."""
    kind = list(SceneKind)[outputs["kind"].argmax()]
    distribution = SunDistribution.from_logits(outputs["sun"].reshape(len(ELEVATION_BINS), -1))
    azimuth, elevation = distribution.find_modes()[0]
    if kind == SceneKind.OUTDOOR:
        share = decode_share(_compute_softmax(outputs["share"]))
    else:
        share = MIN_SUN_SHARE
        distribution = SunDistribution.create_uniform()
    skyline_height = float(outputs["skyline"][0])
    skyline_radiance = outputs["skyline"][1:]
    black = np.zeros(3)
    skyline = Backdrop.create_uniform(skyline_height, skyline_radiance, black)
    z = _constrain_latent(outputs["z"], elevation, share, skyline, models)
    hemisphere = decode_sky(z, models)
    white_radiance = compute_white_ground_radiance(hemisphere)
    skyline_reflectance = skyline_radiance / white_radiance
    environment = Backdrop.create_uniform(skyline_height, skyline_reflectance, black).compose_environment(hemisphere)
    gain = np.exp(outputs["light"]) / environment.irradiance()
    ground_reflectance = np.minimum(ground_radiance / gain / white_radiance, MAX_ALBEDO)
    backdrop = Backdrop.create_uniform(skyline_height, skyline_reflectance, ground_reflectance)
    eye_height = _decode_eye_height(float(outputs["camera"][3]))
    return Estimate(z, gain, azimuth, backdrop, camera, distribution, kind, models=models, eye_height=eye_height)
