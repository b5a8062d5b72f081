"""A camera simulator, from scene radiance to 8-bit sRGB, for inverse tone mapping and for the evaluations.

Images are (rows, columns, 3). A gain is the RGB factor from scene radiance to linear image values.
"""

import io

import numpy as np
from PIL import Image
from scipy import ndimage

from ...model_runtime.geometry.camera import get_pixel_centres
from ...model_runtime.imaging.colour import LUMA, linear_to_srgb, normalize_luminance
from .random_sampling import sample_log_uniform

_TARGET_LUMINANCE = 0.21
_MAX_TARGET_LUMINANCE = 0.6
_METERING_ITERATION_COUNT = 4
_ACCURATE_METERING_PROBABILITY = 0.8
_GREY_WORLD_PROBABILITY = 0.35
_LENS_DEFECT_PROBABILITY = 0.3
_LOCAL_TONE_MAPPING_PROBABILITY = 0.35
_HIGHLIGHT_COMPRESSION_PROBABILITY = 0.45
_JPEG_PROBABILITY = 0.3


def _sample_metering_gain(rng: np.random.Generator, radiance: np.ndarray) -> np.ndarray:
    """Return the gain of an automatic exposure and white balance, with their random errors."""
    samples = radiance[::4, ::4].reshape(-1, 3)
    luminances = samples @ LUMA
    exposure_deviation = 0.35 if rng.random() < _ACCURATE_METERING_PROBABILITY else 0.9
    target = _TARGET_LUMINANCE * 2 ** rng.normal(0, exposure_deviation)
    exposure = target / max(np.median(luminances), 1e-6)
    for _ in range(_METERING_ITERATION_COUNT):
        exposure *= min(target, _MAX_TARGET_LUMINANCE) / max(np.minimum(luminances * exposure, 1).mean(), 1e-6)
    grey_world_strength = rng.uniform(0, 0.5)
    if rng.random() >= _GREY_WORLD_PROBABILITY:
        grey_world_strength = 0.0
    white_balance = normalize_luminance(np.minimum(samples * exposure, 1).mean(0) + 1e-4) ** -grey_world_strength
    log_tint = rng.normal(0, 0.025, 3)
    temperature_deviation = 0.03 if rng.random() < _ACCURATE_METERING_PROBABILITY else 0.12
    log_tint += rng.normal(0, temperature_deviation) * np.array([1, 0, -1])
    return (exposure * white_balance * np.exp(log_tint)).astype(np.float32)


def _add_vignetting_and_glare(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    squared_radius = ((get_pixel_centres(*image.shape[:2]) - 0.5) ** 2).sum(-1, keepdims=True).astype(np.float32)
    # 0.17 is the mean squared radius, so the mean exposure is unchanged.
    return image * (1 - rng.uniform(0, 0.7) * (squared_radius - 0.17)) + sample_log_uniform(rng, 0.001, 0.015)


def _sample_local_gain(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Return the (rows, columns, 1) gain of a local tone mapper that compresses a guided filter's base layer."""
    log_luminance = np.log(image @ LUMA + 0.01)[..., None]
    window = (int(rng.integers(15, 60)),) * 2 + (1,)
    mean = ndimage.uniform_filter(log_luminance, window)
    variance = ndimage.uniform_filter(log_luminance**2, window) - mean**2
    slope = variance / (variance + 0.4)
    base = ndimage.uniform_filter(slope, window) * log_luminance + ndimage.uniform_filter(mean * (1 - slope), window)
    return np.exp(-rng.uniform(0.15, 0.55) * (base - np.log(0.2)))


def simulate_exposure(rng: np.random.Generator, radiance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the linear image before the tone curve, and the gain of its bottom third, where the ground is."""
    gain = _sample_metering_gain(rng, radiance)
    image = radiance * gain
    if rng.random() < _LENS_DEFECT_PROBABILITY:
        image = _add_vignetting_and_glare(rng, image)
    if rng.random() < _LOCAL_TONE_MAPPING_PROBABILITY:
        local_gain = _sample_local_gain(rng, image)
        image = image * local_gain
        gain = gain * np.median(local_gain[len(local_gain) * 2 // 3 :])
    return image, gain


def _apply_tone_curve(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Return sRGB values after highlight compression, a contrast curve and a saturation change."""
    if rng.random() < _HIGHLIGHT_COMPRESSION_PROBABILITY:
        knee = rng.uniform(0.3, 0.8)
        image = np.minimum(image, knee) + (1 - knee) * np.tanh(np.maximum(image - knee, 0) / (1 - knee))
    encoded = linear_to_srgb(image)
    encoded = encoded + rng.uniform(-0.1, 0.6) * encoded * (1 - encoded) * (2 * encoded - 1)
    grey = (encoded @ LUMA)[..., None]
    max_saturation = 1.3 if rng.random() < 0.5 else 1.1
    return grey + (encoded - grey) * rng.uniform(0.85, max_saturation)


def _add_output_artifacts(rng: np.random.Generator, encoded: np.ndarray) -> np.ndarray:
    """Apply sharpening or blur, noise, 8-bit quantization and JPEG compression."""
    blurred = ndimage.gaussian_filter(encoded, (0.7, 0.7, 0), truncate=2.5)
    encoded = encoded + rng.uniform(-0.5, 1.0) * (encoded - blurred)
    encoded = encoded + sample_log_uniform(rng, 0.001, 0.015) * rng.standard_normal(encoded.shape, np.float32)
    quantized = np.round(encoded.clip(0, 1) * 255).astype(np.uint8)
    if rng.random() < _JPEG_PROBABILITY:
        file = io.BytesIO()
        Image.fromarray(quantized).save(file, "JPEG", quality=int(rng.integers(65, 98)))
        quantized = np.asarray(Image.open(file))
    return quantized / np.float32(255)


def simulate_camera(rng: np.random.Generator, radiance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an sRGB image in [0, 1] from a random camera, and the gain of its ground."""
    image, gain = simulate_exposure(rng, radiance)
    return _add_output_artifacts(rng, _apply_tone_curve(rng, image)), gain
