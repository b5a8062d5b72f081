import deepsky
import numpy as np
import pytest
from deepsky import Plate, ValidationError
from deepsky.model_runtime.imaging.image_io import write_image


def test_letterbox_is_cropped_symmetrically(plate):
    pixels = np.maximum(plate.pixels, 0.01)
    assert np.array_equal(Plate(np.pad(pixels, [(40, 40), (0, 0), (0, 0)])).crop_letterbox(), pixels[1:-1])
    assert np.array_equal(Plate(np.pad(pixels, [(40, 0), (0, 0), (0, 0)])).crop_letterbox()[40:], pixels)


@pytest.mark.parametrize(
    ("shape", "message"), [((20, 30), "30×20 is too small"), ((40, 2000), "2000×40 is too narrow")]
)
def test_unusable_size_is_named(tmp_path, shape, message):
    write_image(tmp_path / "plate.png", np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8))
    with pytest.raises(ValidationError, match=message) as error_info:
        deepsky.load_plate(tmp_path / "plate.png")
    assert error_info.value.path == tmp_path / "plate.png"
