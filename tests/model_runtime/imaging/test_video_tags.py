"""The fixtures are two grey frames each, encoded by FFmpeg with the tags in their names."""

import numpy as np
import pytest
from deepsky import ImageReadError
from deepsky.model_runtime.imaging.colour_encoding import ColourEncoding, Transfer
from deepsky.model_runtime.imaging.primaries import REC2020
from deepsky.model_runtime.imaging.video_tags import VideoTags, read_video_tags

EXPECTED_TAGS = {
    "hlg-portrait.mov": VideoTags(ColourEncoding(REC2020, Transfer.HLG), orientation=6),
    "pq.mp4": VideoTags(ColourEncoding(REC2020, Transfer.PQ)),
    "pq-anamorphic.webm": VideoTags(ColourEncoding(REC2020, Transfer.PQ), pixel_aspect=2),
    "untagged-anamorphic.mp4": VideoTags(pixel_aspect=4 / 3),
}


@pytest.fixture(params=EXPECTED_TAGS)
def video_path(request, pytestconfig):
    return pytestconfig.rootpath / "tests" / "fixtures" / "videos" / request.param


def test_container_tags_are_read(video_path):
    assert read_video_tags(video_path) == EXPECTED_TAGS[video_path.name]


def test_other_containers_give_default_tags(tmp_path):
    (tmp_path / "clip.avi").write_bytes(b"RIFF\0\0\0\0AVI LIST")
    assert read_video_tags(tmp_path / "clip.avi") == VideoTags()


def test_corrupted_container_is_read_or_refused(video_path, tmp_path):
    rng = np.random.default_rng(0)
    for index in range(200):
        data = np.fromfile(video_path, np.uint8)
        data[rng.integers(len(data), size=20)] = rng.integers(256, size=20)
        path = tmp_path / f"{index}{video_path.suffix}"
        data.tofile(path)
        try:
            tags = read_video_tags(path)
        except ImageReadError:
            continue
        assert 1 <= tags.orientation <= 8
        assert tags.pixel_aspect > 0
