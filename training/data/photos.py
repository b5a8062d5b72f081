"""A directory of photos and its `index.csv`."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Photo:
    """Angles are radians, and None where the index has no value. Azimuth is from the camera's heading."""

    path: Path
    is_validation: bool
    sun_azimuth: float | None
    sun_elevation: float | None
    focal_length_35mm: float | None


def find_photos(photo_directory: Path) -> list[Photo]:
    """Return the photos that the directory's index lists."""
    photos = []
    for row in csv.DictReader((photo_directory / "index.csv").read_text("utf-8-sig").splitlines()):
        angles = [row.get(f"sun_{name}_deg") for name in ("azimuth", "elevation")]
        azimuth, elevation = (math.radians(float(degrees)) if degrees else None for degrees in angles)
        focal_length = float(row.get("focal_35mm") or 0) or None
        photos.append(Photo(photo_directory / row["file"], row.get("split") == "val", azimuth, elevation, focal_length))
    return photos
