"""Conversion of an estimate to and from the bytes that a scene stores. docs/formats.md describes the format."""

import io
from dataclasses import replace

import numpy as np

from ..errors import ValidationError
from ..estimation.lighting_estimate import DEFAULT_EYE_HEIGHT, Estimate, SceneKind
from ..estimation.sky_fitting import fit_skynet
from ..geometry.camera import Camera
from ..inference.model_registry import ModelRegistry, get_default_registry
from ..inference.skynet import decode_sky, fit_latent_to_sun
from ..lighting.backdrop import Backdrop
from ..lighting.edits import EditModel
from ..lighting.environment import Lighting, Sun
from ..lighting.sun_distribution import SunDistribution

FORMAT_VERSION = 1
_MAX_STORED_REFLECTANCE = 6e4
"""Below the largest float16."""


def encode_estimate(estimate: Estimate) -> bytes:
    """Return `estimate` as an .npz archive."""
    decoded = decode_sky(estimate.z, estimate.models)
    camera = estimate.camera
    archive = io.BytesIO()
    np.savez_compressed(
        archive,
        format=FORMAT_VERSION,
        decoder=estimate.models.get_fingerprint("sky_decoder"),
        z=estimate.z,
        sky=decoded.sky,
        sun=decoded.sun.to_vector(),
        correction=estimate.correction,
        gain=estimate.gain,
        azimuth=estimate.azimuth,
        detail=estimate.backdrop.detail.astype(np.float16),
        reflectance=np.minimum(estimate.backdrop.reflectance, _MAX_STORED_REFLECTANCE).astype(np.float16),
        camera=[camera.fov, camera.pitch, camera.roll, *camera.principal_point],
        chances=estimate.sun_distribution.probabilities,
        kind=str(estimate.kind),
        eye_height=estimate.eye_height,
        edit_model=str(estimate.edit_model),
    )
    return archive.getvalue()


def decode_estimate(data: bytes, models: ModelRegistry | None = None) -> Estimate:
    """Return the estimate in an archive from `encode_estimate`, with a latent code that `models` can decode."""
    models = models or get_default_registry()
    with np.load(io.BytesIO(data)) as archive:
        if archive["format"] > FORMAT_VERSION:
            raise ValidationError(
                f"this light was saved by a newer Deep Sky (format {archive['format']}). Update the add-on to edit it."
            )
        arrays = dict(archive)
    fov, pitch, roll, principal_x, principal_y = arrays["camera"].tolist()
    estimate = Estimate(
        z=arrays["z"],
        gain=arrays["gain"],
        azimuth=float(arrays["azimuth"]),
        backdrop=Backdrop(arrays["detail"].astype(np.float32), arrays["reflectance"].astype(np.float32)),
        camera=Camera(fov, pitch, roll, (principal_x, principal_y)),
        sun_distribution=SunDistribution(arrays["chances"]),
        kind=SceneKind(str(arrays["kind"])),
        correction=arrays["correction"],
        models=models,
        eye_height=float(arrays.get("eye_height", DEFAULT_EYE_HEIGHT)),
        edit_model=EditModel(str(arrays.get("edit_model", EditModel.ANALYTIC))),
    )
    if arrays["decoder"] == models.get_fingerprint("sky_decoder"):
        return estimate
    return _refit_latent(estimate, Lighting(arrays["sky"], Sun.from_vector(arrays["sun"])))


def _refit_latent(estimate: Estimate, stored: Lighting) -> Estimate:
    """Fit `z` to the sky that other weights decoded, and keep the residual in `correction`."""
    models = estimate.models
    z, _ = fit_skynet(stored, np.ones(stored.sky.shape[:2], np.float32), models)
    z = fit_latent_to_sun(z, stored.sun, models)
    return replace(estimate, z=z, correction=estimate.correction * stored.sky / decode_sky(z, models).sky)
