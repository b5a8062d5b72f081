import tracemalloc

import numpy as np
import pytest
from deepsky.model_runtime.geometry.camera import Camera, Viewpoint
from deepsky.model_runtime.multiview.observations import PointObservations, sample_proxy_points, solve_log_irradiances
from hypothesis import given
from hypothesis import strategies as st


def observe_sequence(rng, log_irradiances, point_count):
    """Each image shares half of its points with the next, and a tenth of the observations are outliers."""
    log_albedos = rng.normal(size=(point_count * (len(log_irradiances) + 1) // 2, 3))
    observations = []
    for index, log_irradiance in enumerate(log_irradiances):
        point_indices = np.arange(point_count) + index * point_count // 2
        outliers = np.where(rng.random((point_count, 1)) < 0.1, rng.normal(size=(point_count, 1)), 0)
        log_colours = log_albedos[point_indices] + log_irradiance + outliers
        observations.append(PointObservations(point_indices, np.zeros((point_count, 2)), log_colours))
    return observations


@given(st.integers(0, 999))
def test_shared_points_determine_relative_exposures_despite_outliers(seed):
    rng = np.random.default_rng(seed)
    expected = rng.normal(0, 0.4, (6, 1)) + rng.normal(0, 0.03, (6, 3))
    actual = solve_log_irradiances(observe_sequence(rng, expected, 100), expected + rng.normal(0, 0.3, (6, 1)))
    assert np.ptp(actual - expected, axis=0).max() < 0.06


def test_long_sequence_is_solved_in_linear_memory():
    rng = np.random.default_rng(0)
    image_count = 2000
    expected = rng.normal(0, 0.4, (image_count, 1)) * np.ones(3)
    observations = observe_sequence(rng, expected, 20)
    tracemalloc.start()
    actual = solve_log_irradiances(observations, expected + rng.normal(0, 0.3, (image_count, 1)))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.diff(actual - expected, axis=0).std() < 0.06
    assert peak_bytes < 4 * image_count**2  # The size of one float32 matrix over all pairs.


def test_images_without_observations_keep_their_priors():
    empty = PointObservations(np.zeros(0, int), np.zeros((0, 2)), np.zeros((0, 3)))
    priors = np.array([[0.1, 0.2, 0.3], [1.0, 0.9, 0.7]])
    assert solve_log_irradiances([empty, empty], priors) == pytest.approx(priors)


@pytest.mark.parametrize("view_count", [1, 750, 751, 5000])
def test_proxy_point_count_is_bounded(view_count):
    viewpoint = Viewpoint(Camera(1.0), 1.5, np.array([0, 0, 1.6]), 0.0, 0.0)
    assert 1500 <= len(sample_proxy_points([viewpoint] * view_count)) <= 3000
