import numpy as np
import torch
from deepsky.model_runtime.inference.model_registry import ASSET_DIRECTORY, ModelRegistry
from deepsky.training.networks.sky_editing import ElevationTransport, compute_log_residuals
from deepsky.training.networks.skynet import load_skynet


def test_bundled_gradient_matches_autograd():
    torch.manual_seed(0)
    z = (0.5 * torch.randn(1, 64)).requires_grad_()
    log_target = torch.randn(1, 3, 32, 128)
    loss = compute_log_residuals(load_skynet(ASSET_DIRECTORY).decoder, z, log_target).square().mean() / 2
    loss.backward()
    actual = ModelRegistry().run_model("sky_gradient", z=z.detach().numpy(), log_target=log_target.numpy())
    np.testing.assert_allclose(actual["loss"], loss.item(), rtol=1e-5)
    np.testing.assert_allclose(actual["gradient"], z.grad[:, 5:], atol=1e-6)


def test_transport_to_the_same_elevation_is_the_identity():
    network = ElevationTransport()
    z = torch.linspace(-1, 1, 64)[None]
    assert not any(output.any() for output in network(z, network.sun_codec.decode(z)[:, :1]).values())
