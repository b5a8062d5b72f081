import numpy as np
import pytest
from deepsky.model_runtime.geometry.camera import Camera, Viewpoint
from deepsky.model_runtime.lighting.sun_distribution import SunDistribution
from deepsky.model_runtime.multiview.pose_verification import verify_depths, verify_headings

AZIMUTH_DEVIATION = 0.3


@pytest.mark.parametrize(
    ("camera_height", "implied_height", "deviation", "point_count", "expected"),
    [
        pytest.param(1.6, 2.5, 0.2, 100, True, id="network error"),
        pytest.param(30, 25, 0.2, 100, True, id="drone"),
        pytest.param(-3, 1.6, 0.2, 100, True, id="lower on a slope"),
        pytest.param(1.6, 200, 2.0, 5, True, id="too few points"),
        pytest.param(1.6, 200, 0.1, 100, False, id="scale drift"),
        pytest.param(1.6, 1.6, 1.5, 100, False, id="scattered points"),
    ],
)
def test_depths_reject_only_wrong_reconstructions(camera_height, implied_height, deviation, point_count, expected):
    rng = np.random.default_rng(0)
    viewpoints = [Viewpoint(Camera(1.0), 1.5, np.array([0, 0, z]), 0.0, 0.0) for z in (1.5, 1.6, 1.7, camera_height)]
    residuals = [*rng.normal(np.log(1.6), 0.1, (3, 100)), rng.normal(np.log(implied_height), deviation, point_count)]
    assert verify_depths(viewpoints, residuals).tolist() == [True, True, True, expected]


def create_distributions(rng, azimuths):
    uniform = SunDistribution.create_uniform()
    return [
        uniform.apply_measurement(rng.normal(azimuth, AZIMUTH_DEVIATION), 0.6, (AZIMUTH_DEVIATION, 0.2), 0.02)
        for azimuth in azimuths
    ]


@pytest.mark.parametrize("seed", range(3))
def test_headings_reject_folded_group(seed):
    actual = verify_headings(create_distributions(np.random.default_rng(seed), [1.0] * 20 + [1.0 + np.pi] * 8))
    assert actual[:20].mean() >= 0.9
    assert not actual[20:].any()


def test_headings_accept_isolated_network_error():
    assert verify_headings(create_distributions(np.random.default_rng(0), [1.0] * 11 + [3.0])).all()
