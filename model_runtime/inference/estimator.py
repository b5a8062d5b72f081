"""The estimator's three graphs: the backbone, which runs once for each image, the heads and the dense decoder."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ..geometry.camera import Camera
from ..geometry.equirectangular import direction_to_angles
from .feature_store import compute_features
from .model_registry import ModelRegistry
from .preprocessing import create_network_frame, encode_camera_prior
from .tensor_layout import MASK_CHANNELS, NORMAL_CHANNELS, PATCH_COUNT_KEY, DenseChannel

_CACHED_IMAGE_COUNT = 8
_CACHED_DENSE_COUNT = 2


@dataclass(frozen=True, eq=False)
class EncodedImage:
    """A network frame with its backbone features. `aspect` is the image's before it was stretched."""

    frame: np.ndarray
    features: np.ndarray
    aspect: float
    models: ModelRegistry


@dataclass(frozen=True)
class DenseMaps:
    """(rows, columns) maps that cover the whole image at the network's resolution, with non-square pixels.

    Attributes:
        log_depth: Along the optical axis, in eye heights.
        log_depth_error: The expected absolute error of `log_depth`, apart from the image's overall scale.
        normal: (rows, columns, 3) unit vectors with x to the right, y along the camera's heading and z up.
        sky: A probability, like `sunlit` and `ground`.
    """

    log_depth: np.ndarray
    log_depth_error: np.ndarray
    normal: np.ndarray
    sky: np.ndarray
    sunlit: np.ndarray
    ground: np.ndarray


@lru_cache(_CACHED_IMAGE_COUNT)
def _run_backbone(frame_bytes: bytes, shape: tuple[int, ...], aspect: float, models: ModelRegistry) -> EncodedImage:
    frame = np.frombuffer(frame_bytes, np.float32).reshape(shape)
    return EncodedImage(frame, compute_features(frame, models), aspect, models)


def encode_image(linear_pixels: np.ndarray, models: ModelRegistry, patch_count: int | None = None) -> EncodedImage:
    """Run the backbone on exposure-normalized (rows, columns, 3) pixels. Recent images' features are cached.

    `patch_count` defaults to that of the training frames.
    """
    frame = create_network_frame(linear_pixels, patch_count or int(models.get_metadata("backbone")[PATCH_COUNT_KEY]))
    return _run_backbone(frame.tobytes(), frame.shape, linear_pixels.shape[1] / linear_pixels.shape[0], models)


def get_centre_angles(camera: Camera, aspect: float) -> tuple[float, float]:
    """Return the azimuth and elevation of the image's centre, which a lens shift moves off the optical axis."""
    azimuth, elevation = direction_to_angles(camera.get_rays(np.full(2, 0.5), aspect))
    return float(azimuth), float(elevation)


def run_heads(image: EncodedImage, camera: Camera | None = None, has_tilt: bool = True) -> dict[str, np.ndarray]:
    """Return the heads' outputs without the batch axis, given a known `camera` or only its field of view.

    The network has no input for lens shift, so its azimuths are from the image's centre.
    """
    if camera is not None:
        camera = replace(camera, pitch=get_centre_angles(camera, image.aspect)[1])
    prior = encode_camera_prior(image.aspect, camera, has_tilt)
    outputs = image.models.run_model("estimator", features=image.features, image=image.frame, prior=prior)
    return {name: batch[0] for name, batch in outputs.items()}


@lru_cache(_CACHED_DENSE_COUNT)
def _run_dense_decoder(image: EncodedImage, camera: Camera | None) -> np.ndarray:
    tokens = run_heads(image, camera)["tokens"]
    return image.models.run_model("dense_decoder", tokens=tokens[None], image=image.frame)["dense"][0]


def predict_dense_maps(image: EncodedImage, camera: Camera | None = None) -> DenseMaps:
    """Return the image's depth, normals and masks. They agree best with `camera` if it is given.

    The network's output for recent arguments is cached.
    """
    dense = _run_dense_decoder(image, camera).copy()
    normal = np.moveaxis(dense[NORMAL_CHANNELS], 0, -1)
    return DenseMaps(
        dense[DenseChannel.LOG_DEPTH],
        np.exp(dense[DenseChannel.LOG_DEPTH_ERROR]),
        normal / np.maximum(np.linalg.norm(normal, axis=-1, keepdims=True), 1e-6),
        *(0.5 + 0.5 * np.tanh(dense[MASK_CHANNELS] / 2)),
    )
