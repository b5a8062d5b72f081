"""The settings of the sky networks' training."""

import argparse
from dataclasses import dataclass


@dataclass(frozen=True)
class OptimizationConfig:
    step_count: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    warmup_step_count: int = 150


@dataclass(frozen=True)
class TrainingConfig:
    """The defaults are the settings of the shipped weights.

    Attributes:
        physical_sky_count: Cloudless skies rendered by Cycles.
        sky_count: Measured, reconstructed and synthetic skies in SkyNet's training set.
    """

    physical_sky_count: int = 240
    sky_count: int = 24_000
    skynet: OptimizationConfig = OptimizationConfig(12_000, 24, 2e-3, 0.01)
    inverse_tone_mapping: OptimizationConfig = OptimizationConfig(2_500, 16, 3e-3, 0.05)


def parse_count(text: str) -> int:
    """Parse a positive integer for argparse."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive integer, got {text!r}")
    return int(text)
