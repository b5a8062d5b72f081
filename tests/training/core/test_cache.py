from dataclasses import replace

import pytest
from deepsky.model_runtime.inference.model_registry import ModelRegistry
from deepsky.training.core.cache import compute_cache_key, load_or_compute
from deepsky.training.core.configuration import TrainingConfig
from deepsky.training.core.workspace import Workspace, compute_model_key
from deepsky.training.data.panoramas import Panorama


def test_value_is_computed_once(tmp_path):
    assert load_or_compute(tmp_path / "step" / "value", lambda: [1]) == [1]
    assert load_or_compute(tmp_path / "step" / "value", lambda: [2]) == [1]


def test_failed_computation_is_not_cached(tmp_path):
    with pytest.raises(ZeroDivisionError):
        load_or_compute(tmp_path / "value", lambda: 1 / 0)
    assert load_or_compute(tmp_path / "value", lambda: 3) == 3


def test_key_depends_on_file_content_and_not_on_location(tmp_path):
    for name, content in (("original", "1"), ("copy", "1"), ("edited", "2")):
        (tmp_path / name).write_text(content)
    original, copy, edited = (compute_cache_key([Panorama(tmp_path / name)]) for name in ("original", "copy", "edited"))
    assert original == copy != edited


def test_cache_path_depends_on_seed_and_nested_configuration(tmp_path):
    config = TrainingConfig()
    changed_config = replace(config, skynet=replace(config.skynet, learning_rate=1.0))
    variants = [(0, config), (0, TrainingConfig()), (1, config), (0, changed_config)]
    paths = [Workspace(tmp_path, tmp_path, seed).get_cache_path("step", settings) for seed, settings in variants]
    assert paths[0] == paths[1]
    assert len(set(paths)) == 3


def test_model_key_changes_when_a_model_is_overridden(tmp_path):
    installed_key = compute_model_key(ModelRegistry())
    assert compute_model_key(ModelRegistry(tmp_path)) == installed_key
    (tmp_path / "lift.onnx").write_text("other weights")
    assert compute_model_key(ModelRegistry(tmp_path)) != installed_key
