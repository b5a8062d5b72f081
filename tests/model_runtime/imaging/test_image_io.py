import io
import os
import struct
import sys

import deepsky
import numpy as np
import OpenImageIO as oiio
import pytest
from deepsky import DeepSkyError, ImageReadError
from deepsky.model_runtime.imaging.colour import srgb_to_linear
from deepsky.model_runtime.imaging.colour_encoding import SRGB
from deepsky.model_runtime.imaging.image_io import (
    copy_exr,
    read_header,
    read_image,
    read_linear_pixels,
    read_stored_pixels,
    write_image,
    write_linear_image,
)
from deepsky.model_runtime.imaging.resampling import apply_orientation
from deepsky.model_runtime.output_guard import is_own_output
from fixtures.saved_plates import P3_COLORANTS, PLATE_WRITERS, build_profile, to_srgb_image, write_png
from PIL import ExifTags, Image, ImageOps

LOSSY_SUFFIXES = (".jpg", ".heic", ".avif", ".webp")


@pytest.fixture(scope="module")
def linear(plate):
    """A small image with smooth, saturated colour, so that wrong primaries matter and chroma subsampling does not."""
    rows, columns = np.mgrid[0:1:64j, 0:1:96j]
    colour = np.dstack([rows, columns, 1 - rows])
    return np.float32(0.02 + 0.8 * colour**2 + 0.03 * plate.pixels[:64, :96, 1:2])


@pytest.fixture
def save_as(linear, tmp_path):
    def save(filename):
        PLATE_WRITERS[filename](tmp_path / filename, linear)
        return tmp_path / filename

    return save


def get_tolerance(filename):
    """Return the mean linear error that a file's compression and quantisation explain."""
    if filename in ("palette.png", "pq.avif", "hlg.avif"):
        # One 8-bit PQ code is 4% of the luminance, and Pillow's YCbCr conversion is biased by up to one code.
        return 0.02
    return 0.007 if filename.endswith((*LOSSY_SUFFIXES, "anamorphic.exr")) else 0.002


def encode_jpeg(linear, **options):
    buffer = io.BytesIO()
    to_srgb_image(linear).save(buffer, "JPEG", quality=95, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("filename", PLATE_WRITERS)
def test_every_encoding_decodes_to_the_same_linear_pixels(save_as, linear, filename):
    path = save_as(filename)
    tolerance = get_tolerance(filename)
    assert np.abs(read_image(path, 640).pixels - linear).mean() < tolerance
    pixels, header = read_linear_pixels(path)
    assert pixels.shape[1::-1] == header.size
    assert header.aspect == 1.5
    assert pixels.mean((0, 1)) == pytest.approx(linear.mean((0, 1)), abs=tolerance)


@pytest.mark.parametrize("filename", PLATE_WRITERS)
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".webp", ".exr", ".hdr", ".dpx"])
def test_written_plate_keeps_its_colours(save_as, tmp_path, filename, suffix):
    expected, header = read_linear_pixels(save_as(filename))
    write_linear_image(tmp_path / f"output{suffix}", expected, header)
    actual, output_header = read_linear_pixels(tmp_path / f"output{suffix}")
    assert np.abs(actual - expected).mean() < (
        1e-6 if suffix == ".exr" else max(map(get_tolerance, (filename, suffix)))
    )
    assert is_own_output(tmp_path / f"output{suffix}")
    if suffix in (".png", ".jpg", ".tif", ".exr"):
        assert output_header.pixel_aspect == pytest.approx(header.pixel_aspect)


@pytest.mark.parametrize(
    ("filename", "suffix"),
    [
        *((name, ".png") for name in ("p3.jpg", "adobe.jpg", "16-bit.png", "gamma.png", "pq.png", "hlg.heic")),
        ("narrow-range.png", ".png"),
        ("p3.jpg", ".webp"),
        ("tabulated.tif", ".tif"),
        ("float-p3.tif", ".tif"),
        ("acescg.exr", ".exr"),
        ("log.dpx", ".dpx"),
    ],
)
def test_written_plate_keeps_its_stored_values_and_encoding(save_as, tmp_path, filename, suffix):
    expected, header = read_stored_pixels(save_as(filename))
    write_linear_image(tmp_path / f"output{suffix}", *read_linear_pixels(tmp_path / filename))
    actual, output_header = read_stored_pixels(tmp_path / f"output{suffix}")
    assert output_header.encoding == header.encoding
    np.testing.assert_allclose(actual, expected, atol=1e-6 if header.is_float else 0)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".png"])
