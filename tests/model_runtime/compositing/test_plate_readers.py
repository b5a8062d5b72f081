import numpy as np
import pytest
from deepsky import ImageReadError
from deepsky.model_runtime.compositing import plate_readers
from deepsky.model_runtime.compositing.plate_readers import read_source, read_source_header
from deepsky.model_runtime.imaging.image_io import DETAIL_SIZE, read_image, read_stored_pixels, write_image
from deepsky.model_runtime.imaging.image_statistics import measure_image_statistics
from PIL import Image


@pytest.fixture(scope="module")
def large_paths(sample, tmp_path_factory):
    """A grainy JPEG that its decoder can halve, and a lossless copy of its full-size pixels."""
    directory = tmp_path_factory.mktemp("large")
    pixels = np.asarray(Image.open(sample).resize((2 * DETAIL_SIZE + 33, 901)))
    grain = np.random.default_rng(0).integers(-8, 9, (*pixels.shape[:2], 1), np.int16)
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(directory / "plate.jpg", quality=95)
    Image.open(directory / "plate.jpg").save(directory / "plate.tif")
    return directory / "plate.jpg", directory / "plate.tif"


@pytest.mark.parametrize("size", [640, DETAIL_SIZE])
def test_reduced_jpeg_matches_its_full_decode(large_paths, size):
    assert read_stored_pixels(large_paths[0], DETAIL_SIZE)[0].shape[1] == DETAIL_SIZE + 17
    actual, expected = (read_source(path, "plate", size=size).pixels for path in large_paths)
    assert actual.shape[1] == size
    assert np.abs(actual - expected).mean() < 0.01
    assert actual.mean((0, 1)) == pytest.approx(expected.mean((0, 1)), rel=0.005)
    assert np.array_equal(actual, read_image(large_paths[0], size).pixels)


def test_grain_of_a_reduced_jpeg_is_measured_at_full_size(large_paths):
    expected = measure_image_statistics(read_image(large_paths[1], 640))
    for source in (large_paths[0], large_paths[0].read_bytes()):
        assert measure_image_statistics(read_source(source, "plate")).grain == pytest.approx(expected.grain, rel=0.05)


def test_truncated_large_jpeg_is_refused(large_paths):
    with pytest.raises(ImageReadError, match="plate: the file is truncated"):
        read_source(large_paths[0].read_bytes()[:500_000], "plate")


def test_detail_of_a_large_file_stays_registered(tmp_path, monkeypatch):
    monkeypatch.setattr(plate_readers, "_MAX_RETAINED_BYTES", 0)
    ramp = np.linspace(0, 1, 2 * DETAIL_SIZE + 700, dtype=np.float32)
    write_image(tmp_path / "ramp.exr", np.tile(ramp[:, None], (300, 1, 3)))
    read_source(tmp_path / "ramp.exr", "plate")
    actual = read_source(tmp_path / "ramp.exr", "plate", size=DETAIL_SIZE).pixels
    assert np.abs(actual - read_image(tmp_path / "ramp.exr", DETAIL_SIZE).pixels).max() < 0.5 / DETAIL_SIZE


def test_replaced_file_is_read_again(sample, tmp_path):
    for width in (64, 96):
        Image.open(sample).resize((width, 48)).save(tmp_path / "plate.png")
        assert read_source_header(tmp_path / "plate.png").size == (width, 48)
        assert read_source(tmp_path / "plate.png", "plate").pixels.shape == (48, width, 3)
