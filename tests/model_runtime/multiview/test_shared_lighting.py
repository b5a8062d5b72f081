import deepsky
import numpy as np
import pytest
from deepsky import Camera, DeepSkyError, Lighting, Plate
from deepsky.model_runtime.geometry.camera import Viewpoint
from deepsky.model_runtime.geometry.equirectangular import compute_angular_distance, wrap_azimuth
from deepsky.model_runtime.imaging.colour import LUMA
from deepsky.model_runtime.multiview import shared_lighting

CAMERAS = [Camera(1.3, -0.1)] * 7
HEADINGS = np.arange(7) * 2 * np.pi / 7
GAINS = np.exp(np.random.default_rng(0).normal(0, 0.25, 7))


@pytest.fixture(scope="module")
def panorama(hdris, read_pixels):
    pixels = read_pixels(hdris / "sunrise.exr")
    return pixels * 0.16 / np.median(pixels[len(pixels) * 300 // 512 :, :, 1])


@pytest.fixture(scope="module")
def panning_plates(panorama):
    return [
        Plate(np.minimum(camera.render_view(panorama, 180, 240, heading) * gain, 1))
        for camera, heading, gain in zip(CAMERAS, HEADINGS, GAINS, strict=True)
    ]


def test_views_share_one_sun_and_keep_their_exposures(panorama, panning_plates):
    expected_azimuth = Lighting.from_map(panorama.astype(np.float32)).sun.azimuth
    lightings = [estimate.lighting() for estimate in deepsky.estimate_shot(panning_plates, CAMERAS, HEADINGS)]
    for lighting, heading in zip(lightings, HEADINGS, strict=True):
        assert abs(wrap_azimuth(lighting.sun.azimuth + heading - expected_azimuth)) < np.radians(8)
    assert np.ptp(np.log([lighting.irradiance() @ LUMA for lighting in lightings] / GAINS)) < 0.15


def test_outlier_frame_does_not_move_sun(panning_plates, plate):
    expected = deepsky.estimate_shot(panning_plates, CAMERAS, HEADINGS)[0].lighting().sun
    actual = deepsky.estimate_shot([*panning_plates[:6], plate], CAMERAS, HEADINGS)[0].lighting().sun
    assert compute_angular_distance(actual.direction, expected.direction) < np.radians(5)


def test_duplicate_frames_preserve_uncertainty(plate, estimate):
    assert deepsky.estimate_shot([plate] * 4)[0].uncertainty == pytest.approx(estimate.uncertainty, rel=0.3)


def test_sampled_view_density_matches_exact_density(panning_plates, monkeypatch):
    views = [
        shared_lighting.estimate_view(plate, Viewpoint(camera, plate.aspect, np.array([0, 0, 1.0]), heading, 0.0))
        for plate, camera, heading in zip(panning_plates[:2], CAMERAS, HEADINGS, strict=False)
    ]
    views = views * 15 + views[:1] * 10
    expected = shared_lighting.fuse_view_estimates(views)[0]
    monkeypatch.setattr(shared_lighting, "_MAX_DENSITY_SAMPLE_COUNT", 16)
    actual = shared_lighting.fuse_view_estimates(views)[0]
    assert actual.uncertainty == pytest.approx(expected.uncertainty, rel=0.15)
    assert abs(wrap_azimuth(actual.azimuth - expected.azimuth)) < np.radians(3)


def test_camera_count_must_match_plate_count(plate):
    with pytest.raises(DeepSkyError, match="cameras has 1 entries for 2 plates"):
        deepsky.estimate_shot([plate] * 2, [Camera(1.0)])


def test_untracked_pan_keeps_each_sun_and_one_exposure(panorama):
    plates = [Plate(np.minimum(CAMERAS[0].render_view(panorama, 180, 240, heading), 1)) for heading in (0, 0.7, 1.4)]
    views = [shared_lighting.estimate_view(plate, None) for plate in plates]
    assert shared_lighting.has_untracked_motion(views)
    expected = np.median([view.estimate.lighting().irradiance() for view in views], 0)
    for view, actual in zip(views, shared_lighting.fuse_view_estimates(views), strict=True):
        assert actual.azimuth == view.estimate.azimuth
        assert actual.lighting().irradiance() == pytest.approx(expected, rel=1e-3)


def test_exposure_change_and_shake_are_not_camera_motion(plate):
    shaken = Plate(np.roll(plate.pixels, plate.pixels.shape[1] // 200, 1) * np.float32([0.6, 0.5, 0.4]))
    views = [shared_lighting.estimate_view(frame, None) for frame in (plate, shaken)]
    assert not shared_lighting.has_untracked_motion(views)
