from dataclasses import replace

import numpy as np
import pytest
from deepsky.model_runtime.estimation import intrinsic_decomposition
from deepsky.model_runtime.geometry.camera import Camera
from deepsky.model_runtime.inference.segmentation import SegmentationMasks


@pytest.mark.parametrize(("sunlit_row_count", "expected"), [(2, 1), (0, 0)])
def test_shaded_street_stays_shaded_if_a_patch_is_sunlit(plate, estimate, monkeypatch, sunlit_row_count, expected):
    sunlit = np.zeros((100, 100))
    sunlit[:sunlit_row_count] = 1
    masks = SegmentationMasks(np.zeros_like(sunlit), sunlit, np.ones_like(sunlit))
    monkeypatch.setattr(intrinsic_decomposition, "predict_masks", lambda *_: masks)
    sun = estimate.lighting().sun
    sunny = estimate.with_sun(replace(sun, energy=sun.energy + 20))
    layers = intrinsic_decomposition.decompose_plate(plate.pixels[:100, :100], sunny, Camera(1.0, -0.8))
    assert (layers.shade[10:] == expected).all()
