"""Discovery and reading of a directory of equirectangular panoramas and its optional `index.csv`."""

import csv
import zlib
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import numpy as np

from ...model_runtime.errors import ValidationError
from ...model_runtime.geometry import equirectangular
from ...model_runtime.imaging.image_io import read_image
from ...model_runtime.lighting.environment import Lighting, Sun

HDR_SUFFIXES = (".exr", ".hdr")
LDR_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")
HDR_ROW_COUNT = 512
LDR_ROW_COUNT = 1024
_LDR_LIGHTING_ROW_COUNT = 64


class Split(StrEnum):
    TRAIN = "train"
    VALIDATION = "val"


class SunVisibility(StrEnum):
    """The values of the index's `sun` column."""

    VISIBLE = "visible"
    WEAK = "weak"
    HIDDEN = "hidden"
    OVERCAST = "overcast"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Panorama:
    """A panorama file and its row of the index.

    Attributes:
        scene: The index's scene category, or "".
        sun_azimuth: Radians to the right of the centre column, or None if the index gives none.
        sun_elevation: Radians above the horizon, or None if the index gives none.
        min_elevation: Radians; the lowest elevation that has valid pixels, or None if the index gives none.
    """

    path: Path
    split: Split = Split.TRAIN
    scene: str = ""
    sun_visibility: SunVisibility = SunVisibility.UNKNOWN
    sun_azimuth: float | None = None
    sun_elevation: float | None = None
    min_elevation: float | None = None

    @property
    def name(self) -> str:
        return f"{self.path.parent.name}-{self.path.stem}"

    @property
    def is_hdr(self) -> bool:
        return self.path.suffix.lower() in HDR_SUFFIXES

    @property
    def has_ground(self) -> bool:
        return self.scene != "sky only"

    def read_pixels(self, row_count: int | None = None) -> np.ndarray:
        """Return (row_count, 2 * row_count, 3) linear pixels; by default 512 rows for HDR files and 1024 for LDR."""
        row_count = row_count or (HDR_ROW_COUNT if self.is_hdr else LDR_ROW_COUNT)
        pixels = read_image(self.path, 2 * row_count).pixels
        height, width = pixels.shape[:2]
        if width != 2 * height:
            raise ValidationError(f"The aspect ratio is {width / height:.3f}:1, but a panorama is 2:1.", self.path)
        return equirectangular.upsample_map(pixels, row_count)

    def measure_lighting(self, pixels: np.ndarray) -> Lighting:
        """Return the lighting of this panorama's `pixels`, with the map centred on the sun.

        An LDR file's sun has zero energy and the index's direction; a missing angle is 0.
        """
        if self.is_hdr:
            return Lighting.from_map(pixels)
        sun = Sun(self.sun_azimuth or 0.0, self.sun_elevation or 0.0, np.zeros(3))
        sky = equirectangular.resize_map(pixels, _LDR_LIGHTING_ROW_COUNT)
        return Lighting(equirectangular.rotate_map(sky, -sun.azimuth), sun)


def is_held_out(panorama: Panorama) -> bool:
    """Besides the index's own split, LDR streets are held out: all with a visible sun, and a third of the overcast."""
    if panorama.split == Split.VALIDATION:
        return True
    if panorama.is_hdr or panorama.scene != "urban":
        return False
    is_selected = zlib.crc32(panorama.name.encode()) % 3 == 0
    visibility = panorama.sun_visibility
    return visibility == SunVisibility.VISIBLE or (visibility == SunVisibility.OVERCAST and is_selected)


def _parse_angle(degrees: str | None) -> float | None:
    return float(np.radians(float(degrees))) if degrees else None


def _parse_index_row(path: Path, row: dict[str, str], is_in_validation_directory: bool) -> Panorama:
    is_validation = is_in_validation_directory or row.get("split") == Split.VALIDATION
    try:
        return Panorama(
            path,
            Split.VALIDATION if is_validation else Split.TRAIN,
            row.get("scene") or "",
            SunVisibility(row.get("sun") or SunVisibility.UNKNOWN),
            _parse_angle(row.get("sun_azimuth_deg")),
            _parse_angle(row.get("sun_elevation_deg")),
            _parse_angle(row.get("lowest_deg")),
        )
    except ValueError as error:
        raise ValidationError(f"Its row of index.csv is invalid: {error}.", path) from error


def find_panoramas(panorama_directory: Path, split: Split | None = None) -> list[Panorama]:
    """Return the panoramas below a directory, sorted by path, optionally of one split only.

    A file is in the validation split if it is below a directory named `val`, or its row of the index says `val`.
    """
    index_path = panorama_directory / "index.csv"
    index_lines = index_path.read_text("utf-8-sig").splitlines() if index_path.exists() else []
    rows = {row.get("file"): row for row in csv.DictReader(index_lines)}
    panoramas = []
    for path in sorted(panorama_directory.rglob("*")):
        if path.suffix.lower() in HDR_SUFFIXES + LDR_SUFFIXES:
            relative_path = path.relative_to(panorama_directory)
            row = rows.get(relative_path.as_posix(), {})
            panoramas.append(_parse_index_row(path, row, Split.VALIDATION in relative_path.parts))
    if not any(panorama.is_hdr for panorama in panoramas):
        raise ValidationError("The directory contains no .exr or .hdr panorama.", panorama_directory)
    return [panorama for panorama in panoramas if split in (None, panorama.split)]
