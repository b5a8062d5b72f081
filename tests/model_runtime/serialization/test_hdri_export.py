import json
from pathlib import Path

import pytest
from deepsky import OutputError, ValidationError, write_light
from deepsky.model_runtime.imaging.image_io import read_header
from deepsky.model_runtime.output_guard import get_path_key
from deepsky.model_runtime.serialization.hdri_export import assign_output_paths
from fixtures.saved_plates import write_with_oiio
from hypothesis import given
from hypothesis import strategies as st


def write_unmarked_outputs(path, estimate, with_sun=True, gain=1):
    """Write a map and a report as release 0.1 did."""
    write_with_oiio(path, gain * estimate.lighting().to_map(64, with_sun))
    keys = ("format", "kind", "sun", "lamp", "camera", "ground_light", "z")
    path.with_suffix(".json").write_text(json.dumps({key: estimate.report()[key] for key in keys}, indent=1))


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize("suffix", [".exr", ".hdr"])
@pytest.mark.parametrize("with_sun", [True, False])
def test_earlier_outputs_are_replaced(estimate, tmp_path, suffix, with_sun):
    path = tmp_path / f"light{suffix}"
    write_unmarked_outputs(path, estimate, with_sun)
    for row_count in (32, 128):
        write_light(path, estimate, rows=row_count)
        assert read_header(path).size == (2 * row_count, row_count)


def test_edited_map_beside_an_unmarked_report_is_kept(estimate, tmp_path):
    write_unmarked_outputs(tmp_path / "light.exr", estimate, gain=1.2)
    expected = read_directory(tmp_path)
    with pytest.raises(OutputError, match=r"light\.exr"):
        write_light(tmp_path / "light.exr", estimate)
    assert read_directory(tmp_path) == expected


@pytest.mark.parametrize("name", ["light.exr", "light.json"])
def test_nothing_is_written_if_either_file_is_foreign(estimate, tmp_path, name):
    (tmp_path / name).write_text('{"uncertainty_deg": 3}')
    with pytest.raises(OutputError, match=name):
        write_light(tmp_path / "light.exr", estimate)
    assert read_directory(tmp_path) == {name: b'{"uncertainty_deg": 3}'}


def test_annotated_report_is_kept(estimate, tmp_path):
    write_light(tmp_path / "light.exr", estimate)
    report = json.loads((tmp_path / "light.json").read_text())
    (tmp_path / "light.json").write_text(json.dumps(report | {"note": "approved"}, indent=1))
    with pytest.raises(OutputError, match=r"light\.json"):
        write_light(tmp_path / "light.exr", estimate)


def test_invalid_height_is_named(estimate, tmp_path):
    with pytest.raises(ValidationError, match="height 100"):
        write_light(tmp_path / "light.exr", estimate, rows=100)


def test_numbered_stem_skips_another_inputs_stem():
    input_paths = [Path(name) for name in ("x/a.jpg", "y/A.jpg", "a-2.png")]
    assert [path.name for path in assign_output_paths(input_paths, Path("out"))] == ["a.exr", "A-3.exr", "a-2.exr"]


@given(st.lists(st.sampled_from(["a.jpg", "A.png", "a-2.jpg", "a.exr", "a.geometry.png", "\u00e9.jpg", "e\u0301.jpg"])))
def test_outputs_never_collide_with_each_other_or_inputs(names):
    input_paths = [Path(name) for name in names]
    suffixes = (".exr", ".json", ".geometry.exr")
    output_paths = assign_output_paths(input_paths, Path(), companion_suffixes=suffixes[1:])
    keys = {get_path_key(path.with_name(path.stem + suffix)) for path in output_paths for suffix in suffixes}
    assert len(keys - {get_path_key(path) for path in input_paths}) == len(suffixes) * len(names)
