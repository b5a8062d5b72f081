"""Boxes of the ISO base media file format, which contains AVIF, HEIF, MP4 and QuickTime data."""

import struct
from collections.abc import Iterator
from typing import Any

_BOX_HEADER = struct.Struct(">I4s")
_SIZE_TO_END_OF_FILE = 0
_SIZE_IN_64_BITS = 1
FULL_BOX_HEADER_SIZE = 4
"""The version and flags that start some boxes' content."""


def iterate_boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Yield the type and content of each box in `data`."""
    while len(data) >= _BOX_HEADER.size:
        size, box_type = _BOX_HEADER.unpack_from(data)
        header_size = _BOX_HEADER.size
        if size == _SIZE_IN_64_BITS:
            (size,) = struct.unpack_from(">Q", data, header_size)
            header_size += 8
        elif size == _SIZE_TO_END_OF_FILE:
            size = len(data)
        if size < header_size:
            return
        yield box_type, data[header_size:size]
        data = data[size:]


def find_box(data: memoryview, *box_types: bytes) -> memoryview:
    """Return the content of the first box at a path of nested types. It is empty if there is none."""
    for expected_type in box_types:
        data = next((content for box_type, content in iterate_boxes(data) if box_type == expected_type), data[:0])
    return data


def parse_colour_box(content: memoryview) -> dict[str, Any]:
    """Return a `colr` box as a `CICP` or `ICCProfile` tag. Its range flag concerns YCbCr, which decoders convert."""
    if content[:4] in (b"nclx", b"nclc"):
        return {"CICP": struct.unpack_from(">HH", content, 4)}
    return {"ICCProfile": bytes(content[4:])} if content[:4] in (b"prof", b"rICC") else {}


def read_primary_colour_tags(data: memoryview) -> dict[str, Any]:
    """Return the colour tags of a still's primary item. A gain map or thumbnail has other tags."""
    meta = find_box(data, b"meta")[FULL_BOX_HEADER_SIZE:]
    primary_id = int.from_bytes(find_box(meta, b"pitm")[FULL_BOX_HEADER_SIZE:])
    properties = list(iterate_boxes(find_box(meta, b"iprp", b"ipco")))
    associations = find_box(meta, b"iprp", b"ipma")
    if not associations:
        return {}
    id_size = 4 if associations[0] else 2
    index_size = 2 if associations[3] & 1 else 1
    # The top bit of an index is the "essential" flag.
    index_mask = (1 << (8 * index_size - 1)) - 1
    entries = associations[FULL_BOX_HEADER_SIZE + 4 :]
    tags: dict[str, Any] = {}
    while entries:
        entry_size = id_size + 1 + entries[id_size] * index_size
        if int.from_bytes(entries[:id_size]) == primary_id:
            for offset in range(id_size + 1, entry_size, index_size):
                index = int.from_bytes(entries[offset : offset + index_size]) & index_mask
                if index and properties[index - 1][0] == b"colr":
                    tags |= parse_colour_box(properties[index - 1][1])
        entries = entries[entry_size:]
    return tags
