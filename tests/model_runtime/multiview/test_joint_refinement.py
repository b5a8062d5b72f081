from dataclasses import replace

import numpy as np
from deepsky.model_runtime.geometry.equirectangular import (
    angles_to_direction,
    get_pixel_directions,
    get_solid_angles,
    wrap_azimuth,
)
from deepsky.model_runtime.imaging.colour import LUMA
from deepsky.model_runtime.lighting.sun_distribution import SunDistribution
from deepsky.model_runtime.multiview.joint_refinement import PhotoEvidence, refine_estimates
from deepsky.model_runtime.multiview.observations import PointObservations
from deepsky.model_runtime.multiview.surface_points import SurfacePoints

TRUE_AZIMUTHS = np.linspace(-3, 3, 12)


def compute_error_deviations(estimates):
    """Return the standard deviations of log irradiance, whose true value is constant, and of the azimuth error."""
    log_irradiances = [np.log(estimate.lighting().irradiance() @ LUMA) for estimate in estimates]
    azimuth_errors = np.array([estimate.azimuth for estimate in estimates]) - TRUE_AZIMUTHS
    return np.array([np.std(log_irradiances), np.std([wrap_azimuth(error) for error in azimuth_errors])])


def test_shared_albedo_reduces_exposure_and_azimuth_errors(estimate):
    rng = np.random.default_rng(0)
    normals = np.vstack([angles_to_direction(rng.uniform(0, 7, 200), 0.0), np.tile((0, 0, 1), (100, 1))])
    albedos = rng.uniform(0.1, 0.4, (300, 3))
    cosines = np.maximum(normals @ get_pixel_directions(32, 64).reshape(-1, 3).T, 0)
    uniform = SunDistribution.create_uniform()
    photos = []
    for true_azimuth in TRUE_AZIMUTHS:
        fluxes = replace(estimate, azimuth=true_azimuth).lighting().to_map(32) * get_solid_angles(32, 64)[..., None]
        log_colours = np.log(albedos * (cosines @ fluxes.reshape(-1, 3)) / np.pi)
        azimuth = true_azimuth + rng.normal(0, 0.4)
        distribution = uniform.apply_measurement(azimuth, estimate.elevation, (0.45, 0.1), 0)
        gain = estimate.gain * np.exp(rng.normal(0, 0.3))
        noisy = replace(estimate, azimuth=azimuth, sun_distribution=distribution, gain=gain)
        observations = PointObservations(np.arange(300), np.zeros((300, 2)), log_colours)
        photos.append(PhotoEvidence(noisy, 0.0, observations, np.ones(300)))
    refined = refine_estimates(photos, SurfacePoints(np.arange(0), normals, normals, np.ones(300)))
    initial_errors = compute_error_deviations([photo.estimate for photo in photos])
    assert (compute_error_deviations(refined) < (0.65, 0.4) * initial_errors).all()
