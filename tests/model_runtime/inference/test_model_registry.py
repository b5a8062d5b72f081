import os
import pickle
import shutil
import subprocess
import sys

import deepsky
import pytest
from deepsky import DeepSkyError, ModelRegistry
from deepsky.cli import main
from deepsky.model_runtime.inference import model_registry
from deepsky.model_runtime.inference.model_registry import ASSET_DIRECTORY, get_default_registry

# The real library would contact its vendor if the code under test regressed.
FAKE_ONNXRUNTIME = """
import os

print("imported with", os.environ.get("ORT_DISABLE_TELEMETRY"))

def disable_telemetry_events():
    print("events disabled")

def SessionOptions():
    print("session requested")
    raise SystemExit(0)
"""


@pytest.mark.parametrize(("preamble", "expected_variable"), [("", "1"), ("import onnxruntime", "0")])
def test_telemetry_is_disabled_before_the_first_session(tmp_path, sample, preamble, expected_variable):
    (tmp_path / "onnxruntime.py").write_text(FAKE_ONNXRUNTIME)
    script = tmp_path / "estimate.py"
    script.write_text(f"{preamble}\nimport deepsky, sys\ndeepsky.estimate_lighting(deepsky.load_plate(sys.argv[1]))")
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    result = subprocess.run(
        [sys.executable, script, sample], env=environment, capture_output=True, text=True, check=True
    )
    assert result.stdout.splitlines() == [f"imported with {expected_variable}", "events disabled", "session requested"]


@pytest.mark.parametrize(("name", "cause"), [("mistyped", "not a directory"), ("empty", "no Deep Sky model file")])
def test_invalid_models_variable_error_names_the_value(tmp_path, sample, monkeypatch, capfd, name, cause):
    (tmp_path / "empty").mkdir()
    monkeypatch.setenv("DEEPSKY_MODELS", str(tmp_path / name))
    assert main(["estimate", str(sample), "--out", str(tmp_path / "out")])
    (line,) = capfd.readouterr().err.splitlines()
    assert f"DEEPSKY_MODELS is '{tmp_path / name}'" in line
    assert cause in line


def test_override_directory_replaces_only_its_own_files(tmp_path, monkeypatch):
    shutil.copy(ASSET_DIRECTORY / "sky_decoder.onnx", tmp_path)
    monkeypatch.setenv("DEEPSKY_MODELS", str(tmp_path))
    assert get_default_registry().get_asset_path("sky_decoder.onnx").parent == tmp_path
    assert get_default_registry().get_asset_path("sky_encoder.onnx").parent == ASSET_DIRECTORY


def test_estimate_keeps_its_registry_when_the_variable_changes(estimate, monkeypatch):
    expected = estimate.report()
    monkeypatch.setenv("DEEPSKY_MODELS", "mistyped")
    assert estimate.report() == expected


def test_explicit_registry_is_used(tmp_path, plate):
    (tmp_path / "sky_decoder.onnx").write_bytes(b"damaged")
    with pytest.raises(DeepSkyError, match=r"sky_decoder\.onnx is missing or damaged"):
        deepsky.estimate_lighting(plate, models=ModelRegistry(tmp_path))
    with pytest.raises(DeepSkyError, match="mistyped' does not exist"):
        ModelRegistry(tmp_path / "mistyped")


@pytest.mark.parametrize("method_name", ["get_metadata", "get_fingerprint"])
def test_missing_backbone_graph_is_named(tmp_path, monkeypatch, method_name):
    monkeypatch.setattr(model_registry, "ASSET_DIRECTORY", tmp_path)
    with pytest.raises(deepsky.ModelLoadError, match=r"backbone\.onnx is missing or damaged"):
        getattr(ModelRegistry(), method_name)("backbone")


def test_unpickled_registry_shares_the_loaded_sessions():
    assert pickle.loads(pickle.dumps(ModelRegistry())) is get_default_registry()
