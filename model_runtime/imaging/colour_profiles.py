"""Selection of a file's colour encoding from its tags."""

import re
from dataclasses import replace
from typing import Any

from .cicp import decode_cicp
from .colour_encoding import LINEAR_REC709, SRGB, ColourEncoding, Transfer
from .icc import parse_icc_profile
from .primaries import ACES_AP0, ACES_AP1, ADOBE_RGB, DISPLAY_P3, REC709, REC2020, XYZ_D65, identify_primaries

_EXIF_UNCALIBRATED = 0xFFFF
_DCF_ADOBE_RGB_INDEX = "R03"
_DPX_LOG_TRANSFERS = ("Logarithmic", "Printing density")
_SRGB_GAMMA = 2.2
_GAMMA_TOLERANCE = 0.03
_GAMMA_RANGE = (0.1, 10)
_NAMED_PRIMARIES = {
    "acescg|ap1": ACES_AP1,
    "aces2065|ap0": ACES_AP0,
    "rec[. ]?(2020|2100)": REC2020,
    "p3": DISPLAY_P3,
    "adobe": ADOBE_RGB,
    "xyz": XYZ_D65,
}
_INTEROP_CURVES = {
    "srgb": (Transfer.SRGB, 1.0),
    "pq": (Transfer.PQ, 1.0),
    "hlg": (Transfer.HLG, 1.0),
    **{f"g{tenths}": (Transfer.GAMMA, tenths / 10) for tenths in (18, 22, 24, 26)},
}


def _detect_float_encoding(tags: dict[str, Any]) -> ColourEncoding:
    """Use the chromaticities, or a Color Interop Forum ID such as `lin_ap1_scene`, or a colour space name."""
    interop_id = str(tags.get("colorInteropID", "")).lower()
    name = interop_id or str(tags.get("oiio:ColorSpace", "")).lower()
    if "chromaticities" in tags:
        primaries = identify_primaries(tags["chromaticities"])
    elif tags.get("acesImageContainerFlag"):
        primaries = ACES_AP0
    else:
        primaries = next((value for pattern, value in _NAMED_PRIMARIES.items() if re.search(pattern, name)), REC709)
    transfer, gamma = _INTEROP_CURVES.get(interop_id.partition("_")[0], (Transfer.LINEAR, 1.0))
    return ColourEncoding(primaries, transfer, gamma)


def _detect_png_encoding(tags: dict[str, Any]) -> ColourEncoding:
    encoding = replace(SRGB, primaries=identify_primaries(tags.get("png:cHRM", REC709)))
    gamma = tags.get("png:gAMA", _SRGB_GAMMA)
    # Most writers label sRGB pixels with a gamma of 2.2.
    is_srgb = encoding == SRGB or "png:gAMA" not in tags
    if (is_srgb and abs(gamma - _SRGB_GAMMA) < _GAMMA_TOLERANCE) or not _GAMMA_RANGE[0] < gamma < _GAMMA_RANGE[1]:
        return encoding
    return replace(encoding, transfer=Transfer.LINEAR if gamma == 1 else Transfer.GAMMA, gamma=gamma)


def detect_encoding(tags: dict[str, Any], file_format: str, is_float: bool) -> ColourEncoding:
    """Return a file's encoding. Without tags, integers are sRGB and floats are linear Rec.709."""
    profile = bytes(tags.get("ICCProfile", b""))
    if "CICP" in tags:
        encoding = decode_cicp(*tags["CICP"])
        # PNG ranks its code points above a profile. HEIF needs them for the YCbCr matrix even when it has a profile.
        if not profile or file_format == "png" or encoding.is_high_dynamic_range:
            return encoding
    if profile:
        return parse_icc_profile(profile)
    if file_format == "cineon" or tags.get("dpx:Transfer") in _DPX_LOG_TRANSFERS:
        return ColourEncoding(transfer=Transfer.CINEON)
    if is_float:
        return _detect_float_encoding(tags) if file_format == "openexr" else LINEAR_REC709
    # A camera that is set to Adobe RGB writes EXIF tags instead of a profile.
    has_adobe_tag = "Exif:Gamma" in tags or tags.get("Exif:InteropIndex") == _DCF_ADOBE_RGB_INDEX
    if tags.get("Exif:ColorSpace") == _EXIF_UNCALIBRATED and has_adobe_tag:
        return ColourEncoding(ADOBE_RGB, Transfer.GAMMA, 2.2)
    if file_format == "png" and "png:sRGB" not in tags:
        return _detect_png_encoding(tags)
    return SRGB
