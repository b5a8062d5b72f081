"""Training of inverse tone mapping on clipped copies of HDR panoramas, under their own and under sampled skies."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...model_runtime.geometry import equirectangular
from ...model_runtime.imaging.colour import LUMA
from ...model_runtime.inference.inverse_tone_mapping import INPUT_ROW_COUNT, create_panorama_input
from ..core.device import enable_mixed_precision, to_tensor
from ..data.clipped_panoramas import replace_sky, simulate_clipped_panorama
from ..data.real_skies import ENVIRONMENT_ROW_COUNT, RealSky
from ..data.sky_bank import SkyBank
from ..networks.inverse_tone_mapping import OUTPUT_ROW_COUNT, InverseToneMappingNet
from .onnx_export import export_onnx

SKY_BANK_ROW_COUNT = ENVIRONMENT_ROW_COUNT // 2
_SKY_REPLACEMENT_PROBABILITY = 0.5
_SUN_LABEL_WIDTH = 0.06
_LOG_OFFSET = 0.05


@dataclass(frozen=True)
class ClippedExample:
    """One training example, in the exposure of the simulated camera.

    Attributes:
        network_input: The sRGB panorama, (3, 64, 128).
        clipped_sky: Its linear upper hemisphere, (3, 16, 64).
        true_sky: The unclipped hemisphere without the sun, (3, 16, 64).
        sun_probabilities: A soft label of the sun's position, (16 * 64,).
        log_sun_energy: RGB, (3,).
        position_weight: In [0.1, 1]; low for a faint sun, whose position is ambiguous.
    """

    network_input: np.ndarray
    clipped_sky: np.ndarray
    true_sky: np.ndarray
    sun_probabilities: np.ndarray
    log_sun_energy: np.ndarray
    position_weight: float


def _resize_to_output(hemisphere: np.ndarray) -> np.ndarray:
    return np.moveaxis(equirectangular.resize_map(hemisphere, OUTPUT_ROW_COUNT), -1, 0)


def sample_example(rng: np.random.Generator, real_skies: list[RealSky], sky_bank: SkyBank) -> ClippedExample:
    real_sky = real_skies[rng.integers(len(real_skies))]
    environment = real_sky.environment
    if rng.random() < _SKY_REPLACEMENT_PROBABILITY:
        environment = replace_sky(real_sky, sky_bank.sample_sky(rng, np.radians(rng.uniform(2, 85))))
    environment = environment.with_sun_azimuth(rng.uniform(-np.pi, np.pi))
    clipped, gain = simulate_clipped_panorama(rng, environment)
    truth = environment.apply_gain(gain)
    true_sky = equirectangular.get_upper_hemisphere(truth.to_map(ENVIRONMENT_ROW_COUNT, with_sun=False))
    sky_flux = equirectangular.integrate_radiance(true_sky)
    rays = equirectangular.get_pixel_directions(OUTPUT_ROW_COUNT, 4 * OUTPUT_ROW_COUNT)
    sun_density = np.exp((rays @ truth.sun.direction - 1) / _SUN_LABEL_WIDTH**2)
    return ClippedExample(
        create_panorama_input(clipped).astype(np.float16),
        _resize_to_output(equirectangular.get_upper_hemisphere(clipped)),
        _resize_to_output(true_sky),
        sun_density.ravel() / sun_density.sum(),
        np.log(truth.sun.energy + 0.01 * sky_flux),
        min(0.1 + 3 * float(truth.sun.energy @ LUMA / (sky_flux @ LUMA)), 1),
    )


def compute_losses(
    examples: list[ClippedExample], batch_size: int, network: InverseToneMappingNet, rng: np.random.Generator
) -> dict[str, Tensor]:
    batch = [examples[index] for index in rng.integers(len(examples), size=batch_size)]
    with enable_mixed_precision():
        outputs = network(to_tensor([example.network_input for example in batch]))
    clipped_sky = to_tensor([example.clipped_sky for example in batch])
    true_sky = to_tensor([example.true_sky for example in batch])
    log_sky = (clipped_sky + _LOG_OFFSET).log() + outputs["boost"] * clipped_sky.amax(1, keepdim=True) ** 4
    sun_probabilities = to_tensor([example.sun_probabilities for example in batch])
    position_losses = F.cross_entropy(outputs["where"].flatten(1), sun_probabilities, reduction="none")
    return {
        "position": 0.3 * (position_losses * to_tensor([example.position_weight for example in batch])).mean(),
        "energy": F.l1_loss(outputs["energy"], to_tensor([example.log_sun_energy for example in batch])),
        "sky": 5 * F.l1_loss(log_sky, (true_sky + _LOG_OFFSET).log()),
    }


def export_network(network: InverseToneMappingNet, output_directory: Path) -> None:
    inputs = {"picture": torch.zeros(1, 3, INPUT_ROW_COUNT, 2 * INPUT_ROW_COUNT)}
    export_onnx(network, inputs, output_directory / "lift.onnx")
