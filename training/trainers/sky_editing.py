"""Training of the elevation transport through the frozen SkyNet decoder, and export of the editing models."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from ...model_runtime.atomic_write import write_atomically
from ...model_runtime.estimation.sky_fitting import fit_skynet
from ...model_runtime.geometry.equirectangular import integrate_radiance
from ...model_runtime.inference.model_registry import ModelRegistry
from ...model_runtime.inference.skynet import decode_sky, encode_sky
from ...model_runtime.lighting.environment import Lighting
from ..core.device import to_tensor
from ..core.tensors import compute_luminance
from ..data.sky_bank import SkyBank
from ..networks.sky_editing import DecoderGradient, ElevationTransport, compute_log_residuals
from ..networks.skynet import (
    COLUMN_COUNT,
    LATENT_SIZE,
    ROW_COUNT,
    SUN_CODE_SIZE,
    SUN_ENERGY_OFFSET,
    SkyDecoder,
)
from .onnx_export import export_onnx

_WEATHER_COUNT = 24
_CLOUDLESS_PROBABILITY = 0.35
_WHITE_BALANCE_DEVIATION = 0.05
_MAX_LATENT_NOISE = 0.25
_LOG_OFFSET = 0.005
_LEVEL_WEIGHT = 0.15
_SUN_WEIGHT = 0.15
_OFFSET_PENALTY = 0.02
_HESSIAN_SAMPLE_COUNT = 24
_HESSIAN_DAMPING = 5e-5


@dataclass(frozen=True)
class SweepDataset:
    """Arrays whose leading axes are weather, atmosphere and elevation. Weather 0 is the cloudless render itself.

    Attributes:
        z: (..., 64) latents.
        log_gain: (..., 3) from each decoded sky to the exposure of its sweep.
        log_sky: (..., 3, 32, 128) in the exposure of its sweep.
        sun: (..., 5) in the layout of `Sun.to_vector`.
    """

    z: np.ndarray
    log_gain: np.ndarray
    log_sky: np.ndarray
    sun: np.ndarray


class _WeatherSampler(SkyBank):
    def apply_weather(self, seed: list[int]) -> Lighting:
        """Return the bank's only sky, unnormalized, with the weather and white balance that `seed` determines."""
        rng = np.random.default_rng(seed)
        white_balance = np.exp(rng.normal(0, _WHITE_BALANCE_DEVIATION, 3))
        clear = self._sample_clear_sky(rng, self.physical_skies[0].sun.elevation)
        return self._add_clouds(rng, clear).apply_gain(white_balance)


def create_dataset(sweeps: list[list[Lighting]], models: ModelRegistry, seed: int) -> SweepDataset:
    """Give each sweep several weathers from SkyNet's own training distribution, and encode every sky."""
    shape = (_WEATHER_COUNT, len(sweeps), len(sweeps[0]))
    log_sky = np.empty((*shape, 3, ROW_COUNT, COLUMN_COUNT), np.float16)
    dataset = SweepDataset(np.empty((*shape, LATENT_SIZE)), np.empty((*shape, 3)), log_sky, np.empty((*shape, 5)))
    mask = np.ones((ROW_COUNT, COLUMN_COUNT), np.float32)
    for index in tqdm(list(product(*map(range, shape))), "Elevation sweeps"):
        weather_index, atmosphere_index, elevation_index = index
        lighting = sweeps[atmosphere_index][elevation_index]
        if weather_index == 0:
            z, gain = fit_skynet(lighting, mask, models)
        else:
            lighting = _WeatherSampler([], [lighting], ROW_COUNT).apply_weather([seed, weather_index, atmosphere_index])
            z = encode_sky(lighting, mask, models)
            gain = integrate_radiance(lighting.sky) / integrate_radiance(decode_sky(z, models).sky)
        dataset.z[index] = z
        dataset.log_gain[index] = np.log(gain)
        dataset.log_sky[index] = np.log(np.moveaxis(lighting.sky, -1, 0) + 1e-6)
        dataset.sun[index] = lighting.sun.to_vector()
    return dataset


def _compute_mean_luminance(decoder: SkyDecoder, sky: Tensor) -> Tensor:
    """Return the (N, 1) solid-angle mean of (N, 3, 32, 128) skies."""
    return (compute_luminance(sky.sum(3, keepdim=True), 1) * decoder.pixel_weights).sum((2, 3))


