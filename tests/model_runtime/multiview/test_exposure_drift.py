import numpy as np
import pytest
from deepsky.model_runtime.multiview.exposure_drift import ExposureDrift

FRAMES = list(range(8))
RAMP = np.exp(np.linspace(0, 1, 8))[:, None] * np.ones(3)


def test_filter_preserves_ramp():
    assert ExposureDrift.from_noisy_gains(FRAMES, RAMP).gains == pytest.approx(RAMP)


def test_filter_removes_flash():
    gains = RAMP.copy()
    gains[4] *= 5
    assert ExposureDrift.from_noisy_gains(FRAMES, gains).gains == pytest.approx(RAMP, rel=0.16)
