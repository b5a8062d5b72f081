"""DINOv2's published weights: their download, their names in our graph, and their quantization to 8 bits."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..atomic_write import write_atomically
from ..errors import ModelLoadError

BACKBONE_REPOSITORY = "facebook/dinov2-base"
BACKBONE_FILENAME = "dinov2-base-int8.safetensors"
PUBLISHED_FILENAME = "dinov2-base.safetensors"
_REVISION = "f9e44c814b77203eaa57a6bdbbd535f21ede1415"
_PUBLISHED_SHA256 = "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841"
_CHECKSUM_KEY = "crc32"
_HEADER_SIZE_BYTES = 8
_DTYPES = {"F32": np.float32, "I8": np.int8}
_MAX_WEIGHT_CODE = 64
"""Without VNNI, x86 adds two uint8 x int8 products in 16 bits, which the full int8 range would overflow."""
_PUBLISHED_LAYER_NAMES = {
    "attention_norm": "norm1",
    "attention_output": "attention.output.dense",
    "mlp_norm": "norm2",
    "mlp_input": "mlp.fc1",
    "mlp_output": "mlp.fc2",
}

Weights = dict[str, np.ndarray]


def rename_published_weights(published: Mapping[str, np.ndarray]) -> Weights:
    """Return a Hugging Face DINOv2's tensors with the names and shapes of `training.networks.backbone.Backbone`."""
    positions = published["embeddings.position_embeddings"]
    grid_size = round((positions.shape[1] - 1) ** 0.5)
    weights = {
        "class_token": published["embeddings.cls_token"] + positions[:, :1],
        "positions": np.ascontiguousarray(positions[0, 1:].T).reshape(1, -1, grid_size, grid_size),
        "embedding.weight": published["embeddings.patch_embeddings.projection.weight"],
        "embedding.bias": published["embeddings.patch_embeddings.projection.bias"],
    }
    for index in range(sum(name.endswith("layer_scale1.lambda1") for name in published)):
        prefix = f"encoder.layer.{index}"
        weights[f"blocks.{index}.attention_scale"] = published[f"{prefix}.layer_scale1.lambda1"]
        weights[f"blocks.{index}.mlp_scale"] = published[f"{prefix}.layer_scale2.lambda1"]
        for kind in ("weight", "bias"):
            parts = [published[f"{prefix}.attention.attention.{part}.{kind}"] for part in ("query", "key", "value")]
            weights[f"blocks.{index}.attention_input.{kind}"] = np.concatenate(parts)
            for name, published_name in _PUBLISHED_LAYER_NAMES.items():
                weights[f"blocks.{index}.{name}.{kind}"] = published[f"{prefix}.{published_name}.{kind}"]
    return weights


def quantize_matrix(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (inputs, outputs) int8 codes of an (outputs, inputs) matrix, and each output's scale."""
    scales = (np.abs(matrix).max(1) / _MAX_WEIGHT_CODE + 1e-12).astype(np.float32)
    return np.ascontiguousarray(np.round(matrix.T / scales), np.int8), scales


def _quantize_weights(weights: Weights) -> Weights:
    quantized = {}
    for name, values in weights.items():
        if values.ndim == 2:
            layer = name.removesuffix(".weight")
            quantized[f"{layer}.codes"], quantized[f"{layer}.scales"] = quantize_matrix(values)
        else:
            quantized[name] = values
    return quantized


def _compute_checksum(weights: Weights) -> str:
    checksum = 0
    for name in sorted(weights):
        checksum = zlib.crc32(weights[name].data, checksum)
    return str(checksum)


def _download_published_weights() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(BACKBONE_REPOSITORY, "model.safetensors", revision=_REVISION))
    except Exception as error:
        raise ModelLoadError(
            f"Cannot download {BACKBONE_REPOSITORY}. Run once with network access, or save its model.safetensors as "
            f"{PUBLISHED_FILENAME} in the directory that DEEPSKY_MODELS names."
        ) from error


def prepare_backbone_weights(published_path: Path) -> Path:
    """Return the 8-bit weights in the user's cache, made once from `published_path`, or else from a download."""
    from huggingface_hub import cached_assets_path
    from safetensors.numpy import load_file, save_file

    path = cached_assets_path("deepsky", "backbone", _REVISION) / BACKBONE_FILENAME
    if not path.exists():
        source_path = published_path if published_path.exists() else _download_published_weights()
        with source_path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != _PUBLISHED_SHA256:
                raise ModelLoadError(
                    f"Model file {source_path} is damaged, or is not {BACKBONE_REPOSITORY}. Delete it."
                )
        weights = _quantize_weights(rename_published_weights(load_file(source_path)))
        with write_atomically(path) as temporary_path:
            save_file(weights, temporary_path, {_CHECKSUM_KEY: _compute_checksum(weights)})
    return path


def _map_tensors(path: Path) -> tuple[Weights, dict[str, str]]:
    """Return views of a .safetensors file, and its metadata.

    The library's reader copies each tensor to the heap, where 90 MB stay resident after onnxruntime has packed them.
    """
    data = np.asarray(np.memmap(path, mode="r"))
    data_offset = _HEADER_SIZE_BYTES + int.from_bytes(data[:_HEADER_SIZE_BYTES], "little")
    entries = json.loads(data[_HEADER_SIZE_BYTES:data_offset].tobytes())
    metadata = entries.pop("__metadata__")
    weights = {
        name: data[data_offset:][slice(*entry["data_offsets"])].view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in entries.items()
    }
    return weights, metadata


def read_backbone_weights(path: Path) -> Weights:
    """Read and verify a file from `prepare_backbone_weights`. The arrays are read-only."""
    damage_error = ModelLoadError(f"Model file {path} is damaged. Delete it and reinstall Deep Sky.")
    try:
        weights, metadata = _map_tensors(path)
    except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        raise damage_error from error
    if _compute_checksum(weights) != metadata.get(_CHECKSUM_KEY):
        raise damage_error
    return weights
