import pytest
import torch
from deepsky.training.estimator.muon import orthogonalize


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_singular_values_are_near_one(shape):
    torch.manual_seed(0)
    singular_values = torch.linalg.svdvals(orthogonalize(torch.randn(shape) * 100))
    assert singular_values.min() > 0.6
    assert singular_values.max() < 1.25
