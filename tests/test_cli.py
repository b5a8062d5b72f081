import json
import os
import shutil
import struct
import subprocess
import sys
import zlib

import deepsky
import numpy as np
import pillow_heif
import pytest
from deepsky.cli import main
from deepsky.model_runtime.imaging.image_io import read_header, write_image
from deepsky.model_runtime.inference.backbone_weights import BACKBONE_FILENAME
from deepsky.model_runtime.inference.model_registry import ASSET_DIRECTORY
from PIL import ExifTags, Image


def run_main(*arguments):
    return main([str(argument) for argument in arguments])


def test_each_bad_plate_gets_one_line_and_the_rest_are_processed(sample, hdris, tmp_path, capfd):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "text.png").write_text("not a picture")
    (tmp_path / "truncated.jpg").write_bytes(sample.read_bytes()[:9000])
    write_image(tmp_path / "black.png", np.zeros((80, 80, 3), np.uint8))
    write_image(tmp_path / "nan.exr", np.full((80, 80, 3), np.nan, np.float32))
    write_image(tmp_path / "tiny.png", np.arange(48, dtype=np.uint8).reshape(4, 4, 3))
    (tmp_path / "camera.NEF").write_bytes(b"II*")
    (tmp_path / "photos").mkdir()
    causes = {
        "camera.NEF": "RAW",
        "empty.jpg": "empty",
        "text.png": "not an image",
        "truncated.jpg": "truncated",
        "black.png": "black",
        "nan.exr": "NaN",
        "tiny.png": "4×4 is too small",
        "missing.jpg": "no such file",
        "photos": "directory",
        "x" * 300: "",
        hdris / "city.exr": "360°",
    }
    assert run_main("estimate", *(tmp_path / name for name in causes), sample, "--out", tmp_path / "out") == 1
    for line, (name, cause) in zip(capfd.readouterr().err.splitlines(), causes.items(), strict=True):
        assert line.startswith(f"{tmp_path / name}: ")
        assert cause in line.split(": ", 1)[1]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["sample.exr", "sample.json"]


def test_batch_gives_each_plate_its_own_estimate(sample, tmp_path):
    paths = [tmp_path / f"{index}.png" for index in range(6)]
    for index, path in enumerate(paths):
        Image.open(sample).reduce(4).point(lambda code, gain=0.5 + index / 10: code * gain).save(path)
    assert run_main("estimate", *paths, "--out", tmp_path) == 0
    for path in paths:
        expected = deepsky.estimate_lighting(deepsky.load_plate(path)).report()["ground_light"]
        assert json.loads(path.with_suffix(".json").read_text())["ground_light"] == pytest.approx(expected, rel=0.01)


def test_estimate_applies_edits_and_keeps_inputs(plate, sample, tmp_path, read_pixels):
    write_image(tmp_path / "sample.exr", plate.pixels)
    expected_bytes = (tmp_path / "sample.exr").read_bytes()
    edits = ["--sun-azimuth", "40", "--sun-elevation", "20"]
    assert run_main("estimate", tmp_path / "sample.exr", sample, "--out", tmp_path, *edits) == 0
    assert (tmp_path / "sample.exr").read_bytes() == expected_bytes
    for stem in ("sample-2", "sample-3"):
        report = json.loads((tmp_path / f"{stem}.json").read_text())
        sun = deepsky.Lighting.from_map(read_pixels(tmp_path / f"{stem}.exr").astype(np.float32)).sun
        assert np.degrees([sun.azimuth, sun.elevation]) == pytest.approx([40, 20], abs=0.3)
        assert (report["sun"]["azimuth_deg"], len(report["z"])) == (40, 64)


