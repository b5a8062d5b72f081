"""Random scalars and noise fields."""

import numpy as np


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_fractal_noise(rng: np.random.Generator, size: int, slope: float) -> np.ndarray:
    """Return tileable (size, size) noise with zero mean, unit variance and an amplitude of `frequency ** -slope`."""
    frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(size), np.fft.fftfreq(size))) + 2 / size
    noise = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(size, size))) * frequency**-slope)
    return ((noise - noise.mean()) / noise.std()).astype(np.float32)
