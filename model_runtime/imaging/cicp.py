"""ITU-T H.273 colour code points, as PNG, HEIF, AVIF, ICC profiles and video containers store them."""

from ..errors import ImageReadError
from .colour_encoding import ColourEncoding, Transfer
from .primaries import DCI_P3, DISPLAY_P3, REC601_NTSC, REC601_PAL, REC709, REC2020

UNSPECIFIED = 2
_RESERVED_CODES = (0, 3)
_PRIMARIES = {
    1: REC709,
    UNSPECIFIED: REC709,
    4: (0.67, 0.33, 0.21, 0.71, 0.14, 0.08, 0.31, 0.316),
    5: REC601_PAL,
    6: REC601_NTSC,
    7: REC601_NTSC,
    8: (0.681, 0.319, 0.243, 0.692, 0.145, 0.049, 0.31, 0.316),
    9: REC2020,
    10: (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1 / 3, 1 / 3),
    11: DCI_P3,
    12: DISPLAY_P3,
    22: (0.63, 0.34, 0.295, 0.605, 0.155, 0.077, 0.3127, 0.329),
}
_TRANSFERS = {
    # The SDR video curves are read as sRGB, as Blender and browsers show them.
    **dict.fromkeys((13, 1, UNSPECIFIED, 6, 7, 11, 12, 14, 15), (Transfer.SRGB, 1.0)),
    4: (Transfer.GAMMA, 2.2),
    5: (Transfer.GAMMA, 2.8),
    8: (Transfer.LINEAR, 1.0),
    16: (Transfer.PQ, 1.0),
    17: (Transfer.GAMMA, 2.6),
    18: (Transfer.HLG, 1.0),
}


def decode_cicp(primaries_code: int, transfer_code: int, is_full_range: bool = True) -> ColourEncoding:
    """Return the encoding that a pair of code points names."""
    primaries = _PRIMARIES.get(UNSPECIFIED if primaries_code in _RESERVED_CODES else primaries_code)
    curve = _TRANSFERS.get(UNSPECIFIED if transfer_code in _RESERVED_CODES else transfer_code)
    if primaries is None or curve is None:
        raise ImageReadError(
            f"its colour tags (CICP primaries {primaries_code}, transfer {transfer_code}) are not supported. "
            "Convert it to sRGB or EXR."
        )
    transfer, gamma = curve
    if transfer in (Transfer.PQ, Transfer.HLG) and primaries_code == UNSPECIFIED:
        primaries = REC2020
    return ColourEncoding(primaries, transfer, gamma, is_full_range)


def encode_cicp(encoding: ColourEncoding) -> bytes | None:
    """Return the primaries, transfer, matrix and range bytes of RGB data, or None if H.273 has no such codes."""
    primaries_codes = [code for code, primaries in _PRIMARIES.items() if primaries == encoding.primaries]
    transfer_codes = [code for code, curve in _TRANSFERS.items() if curve == (encoding.transfer, encoding.gamma)]
    if not primaries_codes or not transfer_codes:
        return None
    return bytes((primaries_codes[0], transfer_codes[0], 0, encoding.is_full_range))
