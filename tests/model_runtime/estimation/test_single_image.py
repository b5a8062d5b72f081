from pathlib import Path

import deepsky
import numpy as np
import pytest
from deepsky import Camera, Plate
from deepsky.model_runtime.geometry.equirectangular import angles_to_direction, compute_angular_distance
from deepsky.model_runtime.imaging.colour import LUMA
from fixtures.saved_plates import PLATE_WRITERS
from PIL import Image, ImageOps


def assert_same_lighting(path, estimate, tolerance_deg=3):
    actual = deepsky.estimate_lighting(deepsky.load_plate(path)).lighting()
    expected = estimate.lighting()
    assert np.degrees(compute_angular_distance(actual.sun.direction, expected.sun.direction)) < tolerance_deg
    assert actual.irradiance() == pytest.approx(expected.irradiance(), rel=0.04 * tolerance_deg)


def test_sample_sun_and_camera_are_estimated(estimate):
    expected_direction = angles_to_direction(*np.radians([-100, 38]))
    assert np.degrees(compute_angular_distance(estimate.lighting().sun.direction, expected_direction)) < 20
    assert estimate.lighting().sun_share() > 0.5
    assert np.degrees(estimate.camera.pitch) == pytest.approx(-7, abs=3)
    assert estimate.kind == "outdoor"


def test_map_ground_has_the_plate_colour(estimate, plate):
    assert estimate.lighting().sky[-1, 0] == pytest.approx(plate.pixels[-150:].mean((0, 1)), rel=0.3)


@pytest.mark.parametrize("filename", ["p3.jpg", "rotated.heic", "pq.png", "log.dpx", "acescg.exr", "anamorphic.exr"])
def test_lighting_is_independent_of_the_file_encoding(plate, estimate, tmp_path, filename):
    PLATE_WRITERS[filename](tmp_path / filename, plate.pixels)
    assert_same_lighting(tmp_path / filename, estimate)


def test_letterbox_bars_are_ignored(sample, estimate, tmp_path):
    ImageOps.expand(Image.open(sample), (0, 90)).save(tmp_path / "bars.png")
    assert_same_lighting(tmp_path / "bars.png", estimate, 5)


def test_irradiance_scales_with_hdr_plate_exposure(plate):
    dim, bright = (deepsky.estimate_lighting(Plate(plate.pixels * gain)).lighting().irradiance() for gain in (10, 1000))
    # The int8 backbone turns a rounding difference in its input into about 1% of the output.
    assert bright == pytest.approx(100 * dim, rel=0.025)


@pytest.mark.parametrize(("tangent_factor", "is_kept"), [(1.1, True), (0.6, True), (2.2, False)])
def test_exif_fov_is_overruled_only_by_a_much_narrower_view(plate, estimate, tangent_factor, is_kept):
    exif_fov = 2 * np.arctan(np.tan(estimate.camera.fov / 2) * tangent_factor)
    actual = deepsky.estimate_lighting(Plate(plate.pixels, exif_fov)).camera.fov
    assert actual == pytest.approx(exif_fov if is_kept else estimate.camera.fov, abs=1e-4)


def test_known_camera_is_kept(plate):
    actual = deepsky.estimate_lighting(plate, Camera(1.1, -0.1, 0.02)).camera
    assert (actual.fov, actual.pitch, actual.roll) == pytest.approx((1.1, -0.1, 0.02))


@pytest.mark.parametrize(("name", "mean_luminance", "kind"), [("interior", 0.25, "indoor"), ("night", 0.04, "night")])
def test_indoor_and_night_plates_get_no_confident_sun(hdris, read_pixels, name, mean_luminance, kind):
    view = Camera(1.3).render_view(read_pixels(hdris / f"{name}.exr"), 240, 320, 1.0)
    actual = deepsky.estimate_lighting(Plate(np.minimum(view * mean_luminance / (view @ LUMA).mean(), 1)))
    assert actual.kind == kind
    assert np.degrees(actual.uncertainty) > 60
    assert actual.lighting().sun_share() < 0.1


def test_sunlit_ground_in_wood_gets_sun():
    plate = deepsky.load_plate(Path(__file__).parents[3] / "docs" / "sample.jpg")
    assert deepsky.estimate_lighting(plate).lighting().sun_share() > 0.5