def compute_losses(
    dataset: SweepDataset, decoder: SkyDecoder, batch_size: int, network: ElevationTransport, rng: np.random.Generator
) -> dict[str, Tensor]:
    """Transport latents to another elevation of their sweeps, and compare the decoded lighting with the true one."""
    weather_count, atmosphere_count, elevation_count = dataset.z.shape[:3]
    is_cloudless = rng.random(batch_size) < _CLOUDLESS_PROBABILITY
    weathers = np.where(is_cloudless, 0, rng.integers(1, weather_count, batch_size))
    atmospheres = rng.integers(atmosphere_count, size=batch_size)
    steps = rng.integers(elevation_count, size=batch_size)
    source = (weathers, atmospheres, steps)
    target = (weathers, atmospheres, (steps + rng.integers(1, elevation_count, batch_size)) % elevation_count)
    z = to_tensor(dataset.z[source])
    true_sun = to_tensor(dataset.sun[target])
    true_sky = to_tensor(dataset.log_sky[target]).exp()
    # Fitted, encoded and estimated latents of one sky differ, so the transport must not depend on their details.
    noise = _MAX_LATENT_NOISE * torch.rand_like(z[:, :1]) * torch.randn_like(z)
    noise[:, :SUN_CODE_SIZE] = 0
    outputs = network(z + noise, true_sun[:, :1])
    decoded = decoder(z + outputs["offset"])
    gain = (to_tensor(dataset.log_gain[source]) + outputs["log_gain"]).exp()
    sky = decoded["sky"] * gain[..., None, None]
    level = _compute_mean_luminance(decoder, sky)
    true_level = _compute_mean_luminance(decoder, true_sky)
    errors = (
        (sky / level[..., None, None] + _LOG_OFFSET) / (true_sky / true_level[..., None, None] + _LOG_OFFSET)
    ).log()
    true_energy = true_sun[:, 1:4] / true_level + SUN_ENERGY_OFFSET
    return {
        "sky": errors.square().mean((1, 2, 3)).sqrt().mean(),
        "level": _LEVEL_WEIGHT * (level / true_level).log().abs().mean(),
        "sun": _SUN_WEIGHT * (decoded["sun"][:, 1:4] * gain / level / true_energy).log().abs().mean(),
        "penalty": _OFFSET_PENALTY * outputs["offset"][:, SUN_CODE_SIZE:].square().mean(),
    }


def _compute_inverse_hessian(decoder: SkyDecoder, latents: np.ndarray) -> np.ndarray:
    """Return the (59, 59) inverse of the damped Gauss-Newton Hessian of the editing loss, averaged over `latents`."""
    size = LATENT_SIZE - SUN_CODE_SIZE
    hessian = _HESSIAN_DAMPING * torch.eye(size)
    for z in to_tensor(latents).cpu():
        jacobian = torch.func.jacfwd(lambda z: compute_log_residuals(decoder, z[None], torch.zeros(())).flatten())(z)
        sky_jacobian = jacobian[:, SUN_CODE_SIZE:]
        hessian += sky_jacobian.T @ sky_jacobian / len(jacobian) / len(latents)
    return hessian.inverse().numpy()


def export_models(
    network: ElevationTransport, decoder: SkyDecoder, dataset: SweepDataset, fingerprint: str, output_directory: Path
) -> None:
    """Write `sky_transport.onnx`, `sky_gradient.onnx` and `sky_editing.npz` for the decoder with this `fingerprint`."""
    decoder = decoder.cpu()
    transport_inputs = {"z": torch.zeros(1, LATENT_SIZE), "elevation": torch.ones(1, 1)}
    export_onnx(network, transport_inputs, output_directory / "sky_transport.onnx")
    gradient_inputs = DecoderGradient.create_example_inputs()
    export_onnx(DecoderGradient(decoder), gradient_inputs, output_directory / "sky_gradient.onnx")
    latents = np.random.default_rng(0).permutation(dataset.z.reshape(-1, LATENT_SIZE))[:_HESSIAN_SAMPLE_COUNT]
    with write_atomically(output_directory / "sky_editing.npz") as temporary_path:
        np.savez(
            temporary_path,
            decoder=fingerprint,
            inverse_hessian=_compute_inverse_hessian(decoder, latents),
            sun_code_scale=decoder.sun_codec.standard_deviation.numpy(),
        )
