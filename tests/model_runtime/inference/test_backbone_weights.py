import numpy as np
import pytest
from deepsky import DeepSkyError
from deepsky.model_runtime.inference.backbone_weights import quantize_matrix, read_backbone_weights
from deepsky.model_runtime.inference.model_registry import get_default_registry


def test_quantization_error_is_relative_to_each_row():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(12, 40)) * np.logspace(-3, 3, 12)[:, None]
    codes, scales = quantize_matrix(matrix)
    assert np.abs(codes).max() == 64
    assert (np.abs((codes * scales).T - matrix).max(1) < 0.008 * np.abs(matrix).max(1)).all()


def test_one_changed_byte_is_detected(tmp_path):
    data = bytearray(get_default_registry().get_backbone_weights_path().read_bytes())
    data[-1000] ^= 1
    (tmp_path / "weights.safetensors").write_bytes(data)
    with pytest.raises(DeepSkyError, match="weights.safetensors is damaged"):
        read_backbone_weights(tmp_path / "weights.safetensors")
