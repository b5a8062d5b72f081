import io

import numpy as np
import pytest
from deepsky import ImageReadError
from deepsky.model_runtime.imaging.cicp import decode_cicp
from deepsky.model_runtime.imaging.colour import linear_to_srgb
from deepsky.model_runtime.imaging.colour_encoding import SRGB, ColourEncoding, Transfer
from deepsky.model_runtime.imaging.icc import build_icc_profile, parse_icc_profile
from deepsky.model_runtime.imaging.primaries import ACES_AP1, ADOBE_RGB, DISPLAY_P3, REC2020, identify_primaries
from fixtures.saved_plates import P3_COLORANTS, build_profile, to_codes
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

PARAMETRIC_ENCODINGS = [
    ColourEncoding(DISPLAY_P3),
    ColourEncoding(ADOBE_RGB, Transfer.GAMMA, 2.2),
    ColourEncoding(ACES_AP1, Transfer.LINEAR),
]
HDR_ENCODINGS = [ColourEncoding(REC2020, transfer) for transfer in (Transfer.PQ, Transfer.HLG, Transfer.CINEON)]
RANDOM_CODES = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)


@pytest.mark.parametrize(
    ("transfer", "signal", "expected"),
    [
        (Transfer.SRGB, 0.5, 0.21404),
        (Transfer.PQ, 0.58069, 1),
        (Transfer.PQ, 1, 10000 / 203),
        (Transfer.HLG, 0.75, 1),
        (Transfer.HLG, 0.5, 1 / 12 / 0.26496),
        (Transfer.CINEON, 685 / 1023, 1),
        (Transfer.CINEON, 95 / 1023, 0),
    ],
)
def test_reference_signals_decode_to_published_values(transfer, signal, expected):
    actual = ColourEncoding(REC2020, transfer).decode(np.full(3, signal, np.float32))
    assert actual == pytest.approx([expected] * 3, rel=1e-4, abs=1e-6)


def test_out_of_gamut_colour_is_kept():
    actual = parse_icc_profile(build_profile(P3_COLORANTS)).decode(np.uint8([255, 0, 0]))
    assert actual == pytest.approx([1.2249, -0.0421, -0.0196], abs=1e-4)


@pytest.mark.parametrize("encoding", [SRGB, *PARAMETRIC_ENCODINGS, *HDR_ENCODINGS[1:]], ids=repr)
def test_encode_inverts_decode_for_any_colour(encoding):
    assert np.array_equal(to_codes(encoding.encode(encoding.decode(RANDOM_CODES))), RANDOM_CODES)


def test_pq_encode_inverts_decode_at_ten_bits():
    codes = np.random.default_rng(0).integers(64, 900, size=(64, 64, 3))
    encoding = HDR_ENCODINGS[0]
    assert np.array_equal(to_codes(encoding.encode(encoding.decode(codes / 1023)), 10), codes)


@pytest.mark.parametrize("encoding", PARAMETRIC_ENCODINGS, ids=repr)
def test_built_profile_means_the_same_to_littlecms(encoding):
    profile = build_icc_profile(encoding)
    assert parse_icc_profile(profile) == encoding
    expected = ImageCms.profileToProfile(
        Image.fromarray(RANDOM_CODES), io.BytesIO(profile), ImageCms.createProfile("sRGB")
    )
    assert np.abs(255 * linear_to_srgb(encoding.decode(RANDOM_CODES)) - np.asarray(expected)).max() < 2


def test_srgb_profile_equals_untagged_srgb():
    assert parse_icc_profile(build_profile(platform=bytes(4))) == SRGB


@given(st.integers(0, len(build_profile()) - 1), st.binary(min_size=1, max_size=8))
def test_corrupted_profile_decodes_or_is_refused(offset, replacement):
    profile = bytearray(build_profile())
    profile[offset : offset + len(replacement)] = replacement
    try:
        linear = parse_icc_profile(bytes(profile)).decode(RANDOM_CODES)
    except ImageReadError as error:
        assert "ICC" in str(error) or "chromaticities" in str(error)
    else:
        assert np.isfinite(linear).all()


def test_invalid_colour_tags_are_named():
    with pytest.raises(ImageReadError, match="transfer 9"):
        decode_cicp(1, 9)
    with pytest.raises(ImageReadError, match=r"chromaticities \(0.0, 0.0"):
        identify_primaries((0.0,) * 8)
