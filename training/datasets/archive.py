"""The dataset archive: compressed real images and their labels in one zip file, which training loads whole."""

import io
import json
import zipfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...model_runtime.atomic_write import write_atomically
from ..core.device import DEVICE
from ..core.tensors import decode_srgb

_INDEX_FILENAME = "index.json"
_HDR_BLACK = 0.02
_HDR_LOG_RANGE = 8


class SourceKind(StrEnum):
    PANORAMA = "panorama"
    PHOTO = "photo"
    SKY = "sky"
    SURFACE_TEXTURE = "surface texture"
    PRINT_TEXTURE = "print texture"


@dataclass(frozen=True)
class SourceLabels:
    """What is known of one image. Angles are radians; azimuth is to the right of the image's centre.

    Attributes:
        sun_width: The standard deviation of the sun's direction, and `share_width` that of its share.
        light: The RGB irradiance of level ground, and `sun_energy` that of a surface facing the sun, in image units.
        latents: SkyNet's z of the sky and of its mirror image, if enough sky shows.
        light_probe: As `Frames.light_probe`, flattened.
        min_elevation: For a panorama, the lowest elevation that a crop may show. For a sky, the top of its skyline.
        scene_kind: The index of the `SceneKind`.
        view_code: The log tangent of half a photo's diagonal view, from its EXIF focal length.
    """

    name: str
    kind: SourceKind
    is_validation: bool = False
    is_hdr: bool = False
    sun_azimuth: float | None = None
    sun_elevation: float | None = None
    sun_width: float = 0.2
    sun_weight: float = 0.0
    share: float = 0.0
    share_width: float = 0.2
    share_weight: float = 0.0
    light: list[float] | None = None
    sun_energy: list[float] | None = None
    latents: list[list[float]] | None = None
    light_probe: list[float] | None = None
    min_elevation: float = -2.0
    view_code: float | None = None
    scene_kind: int = 0


@dataclass(frozen=True)
class Source:
    """An archive entry. `pixels` is (3, H, W) uint8 on the CPU, and `index` its position in the archive."""

    index: int
    labels: SourceLabels
    pixels: Tensor

    def decode_radiance(self) -> Tensor:
        """Return (3, H, W) linear values on the training device."""
        codes = self.pixels.to(DEVICE) / 255
        return (codes * _HDR_LOG_RANGE).expm1() * _HDR_BLACK if self.labels.is_hdr else decode_srgb(codes)


def encode_webp(pixels: np.ndarray, quality: int, is_lossless: bool = False) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "WEBP", quality=quality, method=2, lossless=is_lossless)
    return buffer.getvalue()


def encode_hdr_webp(radiance: np.ndarray, quality: int, is_lossless: bool = False) -> bytes:
    """Compress radiance in [0, 60] with a logarithmic curve."""
    codes = np.log1p(radiance.clip(0) / _HDR_BLACK) / _HDR_LOG_RANGE * 255
    return encode_webp(codes.round().clip(0, 255).astype(np.uint8), quality, is_lossless)


def write_archive(path: Path, entries: Iterable[tuple[SourceLabels, bytes]]) -> None:
    """Write labels and their encoded images."""
    index = []
    with write_atomically(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        for position, (labels, data) in enumerate(entries):
            archive.writestr(str(position), data)
            index.append(asdict(labels))
        archive.writestr(_INDEX_FILENAME, json.dumps(index), zipfile.ZIP_DEFLATED)


def _decode_image(data: bytes) -> Tensor:
    return torch.from_numpy(np.array(Image.open(io.BytesIO(data)).convert("RGB"))).permute(2, 0, 1)


def read_archive(path: Path) -> list[Source]:
    with zipfile.ZipFile(path) as archive, ThreadPoolExecutor() as pool:
        rows = json.loads(archive.read(_INDEX_FILENAME))
        images = pool.map(_decode_image, [archive.read(str(position)) for position in range(len(rows))])
        return [
            Source(position, SourceLabels(**row | {"kind": SourceKind(row["kind"])}), pixels)
            for position, (row, pixels) in enumerate(zip(rows, images))
        ]
