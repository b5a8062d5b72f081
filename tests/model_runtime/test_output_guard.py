import numpy as np
import pytest
from deepsky import OutputError
from deepsky.model_runtime.imaging.image_io import OUTPUT_SUFFIXES, read_header, write_image
from deepsky.model_runtime.output_guard import OUTPUT_MARKER, check_outputs, is_own_output, write_output
from PIL import Image

PIXELS = np.linspace(0, 1, 8 * 8 * 3, dtype=np.float32).reshape(8, 8, 3)


@pytest.mark.parametrize("suffix", OUTPUT_SUFFIXES)
def test_output_is_replaced_until_it_is_edited(tmp_path, suffix):
    path = tmp_path / f"output{suffix}"
    write_image(path, PIXELS)
    write_image(path, PIXELS[:4])
    assert read_header(path).size == (8, 4)
    edited = bytearray(path.read_bytes())
    edited[-1] ^= 1
    path.write_bytes(edited)
    with pytest.raises(OutputError, match="not overwritten") as error_info:
        write_image(path, PIXELS)
    assert error_info.value.path == path
    assert path.read_bytes() == edited


def test_marked_png_has_valid_checksums(tmp_path):
    write_image(tmp_path / "output.png", PIXELS)
    with Image.open(tmp_path / "output.png") as image:
        assert image.info["Software"].startswith("DeepSky")
        image.verify()


@pytest.mark.parametrize("create", ["touch", "mkdir", "symlink_to"])
def test_foreign_entry_is_kept(tmp_path, create):
    path = tmp_path / "output.png"
    getattr(path, create)(*([tmp_path / "missing"] if create == "symlink_to" else []))
    with pytest.raises(OutputError, match="not overwritten"):
        write_image(path, PIXELS)
    assert list(tmp_path.iterdir()) == [path]


def test_link_to_an_output_is_followed(tmp_path):
    write_image(tmp_path / "target.png", PIXELS)
    (tmp_path / "link.png").symlink_to("target.png")
    write_image(tmp_path / "link.png", PIXELS[:4])
    assert (tmp_path / "link.png").is_symlink()
    assert read_header(tmp_path / "target.png").size == (8, 4)


def test_file_created_during_the_write_is_kept(tmp_path):
    path = tmp_path / "output.txt"
    with pytest.raises(OutputError), write_output(path) as temporary_path:
        temporary_path.write_text(OUTPUT_MARKER)
        path.write_text("notes")
    assert path.read_text() == "notes"
    assert list(tmp_path.iterdir()) == [path]


def test_packed_output_does_not_mark_its_container(tmp_path):
    write_image(tmp_path / "packed.png", PIXELS)
    packed = (tmp_path / "packed.png").read_bytes()
    (tmp_path / "foreign.blend").write_bytes(b"BLENDER" + packed)
    with write_output(tmp_path / "own.blend") as temporary_path:
        temporary_path.write_bytes(b"BLENDER" + packed + OUTPUT_MARKER.encode())
    assert not is_own_output(tmp_path / "foreign.blend")
    assert is_own_output(tmp_path / "own.blend")
    assert packed in (tmp_path / "own.blend").read_bytes()


@pytest.mark.parametrize("names", [("a.exr", "A.EXR"), ("caf\u00e9.exr", "cafe\u0301.exr"), ("a.exr", "b/../a.exr")])
def test_equivalent_paths_collide(tmp_path, names):
    first_path, second_path = (tmp_path / name for name in names)
    with pytest.raises(OutputError, match="two outputs"):
        check_outputs([first_path, second_path])
    with pytest.raises(OutputError, match="is an input"):
        check_outputs([first_path], [second_path])
