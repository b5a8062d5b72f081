import numpy as np
import pytest
from deepsky.model_runtime.errors import ValidationError
from deepsky.training.data.panoramas import Panorama, Split, SunVisibility, find_panoramas


@pytest.fixture
def panorama_directory(tmp_path):
    (tmp_path / "val").mkdir()
    for name in ("field.exr", "street.jpg", "notes.txt", "val/park.hdr"):
        (tmp_path / name).touch()
    return tmp_path


def test_split_comes_from_directory_or_index(panorama_directory):
    (panorama_directory / "index.csv").write_text("file,split\nstreet.jpg,val\nval/park.hdr,train\n")
    stems = {split: [panorama.path.stem for panorama in find_panoramas(panorama_directory, split)] for split in Split}
    assert stems == {Split.TRAIN: ["field"], Split.VALIDATION: ["street", "park"]}


def test_index_angles_are_radians_and_missing_ones_are_none(panorama_directory):
    index = "file,sun,sun_azimuth_deg,sun_elevation_deg,lowest_deg\nstreet.jpg,hidden,0,,-45\n"
    (panorama_directory / "index.csv").write_text(index)
    street = find_panoramas(panorama_directory)[1]
    assert (street.sun_visibility, street.sun_azimuth, street.sun_elevation) == (SunVisibility.HIDDEN, 0, None)
    assert street.min_elevation == pytest.approx(-np.pi / 4)


@pytest.mark.parametrize("column", ["sun", "sun_azimuth_deg"])
def test_invalid_index_value_is_named(panorama_directory, column):
    (panorama_directory / "index.csv").write_text(f"file,{column}\nstreet.jpg,north\n")
    with pytest.raises(ValidationError, match="street.jpg.*north"):
        find_panoramas(panorama_directory)


def test_directory_without_hdr_panorama_is_rejected(tmp_path):
    with pytest.raises(ValidationError, match="no .exr or .hdr"):
        find_panoramas(tmp_path)


def test_photo_is_rejected_by_aspect_ratio(sample):
    with pytest.raises(ValidationError, match="2:1"):
        Panorama(sample).read_pixels()
