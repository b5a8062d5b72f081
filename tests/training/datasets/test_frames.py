import numpy as np
import pytest
import torch
from deepsky.model_runtime.inference.preprocessing import decode_camera, encode_camera_prior
from deepsky.training.core.tensors import angles_to_direction
from deepsky.training.datasets.archive import Source, SourceKind, SourceLabels
from deepsky.training.datasets.camera_sampling import get_camera_axes, sample_cameras
from deepsky.training.datasets.frames import Label, decode_surfaces, encode_surfaces, get_sun_directions
from deepsky.training.datasets.image_pipeline import develop_neutrally, develop_randomly
from deepsky.training.datasets.real_frames import crop_panorama
from deepsky.training.networks.estimator import create_prior
from deepsky.training.rendering.skies import get_hemisphere_directions

GRID = (4, 5)


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_sun_label_points_at_the_sun_in_the_crop(is_mirrored):
    azimuth = 1.0
    elevation = 0.25
    is_sun = get_hemisphere_directions(128, 512) @ angles_to_direction(torch.tensor(azimuth), torch.tensor(elevation))
    pixels = torch.cat([is_sun > 0.999, torch.zeros(128, 512)]).mul(255).byte().expand(3, -1, -1)
    labels = SourceLabels("", SourceKind.PANORAMA, sun_azimuth=azimuth, sun_elevation=elevation, sun_width=0.05)
    frames = crop_panorama(Source(0, labels, pixels), 120, GRID)
    frames = frames.mirror() if is_mirrored else frames
    checked_count = 0
    for radiance, code, log_aspect, sun in zip(frames.radiance, frames.camera, frames.log_aspect, frames.sun):
        aspect = float(log_aspect.exp())
        expected = decode_camera(code.numpy(), aspect).project_directions((sun @ get_sun_directions()).numpy(), aspect)
        if np.abs(expected - 0.5).max() < 0.35:
            actual = ((radiance[0] > 0.5).nonzero().float().mean(0) + 0.5) / torch.tensor(radiance.shape[1:])
            np.testing.assert_allclose(actual.flip(0), expected, atol=0.03)
            checked_count += 1
    assert checked_count >= 4


def test_training_cameras_match_runtime_cameras():
    log_aspect, codes = sample_cameras(20, GRID)
    right, up, forward = get_camera_axes(log_aspect, codes, torch.zeros(20))
    is_known = torch.ones(20, dtype=torch.bool)
    priors = create_prior(log_aspect, codes, is_known, is_known)
    for index, aspect in enumerate(log_aspect.exp().tolist()):
        camera = decode_camera(codes[index].numpy(), aspect)
        top_right = (forward + right + up)[index]
        np.testing.assert_allclose(camera.get_rays(np.array([1.0, 0.0]), aspect), top_right, atol=1e-4)
        np.testing.assert_allclose(encode_camera_prior(aspect, camera)[0], priors[index], atol=1e-4)


def test_mirroring_negates_the_normal_x_component():
    labels = SourceLabels("", SourceKind.PANORAMA)
    frames = crop_panorama(Source(0, labels, torch.zeros(3, 8, 16, dtype=torch.uint8)), 1, GRID)
    surfaces = torch.rand(frames.surfaces.shape)
    frames.surfaces = encode_surfaces(surfaces)
    surfaces[:, 0] *= -1
    torch.testing.assert_close(decode_surfaces(frames.mirror().surfaces), surfaces.flip(3), atol=0.011, rtol=0)
    assert frames.weights[0, Label.SUN] == 0


def test_development_is_independent_of_the_radiance_scale():
    radiance = torch.rand(8, 3, 56, 70) + 0.05
    for develop in (develop_randomly, develop_neutrally):
        results = []
        for scale in (1, 100):
            torch.manual_seed(1)
            results.append(develop(radiance * scale, torch.ones(8)))
        torch.testing.assert_close(results[0][0], results[1][0], atol=0.01, rtol=0)
        np.testing.assert_allclose(results[0][1] - results[1][1], np.log(100), atol=0.01)
