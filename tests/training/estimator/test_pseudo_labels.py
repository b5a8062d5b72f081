import torch
from deepsky.training.datasets.frames import create_sun_label
from deepsky.training.estimator.pseudo_labels import rotate_sun


def test_turning_right_moves_the_sun_left():
    torch.manual_seed(0)
    azimuth, heading = torch.rand(2, 16) * 12 - 6
    elevation = torch.rand(16) * 1.4
    actual = rotate_sun(create_sun_label(azimuth, elevation, 0.3), heading)
    assert (actual - create_sun_label(azimuth - heading, elevation, 0.3)).abs().sum(1).max() < 0.02
