"""Network inputs: exposure normalization, frames and the camera encoding."""

import numpy as np

from ..geometry.camera import Camera
from ..imaging.colour import LUMA, linear_to_srgb
from ..imaging.resampling import resize_image
from .tensor_layout import PATCH_SIZE, select_patch_grid

HDR_THRESHOLD = 1.05
"""An image with a linear value above this is scene-referred: it is unclipped, and its scale is arbitrary."""
_TARGET_MEAN_LUMINANCE = 0.2
_VIEW_CODE_RANGE = (-3.0, 1.5)
_MAX_PITCH = np.radians(88)


def is_high_dynamic_range(pixels: np.ndarray) -> bool:
    return bool(pixels.max() > HDR_THRESHOLD)


def normalize_exposure(pixels: np.ndarray) -> tuple[np.ndarray, float]:
    """Return linear pixels at a camera's typical exposure, and the divisor used. Only HDR images are rescaled."""
    if not is_high_dynamic_range(pixels):
        return pixels, 1.0
    luminance = pixels[::4, ::4] @ LUMA
    mean_luminance = float(np.minimum(luminance, np.percentile(luminance, 85)).mean())
    exposure_scale = max(mean_luminance / _TARGET_MEAN_LUMINANCE, 1e-6)
    return pixels / exposure_scale, exposure_scale


def create_network_frame(linear_pixels: np.ndarray, patch_count: int) -> np.ndarray:
    """Return (1, 3, H, W) sRGB in [0, 1], stretched to a grid of about `patch_count` patches.

    The pixels are resized while linear, as the training frames are.
    """
    row_count, column_count = select_patch_grid(linear_pixels.shape[1] / linear_pixels.shape[0], patch_count)
    resized = resize_image(np.minimum(linear_pixels, 1), row_count * PATCH_SIZE, column_count * PATCH_SIZE)
    return np.ascontiguousarray(np.moveaxis(linear_to_srgb(resized), -1, 0)[None], np.float32)


def encode_camera(camera: Camera, aspect: float) -> np.ndarray:
    """Return the (3,) camera code: the log tangent of half the diagonal field of view, pitch and roll."""
    return np.array([np.log(np.tan(camera.fov / 2) * np.hypot(1, 1 / aspect)), camera.pitch, camera.roll], np.float32)


def decode_camera(camera_code: np.ndarray, aspect: float) -> Camera:
    """Invert `encode_camera`."""
    fov = 2 * np.arctan(np.exp(np.clip(camera_code[0], *_VIEW_CODE_RANGE)) / np.hypot(1, 1 / aspect))
    return Camera(float(fov), float(np.clip(camera_code[1], -_MAX_PITCH, _MAX_PITCH)), float(camera_code[2]))


def encode_camera_prior(aspect: float, camera: Camera | None = None, has_tilt: bool = True) -> np.ndarray:
    """Return the estimator's (1, 6) prior for a known `camera`, or for its field of view alone unless `has_tilt`."""
    prior = np.zeros((1, 6), np.float32)
    prior[0, 0] = 2 * np.log(aspect)
    if camera is not None:
        known = np.array([1, has_tilt, has_tilt])
        prior[0, 1:3] = known[:2]
        prior[0, 3:] = encode_camera(camera, aspect) * (2, 4, 4) * known
    return prior
