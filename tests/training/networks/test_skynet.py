import numpy as np
import pytest
import torch
from deepsky.model_runtime.inference.model_registry import ASSET_DIRECTORY, ModelRegistry
from deepsky.training.networks.skynet import SUN_ENERGY_OFFSET, SunCodec, load_skynet


@pytest.mark.parametrize("module_name", ["encoder", "decoder"])
def test_loaded_weights_match_onnxruntime(module_name):
    rng = np.random.default_rng(0)
    inputs = {"z": rng.normal(0, 0.5, (5, 64))}
    if module_name == "encoder":
        mask = rng.random((1, 1, 32, 128)) > 0.3
        inputs = {"sky": rng.random((1, 3, 32, 128)), "mask": mask, "sun": [[0.5, 9, 8, 7, 0.01]]}
    module = getattr(load_skynet(ASSET_DIRECTORY), module_name)
    actual = module(**{name: torch.tensor(np.array(value, np.float32)) for name, value in inputs.items()})
    expected = ModelRegistry().run_model(f"sky_{module_name}", **inputs)
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], rtol=1e-4, atol=1e-5)


def test_sun_code_round_trip_adds_only_energy_offset():
    sun = torch.tensor([[0.5, 9, 8, 7, 0.01], [1.2, 0, 0, 0, 0.1]])
    codec = SunCodec()
    expected = sun + SUN_ENERGY_OFFSET * torch.tensor([0, 1, 1, 1, 0])
    torch.testing.assert_close(codec.decode(codec.encode(sun)), expected)
