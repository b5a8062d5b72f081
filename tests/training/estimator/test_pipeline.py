"""Both training paths at toy size, from panoramas to ONNX files."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from deepsky.model_runtime.inference.model_registry import ASSET_DIRECTORY, ModelRegistry
from deepsky.training.datasets.archive import SourceKind, read_archive
from deepsky.training.datasets.frames import Label
from deepsky.training.datasets.preparation import prepare_archive
from deepsky.training.estimator.config import EstimatorConfig, StageConfig
from deepsky.training.estimator.export import load_heads
from deepsky.training.estimator.feature_cache import load_pools
from deepsky.training.estimator.pipeline import create_network, train_estimator
from deepsky.training.networks.backbone import load_backbone
from deepsky.training.networks.linear_probe import CalibratedHeads
from deepsky.training.networks.skynet import load_skynet
from PIL import Image
from safetensors.torch import load_file

STAGE = StageConfig(0.3, 4, 0.5, 1e-3, warmup_step_count=1)


@pytest.fixture(scope="module")
def published_models(tmp_path_factory):
    """Tiny random networks in the published formats."""
    import transformers

    directory = tmp_path_factory.mktemp("published")
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "num_hidden_layers": 4, "num_attention_heads": 1}
    dinov2 = transformers.Dinov2Model(transformers.Dinov2Config(**sizes, image_size=518))
    dinov2.save_pretrained(directory / "dinov2")
    depth_config = transformers.DPTConfig(
        **sizes, intermediate_size=8, backbone_out_indices=[0, 1, 2, 3], neck_hidden_sizes=[4] * 4, fusion_hidden_size=4
    )
    transformers.DPTForDepthEstimation(depth_config).save_pretrained(directory / "dpt")
    return directory, dinov2.eval()


@pytest.fixture(scope="module")
def archive_path(tmp_path_factory, sample, sunrise_path):
    directory = tmp_path_factory.mktemp("dataset")
    for name in ("panoramas/val", "photos", "textures"):
        (directory / name).mkdir(parents=True)
    (directory / "panoramas/sunrise.exr").write_bytes(sunrise_path.read_bytes())
    image = Image.open(sample)
    image.resize((256, 128)).save(directory / "panoramas/val/street.jpg")
    for name in ("photos/train.jpg", "photos/val.jpg", "textures/ground.jpg"):
        image.resize((160, 120)).save(directory / name)
    (directory / "photos/index.csv").write_text("file,split,sun_elevation_deg\ntrain.jpg,train,40\nval.jpg,val,30\n")
    prepare_archive(directory / "dataset.zip", *(directory / name for name in ("panoramas", "photos", "textures")))
    return directory / "dataset.zip"


@pytest.fixture(scope="module")
def sunrise_path(hdris):
    return hdris / "sunrise.exr"


def test_backbone_matches_published_model(published_models):
    directory, published = published_models
    backbone = load_backbone(str(directory / "dinov2"))
    image = torch.rand(1, 3, 518, 518)
    with torch.no_grad():
        expected = published((image - backbone.mean) / backbone.standard_deviation).last_hidden_state
        torch.testing.assert_close(backbone(image)["features"][..., -64:], expected, atol=0.01, rtol=0)


def test_validation_images_supply_no_sky_or_texture(archive_path):
    sources = read_archive(archive_path)
    kinds = {source.labels.kind for source in sources if source.labels.name in ("val", "val-street")}
    assert kinds == {SourceKind.PHOTO, SourceKind.PANORAMA}
    assert sum(source.labels.is_validation for source in sources) == 2


@pytest.mark.parametrize("uses_cached_features", [False, True])
def test_exported_models_match_trained_network(uses_cached_features, published_models, archive_path, tmp_path):
    stage = replace(STAGE, backbone_learning_rate=0) if uses_cached_features else STAGE
    config = EstimatorConfig(
        student_backbone=str(published_models[0] / "dinov2"),
        teacher_backbone=str(published_models[0] / "dinov2"),
        depth_model=str(published_models[0] / "dpt"),
        patch_count=60,
        token_width=64,
        scene_count=4,
        mesh_variant_limit=1,
        sky_count=3,
        render_pool_size=48 if uses_cached_features else 6,
        render_batch_size=2,
        hdr_crop_count=4,
        validation_crop_count=1,
        photo_crop_count=2,
        disparity_frame_count=1,
        checkpoint_interval_seconds=0,
        uses_cached_features=uses_cached_features,
        warm_start=stage,
        teacher=stage,
        student=stage,
    )
    models = ModelRegistry(train_estimator(config, archive_path, load_skynet(ASSET_DIRECTORY), tmp_path))
    weights = load_file(tmp_path / "student.safetensors")
    assert all(weight.isfinite().all() for weight in weights.values())
    assert any(name.startswith("backbone.") for name in weights) != uses_cached_features
    network = create_network(config.student_backbone, config)
    network.load_state_dict(weights, strict=False)
    image = torch.rand(1, 3, 84, 56)
    with torch.no_grad():
        expected = network(image, torch.zeros(1, 6))
    features = models.run_model("backbone", image=image.numpy())["features"]
    actual = models.run_model("estimator", features=features, image=image.numpy(), prior=np.zeros((1, 6)))
    dense = models.run_model("dense_decoder", tokens=actual["tokens"], image=image.numpy())["dense"]
    assert np.isfinite(actual["sun"]).all()
    np.testing.assert_allclose(actual["share"], expected["share"], atol=0.05)
    is_light_from_heads_alone = np.allclose(actual["light"], expected["light"], atol=0.03)
    assert is_light_from_heads_alone != uses_cached_features
    np.testing.assert_allclose(dense, expected["dense"], atol=0.05)
    reloaded = create_network(config.student_backbone, config)
    load_heads(reloaded, CalibratedHeads(reloaded.heads, reloaded.backbone.width), models.override_directory)
    for name in ("heads", "dense_decoder"):
        states = [getattr(module, name).state_dict() for module in (reloaded, network)]
        torch.testing.assert_close(*states, atol=0.002, rtol=0.002)
    if uses_cached_features:
        real_frames = load_pools((tmp_path / "real").glob("*.pt")).values()
        assert sum(frames.weights[:, Label.DISPARITY].sum() for frames in real_frames) == 1
