"""Matrix and curve ICC profiles (ICC.1:2022).

Pillow's LittleCMS binding converts only 8-bit pixels, clips them to the gamut, and creates no RGB profile but sRGB.
"""

import struct
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ..errors import ImageReadError
from .cicp import decode_cicp
from .colour import srgb_to_linear
from .colour_encoding import DAMAGED_PROFILE_MESSAGE, SRGB, ColourEncoding, Transfer
from .primaries import REC709, compute_adaptation_matrix, compute_xyz_matrix, identify_primaries

_HEADER_SIZE = 128
_TAG_ENTRY = struct.Struct(">4sII")
_FIXED_POINT_ONE = 65536
_D50 = np.array([0.9642, 1.0, 0.8249])
_COLOURANT_TAGS = (b"rXYZ", b"gXYZ", b"bXYZ")
_CURVE_TAGS = (b"rTRC", b"gTRC", b"bTRC")
_CURVE_SIGNALS = np.linspace(0, 1, 4096)
_SRGB_CURVE_TOLERANCE = 0.002
"""Compact sRGB profiles approximate the curve by a short table. A gamma of 2.2 differs by 0.009."""
_GAMMA_CURVE_TOLERANCE = 3e-5
_SRGB_PARAMETERS = (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)


def _unpack_numbers(data: bytes) -> np.ndarray:
    return np.frombuffer(data, ">i4", len(data) // 4) / _FIXED_POINT_ONE


def _pack_numbers(values: np.ndarray | tuple[float, ...]) -> bytes:
    return np.round(np.multiply(values, _FIXED_POINT_ONE)).astype(">i4").tobytes()


def _sample_curve(tag: bytes) -> np.ndarray:
    """Evaluate a `curv` or `para` tag at `_CURVE_SIGNALS`. The letters are those of section 10.18."""
    x = _CURVE_SIGNALS
    if tag.startswith(b"curv"):
        table = np.frombuffer(tag, ">u2", int.from_bytes(tag[8:12]), 12)
        if len(table) > 1:
            return np.interp(x, np.linspace(0, 1, len(table)), table / 65535)
        return x ** (table[0] / 256) if len(table) else x
    match tag[:4], int.from_bytes(tag[8:10]), _unpack_numbers(tag[12:]).tolist():
        case b"para", 0, [g, *_]:
            return x**g
        case b"para", 1, [g, a, b, *_]:
            return np.maximum(a * x + b, 0) ** g
        case b"para", 2, [g, a, b, c, *_]:
            return np.maximum(a * x + b, 0) ** g + c
        case b"para", 3, [g, a, b, c, d, *_]:
            return np.where(x >= d, np.maximum(a * x + b, 0) ** g, c * x)
        case b"para", 4, [g, a, b, c, d, e, f, *_]:
            return np.where(x >= d, np.maximum(a * x + b, 0) ** g + e, c * x + f)
    raise ValueError(f"unknown curve type {tag[:10]!r}")


def _identify_curves(tags: list[bytes]) -> ColourEncoding:
    """Return a Rec.709 encoding with the red, green and blue curves in `tags`."""
    samples = np.array([_sample_curve(tag) for tag in tags])
    if np.abs(samples - srgb_to_linear(_CURVE_SIGNALS)).max() < _SRGB_CURVE_TOLERANCE:
        return SRGB
    middle = len(_CURVE_SIGNALS) // 2
    gamma = round(float(np.log(samples[0, middle]) / np.log(_CURVE_SIGNALS[middle])), 4)
    if gamma > 0 and np.abs(samples - _CURVE_SIGNALS**gamma).max() < _GAMMA_CURVE_TOLERANCE:
        return ColourEncoding(REC709, Transfer.LINEAR if gamma == 1 else Transfer.GAMMA, gamma)
    return ColourEncoding(REC709, Transfer.ICC_CURVES, channel_curves=tuple(map(tuple, samples.tolist())))


def _parse_tags(profile: bytes) -> ColourEncoding:
    (tag_count,) = struct.unpack_from(">I", profile, _HEADER_SIZE)
    if profile[36:40] != b"acsp":
        raise ValueError("no ICC signature")
    entries = _TAG_ENTRY.iter_unpack(profile[_HEADER_SIZE + 4 :][: tag_count * _TAG_ENTRY.size])
    tags = {signature: profile[offset : offset + size] for signature, offset, size in entries}
    colour_space = profile[16:20]
    if colour_space == b"GRAY" and b"kTRC" in tags:
        return _identify_curves([tags[b"kTRC"]] * 3)
    if colour_space != b"RGB ":
        return SRGB
    if b"cicp" in tags:
        encoding = decode_cicp(*struct.unpack_from("BB", tags[b"cicp"], 8))
        if encoding.is_high_dynamic_range:
            return replace(encoding, icc_profile=profile)
    if not tags.keys() >= {*_COLOURANT_TAGS, *_CURVE_TAGS}:
        return ColourEncoding(transfer=Transfer.ICC_LUT, icc_profile=profile)
    colourants = np.array([_unpack_numbers(tags[signature][8:20]) for signature in _COLOURANT_TAGS])
    xyz = np.vstack([colourants, colourants.sum(0)])
    primaries = identify_primaries(tuple((xyz[:, :2] / xyz.sum(1, keepdims=True)).ravel().tolist()))
    encoding = _identify_curves([tags[signature] for signature in _CURVE_TAGS])
    return replace(encoding, primaries=primaries, icc_profile=profile)


@lru_cache(maxsize=8)
def parse_icc_profile(profile: bytes) -> ColourEncoding:
    """Return the encoding that an RGB or grey profile describes. Any other profile gives sRGB."""
    try:
        with np.errstate(all="raise", under="ignore"):
            return _parse_tags(profile)
    except (FloatingPointError, IndexError, ValueError, struct.error) as error:
        raise ImageReadError(DAMAGED_PROFILE_MESSAGE) from error


def _pack_text(text: str) -> bytes:
    encoded = text.encode("utf-16-be")
    return struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", len(encoded), 28) + encoded


def build_icc_profile(encoding: ColourEncoding) -> bytes:
    """Return a version 4 display profile for an encoding with a linear, gamma or sRGB curve."""
    if encoding.transfer is Transfer.SRGB:
        curve = struct.pack(">4s4xH2x", b"para", 3) + _pack_numbers(_SRGB_PARAMETERS)
    else:
        curve = struct.pack(">4s4xH2x", b"para", 0) + _pack_numbers((encoding.gamma,))
    xyz_from_rgb = compute_xyz_matrix(encoding.primaries)
    adaptation = compute_adaptation_matrix(xyz_from_rgb.sum(1), _D50)
    colours = zip((*_COLOURANT_TAGS, b"wtpt"), (*(adaptation @ xyz_from_rgb).T, _D50))
    tags = {
        b"desc": _pack_text("Plate colour space"),
        b"cprt": _pack_text("No copyright"),
        b"chad": b"sf32\0\0\0\0" + _pack_numbers(adaptation),
        **{signature: b"XYZ \0\0\0\0" + _pack_numbers(xyz) for signature, xyz in colours},
        **dict.fromkeys(_CURVE_TAGS, curve),
    }
    table = struct.pack(">I", len(tags))
    body_offset = _HEADER_SIZE + len(table) + len(tags) * _TAG_ENTRY.size
    body = b""
    for signature, tag in tags.items():
        table += _TAG_ENTRY.pack(signature, body_offset + len(body), len(tag))
        body += tag + bytes(-len(tag) % 4)
    header = struct.pack(">I4xB3x12s12x4s28x", body_offset + len(body), 4, b"mntrRGB XYZ ", b"acsp")
    return (header + _pack_numbers(_D50)).ljust(_HEADER_SIZE, b"\0") + table + body
