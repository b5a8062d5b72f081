"""PNG colour and EXIF chunks, which OpenImageIO's versions read and write differently."""

import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .exif import parse_exif_block

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHUNK_HEADER = struct.Struct(">I4s")
_CRC_SIZE = 4
_FIXED_POINT_ONE = 100_000


def _read_chunks(path: Path, chunk_types: tuple[bytes, ...]) -> Iterator[tuple[bytes, bytes]]:
    file_size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(len(_SIGNATURE))
        while file.tell() + _CHUNK_HEADER.size <= file_size:
            size, chunk_type = _CHUNK_HEADER.unpack(file.read(_CHUNK_HEADER.size))
            if chunk_type == b"IEND" or size > file_size:
                return
            if chunk_type in chunk_types:
                yield chunk_type, file.read(size)
                file.seek(_CRC_SIZE, os.SEEK_CUR)
            else:
                file.seek(size + _CRC_SIZE, os.SEEK_CUR)


def read_png_tags(path: Path) -> dict[str, Any]:
    """Return the EXIF tags, `CICP`, `png:sRGB`, `png:gAMA` as a decoding exponent and `png:cHRM` as primaries."""
    tags: dict[str, Any] = {}
    for chunk_type, data in _read_chunks(path, (b"cICP", b"sRGB", b"gAMA", b"cHRM", b"eXIf")):
        match chunk_type, len(data):
            case b"cICP", 4:
                tags["CICP"] = (data[0], data[1], bool(data[3]))
            case b"sRGB", _:
                tags["png:sRGB"] = True
            case b"gAMA", 4 if any(data):
                tags["png:gAMA"] = round(_FIXED_POINT_ONE / int.from_bytes(data), 3)
            case b"cHRM", 32 if any(data):
                white_first = [value / _FIXED_POINT_ONE for value in struct.unpack(">8i", data)]
                tags["png:cHRM"] = (*white_first[2:], *white_first[:2])
            case b"eXIf", _:
                tags |= parse_exif_block(data)
    return tags


def replace_png_metadata(path: Path, chunks: dict[bytes, bytes]) -> None:
    """Rewrite a PNG without a palette so that `chunks`, by type, are its only metadata."""
    header, *pixel_chunks = _read_chunks(path, (b"IHDR", b"IDAT"))
    with path.open("wb") as file:
        file.write(_SIGNATURE)
        for chunk_type, data in (header, *chunks.items(), *pixel_chunks, (b"IEND", b"")):
            file.write(_CHUNK_HEADER.pack(len(data), chunk_type) + data)
            file.write(zlib.crc32(chunk_type + data).to_bytes(_CRC_SIZE))