def test_every_exif_orientation_is_read_upright(linear, tmp_path, orientation, suffix):
    path = tmp_path / f"photo{suffix}"
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    to_srgb_image(apply_orientation(linear, {6: 8, 8: 6}.get(orientation, orientation))).save(path, exif=exif)
    expected = srgb_to_linear(np.asarray(ImageOps.exif_transpose(Image.open(path))) / 255)
    assert expected.shape == linear.shape
    np.testing.assert_allclose(read_linear_pixels(path)[0], expected, atol=1e-6)


def test_rotated_layered_and_converted_files_have_no_plain_layout(save_as):
    actual = {filename for filename in PLATE_WRITERS if not read_header(save_as(filename)).has_plain_layout}
    expected = {
        name for name in PLATE_WRITERS if name.startswith("rotated") or name.endswith((".heic", ".avif", ".dpx"))
    }
    assert actual == expected | {"cmyk.jpg", "overscan.exr", "multipart.exr", "multilayer.exr"}


def test_png_gamma_of_common_writers_is_srgb(tmp_path):
    chromaticities = struct.pack(">8I", 31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)
    write_png(
        tmp_path / "a.png", np.zeros((4, 4, 3), np.uint8), {b"gAMA": (45455).to_bytes(4), b"cHRM": chromaticities}
    )
    assert read_header(tmp_path / "a.png").encoding == SRGB


def test_wide_gamut_is_clipped_for_analysis_only(tmp_path):
    Image.new("RGB", (8, 8), (255, 0, 0)).save(tmp_path / "red.png", icc_profile=build_profile(P3_COLORANTS))
    assert read_image(tmp_path / "red.png", 8).pixels[0, 0] == pytest.approx([1, 0, 0])
    assert read_linear_pixels(tmp_path / "red.png")[0][0, 0, 0] > 1.2


def test_hdr_highlights_are_kept(tmp_path):
    PLATE_WRITERS["pq.png"](tmp_path / "pq.png", np.full((8, 8, 3), 20.0))
    assert read_image(tmp_path / "pq.png", 4).pixels == pytest.approx(np.full((4, 4, 3), 20), rel=1e-3)


def insert_segment(data, marker, content):
    return data[:2] + marker + (len(content) + 2).to_bytes(2) + content + data[2:]


def add_odd_thumbnail(data):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.MakerNote] = b"\xff\xd8\xff\xdb\xff\xf0" + bytes(64) + b"\xff\xd9"
    return insert_segment(data, b"\xff\xe1", exif.tobytes())


def zero_scan_parameters(data):
    start = data.index(b"\xff\xda") + 2
    end = start + int.from_bytes(data[start : start + 2])
    return data[: end - 3] + bytes(3) + data[end:]