@pytest.mark.parametrize(
    ("command", "name"), [("estimate", "sample.json"), ("fit", "sample.exr"), ("composite", "a.png")]
)
def test_foreign_file_is_kept_and_named(sample, tmp_path, capfd, command, name):
    (tmp_path / name).write_text("notes")
    assert run_main(command, sample, "--out", tmp_path / name if command == "composite" else tmp_path) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert f"{tmp_path / name}: it exists" in line
    assert [path.read_text() for path in tmp_path.iterdir()] == ["notes"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--at", "80", "100"], "--at 80 100 is off the plate"),
        (["--at", "nan", "0.5"], "--at nan 0.5 is off the plate"),
        (["--at", "0.5", "-0.1"], "--at 0.5 -0.1 is off the plate"),
        (["--samples", "0"], "--samples 0"),
        (["--layers", "OUT.exr"], "two outputs"),
        (["--object", "a.blend", "--blend", "a.blend"], "is an input"),
    ],
)
def test_invalid_composite_option_gets_one_line(sample, tmp_path, monkeypatch, capfd, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert run_main("composite", sample, "--out", "out.exr", *arguments) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_usage_error_gets_one_line(sample, tmp_path, capfd):
    with pytest.raises(SystemExit, match="2"):
        run_main("estimate", sample, "--out", tmp_path, "--sun-azimuth", "east")
    (line,) = capfd.readouterr().err.splitlines()
    assert "'east'" in line


@pytest.mark.skipif(sys.platform != "linux", reason="other systems require Unicode file names")
def test_plate_with_non_utf8_name_is_estimated(sample, tmp_path):
    stem = os.fsdecode(b"caf\xe9")
    shutil.copy(sample, tmp_path / f"{stem}.jpg")
    assert run_main("estimate", tmp_path / f"{stem}.jpg", "--out", tmp_path) == 0
    assert read_header(tmp_path / f"{stem}.exr").size == (256, 128)


def test_huge_plate_is_refused_from_its_header_under_a_memory_limit(tmp_path):
    pytest.importorskip("resource")
    Image.new("RGB", (8, 8)).save(tmp_path / "huge.png")
    data = bytearray((tmp_path / "huge.png").read_bytes())
    data[16:24] = struct.pack(">II", 30_000, 30_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    script = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2 << 30,) * 2); import deepsky.__main__"
    command = [sys.executable, "-c", script, "estimate", tmp_path / "huge.png", "--out", tmp_path]
    assert "30000×30000 is over 140 megapixels" in subprocess.run(command, capture_output=True, text=True).stderr


@pytest.mark.parametrize("filename", ["estimator.onnx", BACKBONE_FILENAME])
def test_damaged_model_is_named(sample, tmp_path, monkeypatch, capfd, filename):
    shutil.copy(ASSET_DIRECTORY / "backbone.onnx", tmp_path)
    (tmp_path / filename).write_bytes(b"half a download")
    monkeypatch.setenv("DEEPSKY_MODELS", str(tmp_path))
    assert run_main("estimate", sample, "--out", tmp_path) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert str(tmp_path / filename) in line
    assert "damaged" in line


def test_missing_model_directory_is_reported_once(sample, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("DEEPSKY_MODELS", str(tmp_path / "mistyped"))
    assert run_main("estimate", sample, sample, "--out", tmp_path) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert str(tmp_path / "mistyped") in line


def test_library_load_failure_gets_advice(sample, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('DLL load failed')")
    command = [sys.executable, "-m", "deepsky", "estimate", sample, "--out", tmp_path]
    (line,) = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr.splitlines()
    assert "DLL load failed" in line
    assert "Visual C++" in line


def test_unwritable_directory_is_named(sample, tmp_path, capfd):
    (tmp_path / "file").touch()
    assert run_main("estimate", sample, "--out", tmp_path / "file" / "out") == 1
    assert f"{tmp_path / 'file' / 'out' / 'sample.exr'}: cannot write" in capfd.readouterr().err


@pytest.mark.parametrize("suffix", [".jpg", ".heic", ".avif", ".webp", ".png", ".tif"])
def test_metadata_moves_the_sun_and_gps_position_is_not_written(sample, tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (51.0, 28.0, 40.0), 3: "W", 4: (0.0, 0.0, 5.0)}
    exif[ExifTags.IFD.Exif] = {36867: "2024:04:20 13:00:00", 36881: "+01:00"}
    image = pillow_heif.from_pillow(Image.open(sample)) if suffix == ".heic" else Image.open(sample)
    image.save(tmp_path / f"phone{suffix}", exif=exif.tobytes())
    assert run_main("estimate", tmp_path / f"phone{suffix}", "--out", tmp_path) == 0
    report = json.loads((tmp_path / "phone.json").read_text())
    assert report["sun"]["elevation_deg"] == pytest.approx(50.3, abs=2)
    assert not [tag for tag in read_header(tmp_path / "phone.exr").tags if "GPS" in tag]
    assert set(report) == {"format", "kind", "sun", "lamp", "camera", "ground_light", "z", "generator"}
    assert set(report["sun"]) == {"azimuth_deg", "elevation_deg", "uncertainty_deg", "share"}
    assert set(report["camera"]) == {"fov_deg", "pitch_deg", "roll_deg", "height_m"}
    assert set(report["lamp"]) == {"strength", "colour", "angle_deg"}
