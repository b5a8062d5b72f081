import shutil

import numpy as np
import pytest
import torch
from deepsky.model_runtime.imaging.colour import linear_to_srgb
from deepsky.model_runtime.imaging.image_io import write_image
from deepsky.model_runtime.inference.model_registry import ModelRegistry
from deepsky.model_runtime.lighting.environment import Lighting, Sun
from deepsky.training.__main__ import main
from deepsky.training.core.cache import load_or_compute
from deepsky.training.core.workspace import Workspace
from deepsky.training.networks.inverse_tone_mapping import InverseToneMappingNet
from deepsky.training.networks.skynet import SkyNet, load_skynet

TOY_OPTIONS = ["--physical-skies=2", "--skies=40", "--skynet-steps=3", "--lift-steps=3"]


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, hdris, read_pixels):
    """A toy-size run of the training command. Uniform skies substitute for the Cycles step, which needs bpy."""
    workspace = Workspace(tmp_path_factory.mktemp("panoramas"), tmp_path_factory.mktemp("work"))
    shutil.copy(hdris / "sunrise.exr", workspace.panorama_directory)
    photo = linear_to_srgb(read_pixels(hdris / "sunset.exr"))
    write_image(workspace.panorama_directory / "sunset.jpg", (photo * 255).astype(np.uint8))
    # Training fails if it reads a validation panorama, because this file is not an image.
    (workspace.panorama_directory / "val").mkdir()
    (workspace.panorama_directory / "val" / "unreadable.exr").touch()
    skies = [Lighting(np.ones((64, 256, 3), np.float32), Sun(0.0, angle, np.full(3, 20.0))) for angle in (0.3, 1.0)]
    load_or_compute(workspace.get_physical_sky_path(len(skies)), lambda: skies)
    main([str(workspace.panorama_directory), f"--work={workspace.work_directory}", *TOY_OPTIONS])
    return workspace


def load_checkpoint(workspace, step_name, network):
    (checkpoint_path,) = (workspace.work_directory / step_name).glob("*.pt")
    average = torch.optim.swa_utils.AveragedModel(network)
    average.load_state_dict(torch.load(checkpoint_path, "cpu")["average"])
    return average.module.requires_grad_(False)


def test_exported_models_match_checkpoints(workspace):
    rng = np.random.default_rng(0)
    skynet = load_checkpoint(workspace, "skynet", SkyNet())
    inverse_tone_mapping = load_checkpoint(workspace, "inverse-tone-mapping", InverseToneMappingNet())
    sky = {"sky": rng.random((1, 3, 32, 128)), "mask": rng.random((1, 1, 32, 128)) > 0.3, "sun": [[0.5, 9, 8, 7, 0.01]]}
    for model_name, network, inputs in (
        ("lift", inverse_tone_mapping, {"picture": rng.random((1, 3, 64, 128))}),
        ("sky_encoder", skynet.encoder, sky),
        ("sky_decoder", skynet.decoder, {"z": rng.normal(size=(5, 64))}),
    ):
        expected = network(**{name: torch.tensor(np.array(value, np.float32)) for name, value in inputs.items()})
        actual = ModelRegistry(workspace.model_directory).run_model(model_name, **inputs)
        for name in expected:
            np.testing.assert_allclose(actual[name], expected[name], rtol=1e-3, atol=1e-4, equal_nan=False)
    torch.testing.assert_close(load_skynet(workspace.model_directory).state_dict(), skynet.state_dict())


def test_changed_option_repeats_only_dependent_steps(workspace, tmp_path):
    shutil.copytree(workspace.work_directory, tmp_path, dirs_exist_ok=True)
    cached_paths = set(tmp_path.rglob("*"))
    main([str(workspace.panorama_directory), f"--work={tmp_path}", *TOY_OPTIONS, "--skynet-steps=2"])
    assert [path.parent.name for path in set(tmp_path.rglob("*")) - cached_paths] == ["skynet"]


def test_missing_physical_skies_error_names_the_render_option(workspace, tmp_path):
    with pytest.raises(SystemExit, match="240 physical skies.*--render-skies"):
        main([str(workspace.panorama_directory), f"--work={tmp_path}"])