RECOVERABLE_DEFECTS = {
    "odd thumbnail": add_odd_thumbnail,
    "zeroed scan parameters": zero_scan_parameters,
    "bad EXIF offset": lambda data: insert_segment(data, b"\xff\xe1", b"Exif\0\0II*\0\xff\xff\0\0"),
    "bad EXIF header": lambda data: insert_segment(data, b"\xff\xe1", b"Exif\0\0nonsense"),
    "bytes before a marker": lambda data: data.replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1),
    "bytes before the end marker": lambda data: data[:-2] + b"padding" * 4 + data[-2:],
    "no end marker": lambda data: data[:-2],
    "appended video": lambda data: data + b"\0\0\0\x18ftypmp42" + bytes(range(256)),
    "unknown JFIF version": lambda data: data.replace(b"JFIF\0\x01", b"JFIF\0\x07"),
}
TRUNCATIONS = {
    "half": lambda data: data[: len(data) // 2],
    "last rows": lambda data: data[:-40],
    "zero-filled": lambda data: data[: len(data) * 3 // 4].ljust(len(data), b"\0"),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("defect", RECOVERABLE_DEFECTS)
def test_jpeg_with_recoverable_defect_is_read_unchanged(linear, tmp_path, capfd, defect):
    data = encode_jpeg(linear)
    (tmp_path / "photo.jpg").write_bytes(RECOVERABLE_DEFECTS[defect](data))
    assert np.array_equal(read_stored_pixels(tmp_path / "photo.jpg")[0], Image.open(io.BytesIO(data)))
    assert not capfd.readouterr().err


@pytest.mark.parametrize("is_progressive", [False, True])
@pytest.mark.parametrize("truncation", TRUNCATIONS)
def test_truncated_jpeg_is_refused(linear, tmp_path, truncation, is_progressive):
    data = add_odd_thumbnail(encode_jpeg(linear, progressive=is_progressive))
    (tmp_path / "photo.jpg").write_bytes(TRUNCATIONS[truncation](data))
    with pytest.raises(ImageReadError, match="truncated"):
        read_stored_pixels(tmp_path / "photo.jpg")


def test_truncated_jpeg_with_end_marker_is_told_from_a_grey_one(linear, tmp_path):
    data = encode_jpeg(linear)
    (tmp_path / "truncated.jpg").write_bytes(data[: len(data) * 3 // 4] + b"\xff\xd9")
    with pytest.raises(ImageReadError, match="truncated"):
        read_stored_pixels(tmp_path / "truncated.jpg")
    Image.new("RGB", (64, 64), (128, 128, 128)).save(tmp_path / "grey.jpg")
    assert (read_stored_pixels(tmp_path / "grey.jpg")[0] == 128).all()


SAMPLE_FORMATS = ["p3.jpg", "p3.png", "p3.tif", "p3.webp", "pq.heic", "pq.avif", "half.exr", "log.dpx", "linear.hdr"]


@pytest.mark.parametrize("filename", SAMPLE_FORMATS)
def test_truncated_file_is_refused(save_as, filename):
    path = save_as(filename)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(ImageReadError, match="damaged"):
        read_stored_pixels(path)


@pytest.mark.parametrize("filename", SAMPLE_FORMATS)
def test_corrupted_plate_is_read_or_refused(save_as, filename):
    path = save_as(filename)
    original = np.fromfile(path, np.uint8)
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(30):
        corrupted = original[: len(original) if rng.random() < 0.7 else rng.integers(1, len(original))].copy()
        corrupted[(len(corrupted) * rng.random(4) ** 4).astype(int)] = rng.integers(256, size=4)
        corrupted.tofile(path)
        try:
            outcomes.add(np.isfinite(deepsky.load_plate(path).pixels).all())
        except DeepSkyError:
            outcomes.add("refused")
    assert "refused" in outcomes
    assert outcomes <= {True, "refused"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems require Unicode file names")
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".exr"])
def test_file_name_need_not_be_utf8(linear, tmp_path, suffix):
    name = os.fsdecode(b"caf\xe9")
    path = tmp_path / name / f"{name}{suffix}"
    write_image(path, linear)
    assert read_header(path).size == (96, 64)
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(ImageReadError, match=rf"caf\\xe9{suffix}: .*damaged"):
        deepsky.load_plate(path)


def test_copied_exr_keeps_every_part_and_is_replaceable(save_as, tmp_path):
    source_path = save_as("multipart.exr")
    copy_exr(source_path, tmp_path / "copy.exr")
    assert is_own_output(tmp_path / "copy.exr")
    for part_index in range(3):
        expected, actual = (oiio.ImageBuf(str(path), part_index, 0) for path in (source_path, tmp_path / "copy.exr"))
        assert actual.spec().channelnames == expected.spec().channelnames
        assert np.array_equal(actual.get_pixels(), expected.get_pixels())


def test_exr_channels_can_be_named(tmp_path):
    names = ("N.X", "N.Y", "N.Z", "Z", "sky")
    write_image(tmp_path / "a.exr", np.tile(np.arange(5, dtype=np.float32), (4, 4, 1)), channel_names=names)
    buffer = oiio.ImageBuf(str(tmp_path / "a.exr"))
    assert dict(zip(buffer.spec().channelnames, buffer.getpixel(0, 0))) == dict(zip(names, range(5)))
