"""Locating, loading and running the ONNX models."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from ..errors import ModelLoadError
from ..worker.dispatch import runs_in_worker
from .backbone_weights import BACKBONE_FILENAME, PUBLISHED_FILENAME, prepare_backbone_weights, read_backbone_weights

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

ASSET_DIRECTORY = Path(__file__).parents[2] / "assets"
_MODEL_SUFFIXES = (".onnx", ".npz", ".safetensors")
_SINGLE_THREAD_MODELS = ("sky_decoder", "sky_gradient", "sky_transport")
"""They run in less time than it takes to wake another thread."""


class ModelRegistry:
    """One set of model files. Each is loaded on first use and then kept.

    Args:
        override_directory: Files in it replace the bundled files of the same name.
        thread_count: For each run of a network. 0 means one for each physical core.
    """

    def __init__(self, override_directory: str | Path | None = None, thread_count: int = 0) -> None:
        self.thread_count = thread_count
        self.override_directory = None if override_directory is None else Path(override_directory).absolute()
        if self.override_directory is not None and not self.override_directory.is_dir():
            raise ModelLoadError(f"Model directory '{override_directory}' does not exist.")
        self._sessions: dict[str, InferenceSession] = {}
        self._fingerprints: dict[str, str] = {}

    def __reduce__(self) -> tuple[Callable[[Path | None], "ModelRegistry"], tuple[Path | None]]:
        # Sessions are not picklable, so an estimate that reaches another process uses the ones that are loaded there.
        return _get_directory_registry, (self.override_directory,)

    def get_asset_path(self, filename: str) -> Path:
        """Return the path of a file in the override directory if it exists, or else of the bundled file."""
        if self.override_directory is not None and (self.override_directory / filename).exists():
            return self.override_directory / filename
        return ASSET_DIRECTORY / filename

    def get_backbone_weights_path(self) -> Path:
        """Return the path of the published backbone's 8-bit weights, preparing them once unless they are bundled."""
        path = self.get_asset_path(BACKBONE_FILENAME)
        return path if path.exists() else prepare_backbone_weights(self.get_asset_path(PUBLISHED_FILENAME))

    def _get_session(self, model_name: str) -> "InferenceSession":
        if model_name not in self._sessions:
            self._sessions[model_name] = self._load_session(model_name)
        return self._sessions[model_name]

    @runs_in_worker
    def load_models(self, *model_names: str) -> None:
        """Load each `<model_name>.onnx` now instead of on its first use."""
        for model_name in model_names:
            self._get_session(model_name)

    @runs_in_worker
    def get_metadata(self, model_name: str) -> dict[str, str]:
        """Return the custom metadata of `<model_name>.onnx`."""
        return self._get_session(model_name).get_modelmeta().custom_metadata_map

    @runs_in_worker
    def run_model(self, model_name: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Run `<model_name>.onnx` on inputs converted to float32, and return its outputs by tensor name."""
        session = self._get_session(model_name)
        values = session.run(None, {name: np.asarray(value, np.float32) for name, value in inputs.items()})
        return {output.name: value for output, value in zip(session.get_outputs(), values, strict=True)}

    def get_fingerprint(self, model_name: str) -> str:
        """Return a short content hash of `<model_name>.onnx`."""
        if model_name not in self._fingerprints:
            self._fingerprints[model_name] = hashlib.sha256(self._read_model(model_name)).hexdigest()[:16]
        return self._fingerprints[model_name]

    def _read_model(self, model_name: str) -> bytes:
        path = self.get_asset_path(f"{model_name}.onnx")
        try:
            return path.read_bytes()
        except OSError as error:
            raise _create_damage_error(path) from error

    def _load_session(self, model_name: str) -> "InferenceSession":
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        # Spinning idle threads would compete with NumPy and Blender for cores.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.intra_op_num_threads = 1 if model_name in _SINGLE_THREAD_MODELS else self.thread_count
        # A memory pattern takes a further block for each input shape, and saves no measurable time.
        options.enable_mem_pattern = False
        path = self.get_asset_path(f"{model_name}.onnx")
        # A graph of the published backbone names the weights' file; a fine-tuned one holds its own weights.
        if model_name == "backbone" and BACKBONE_FILENAME.encode() in self._read_model(model_name):
            weights = read_backbone_weights(self.get_backbone_weights_path())
            values = [onnxruntime.OrtValue.ortvalue_from_numpy(value) for value in weights.values()]
            options.add_external_initializers(list(weights), values)
        try:
            return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:
            raise _create_damage_error(path) from error


def _create_damage_error(path: Path) -> ModelLoadError:
    return ModelLoadError(f"Model file {path} is missing or damaged. Reinstall Deep Sky.")


def import_onnxruntime() -> ModuleType:
    """Import onnxruntime with its telemetry disabled for the whole process."""
    # Read once, when onnxruntime initializes. It prevents the uploader and the persistent device identifier.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError as error:
        raise ModelLoadError(
            f"Cannot import onnxruntime ({error}). On Windows, install the latest Microsoft Visual C++ "
            "Redistributable and restart Blender."
        ) from error
    # For a runtime that other code has already initialized, and for Windows ETW builds, which ignore the variable.
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def get_default_registry() -> ModelRegistry:
    """Return the shared registry for the current value of the DEEPSKY_MODELS environment variable."""
    return _get_shared_registry(os.environ.get("DEEPSKY_MODELS", ""))


@cache
def get_threaded_registry(models: ModelRegistry, thread_count: int) -> ModelRegistry:
    """Return a shared registry with the files of `models`, and another `thread_count`."""
    return ModelRegistry(models.override_directory, thread_count)


@cache
def _get_directory_registry(override_directory: Path | None) -> ModelRegistry:
    return ModelRegistry(override_directory)


@cache
def _get_shared_registry(variable_value: str) -> ModelRegistry:
    if not variable_value:
        return _get_directory_registry(None)
    directory = Path(variable_value)
    if not directory.is_dir():
        raise ModelLoadError(f"DEEPSKY_MODELS is '{variable_value}', which is not a directory. Correct or unset it.")
    filenames = [path.name for path in ASSET_DIRECTORY.iterdir() if path.suffix in _MODEL_SUFFIXES]
    filenames += [BACKBONE_FILENAME, PUBLISHED_FILENAME]
    if not any((directory / filename).is_file() for filename in filenames):
        raise ModelLoadError(f"DEEPSKY_MODELS is '{variable_value}', which contains no Deep Sky model file.")
    return _get_directory_registry(directory.absolute())
