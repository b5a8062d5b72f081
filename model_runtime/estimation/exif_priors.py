"""Priors on the field of view and the sun from a photo's tags. The GPS position does not leave this module."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from ..geometry.equirectangular import wrap_azimuth
from ..lighting.sun_distribution import SunDistribution

_FULL_FRAME_DIAGONAL_MM = 43.27
_FOCAL_LENGTH_RANGE_MM = (8, 1200)
_SENSOR_ASPECTS = (4 / 3, 3 / 2, 16 / 9)
_ASPECT_TOLERANCE = 0.01

_ELEVATION_STANDARD_DEVIATION = np.radians(1.5)
_HEADING_STANDARD_DEVIATIONS = {"T": np.radians(15), "M": np.radians(20)}
"""Of a phone's compass against true north, and against magnetic north with its unknown declination."""
_COMPASS_OUTLIER_PROBABILITY = 0.1
_CLOCK_OUTLIER_PROBABILITY = _COMPASS_OUTLIER_PROBABILITY / 5

_VOID_FIX_STATUS = "V"
_MAX_FIX_AGE = timedelta(minutes=30)
"""When only the position comes from the fix: a car moves the sun by under 1° in this time."""
_MAX_CLOCK_ERROR_HOURS = 5 / 60
_ZONE_LEAD_RANGE_HOURS = (-1.25, 2.75)
"""Civil time minus mean solar time, including daylight saving, everywhere but in western China and Alaska."""
_FRACTIONAL_ZONE_LONGITUDES = {
    -9.5: (-141, -138),
    -3.5: (-60, -52),
    -2.5: (-60, -52),
    3.5: (44, 64),
    4.5: (44, 75),
    5.5: (68, 98),
    5.75: (80, 89),
    6.5: (92, 102),
    8.75: (125, 130),
    9.5: (129, 142),
    10.5: (129, 160),
    12.75: (-177, -176),
    13.75: (-177, -176),
}
"""Where each UTC offset that is not a whole number of hours is used."""
_ZONE_RANGE_HOURS = (-12, 14)


@dataclass(frozen=True)
class SunPositionPrior:
    """The sun's position computed from time and location. Angles are in radians.

    Attributes:
        elevation: Above the horizon.
        azimuth: From the camera heading, or None if no heading is recorded.
        azimuth_standard_deviation: The compass error.
    """

    elevation: float
    azimuth: float | None = None
    azimuth_standard_deviation: float = 0.0

    def apply_to(self, distribution: SunDistribution) -> SunDistribution:
        """Return the posterior. The clock and the compass fail independently, so each is its own measurement."""
        posterior = distribution.apply_measurement(
            None, self.elevation, (0, _ELEVATION_STANDARD_DEVIATION), _CLOCK_OUTLIER_PROBABILITY
        )
        if self.azimuth is None:
            return posterior
        return posterior.apply_measurement(
            self.azimuth, self.elevation, (self.azimuth_standard_deviation, np.inf), _COMPASS_OUTLIER_PROBABILITY
        )


def compute_exif_fov(tags: dict[str, Any], size: tuple[int, int]) -> float | None:
    """Return the horizontal field of view in radians, or None if the tags lack it or the shape shows a crop.

    Args:
        tags: As in `ImageHeader.tags`.
        size: The upright (width, height) in pixels.
    """
    focal_length = tags.get("Exif:FocalLengthIn35mmFilm")
    min_length, max_length = _FOCAL_LENGTH_RANGE_MM
    if not isinstance(focal_length, int | float) or not min_length <= focal_length <= max_length:
        return None
    aspect = max(size) / min(size)
    if not any(abs(aspect / sensor_aspect - 1) < _ASPECT_TOLERANCE for sensor_aspect in _SENSOR_ASPECTS):
        return None
    recorded_size = [tags.get(f"Exif:Pixel{axis}Dimension", 0) for axis in "XY"]
    has_recorded_size = all(isinstance(side, int) and side > 0 for side in recorded_size)
    if has_recorded_size and abs(max(recorded_size) / min(recorded_size) / aspect - 1) > _ASPECT_TOLERANCE:
        return None
    width, height = size
    return float(2 * np.arctan(_FULL_FRAME_DIAGONAL_MM / 2 / focal_length * width / np.hypot(width, height)))


def _parse_time(text: str, time_format: str) -> datetime | None:
    """Return None for the blanks and zeros with which cameras fill an unknown field."""
    try:
        return datetime.strptime(text, time_format)
    except ValueError:
        return None


def _parse_fix_time(tags: dict[str, Any]) -> datetime | None:
    date = _parse_time(str(tags.get("GPS:DateStamp")).replace("-", ":"), "%Y:%m:%d")
    try:
        seconds = float(np.dot(tags["GPS:TimeStamp"], (3600, 60, 1)))
        return date.replace(tzinfo=UTC) + timedelta(seconds=seconds) if date else None
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _is_plausible_utc_offset(offset_hours: float, longitude_deg: float) -> bool:
    """Return whether a time zone at this longitude can have this offset, allowing for the camera clock's error."""
    fractional_zones = [
        zone for zone, (west, east) in _FRACTIONAL_ZONE_LONGITUDES.items() if west <= longitude_deg <= east
    ]
    zone = min([round(offset_hours), *fractional_zones], key=lambda zone: abs(zone - offset_hours))
    # Near the date line, a zone can be a whole day from solar time.
    lead_hours = (zone - longitude_deg / 15 + 12) % 24 - 12
    return (
        abs(zone - offset_hours) <= _MAX_CLOCK_ERROR_HOURS
        and _ZONE_RANGE_HOURS[0] <= zone <= _ZONE_RANGE_HOURS[1]
        and _ZONE_LEAD_RANGE_HOURS[0] <= lead_hours <= _ZONE_LEAD_RANGE_HOURS[1]
    )


def _find_capture_time(tags: dict[str, Any], longitude_deg: float) -> datetime | None:
    """Return the absolute capture time, or None if it is unknown or the GPS fix is stale."""
    local_text = str(tags.get("Exif:DateTimeOriginal"))
    fix_time = _parse_fix_time(tags)
    zoned_time = _parse_time(f"{local_text}{tags.get('Exif:OffsetTimeOriginal')}", "%Y:%m:%d %H:%M:%S%z")
    if zoned_time:
        is_stale = fix_time is not None and abs(zoned_time - fix_time) > _MAX_FIX_AGE
        return None if is_stale else zoned_time.astimezone(UTC)
    local_time = _parse_time(local_text, "%Y:%m:%d %H:%M:%S")
    if fix_time and local_time:
        offset_hours = (local_time.replace(tzinfo=UTC) - fix_time) / timedelta(hours=1)
        if not _is_plausible_utc_offset(offset_hours, longitude_deg):
            return None
    return fix_time


def _parse_coordinate(tags: dict[str, Any], name: str, signs: dict[str, int]) -> float:
    return float(np.dot(tags[f"GPS:{name}"], (1, 1 / 60, 1 / 3600))) * signs[tags[f"GPS:{name}Ref"]]


def compute_sun_prior(tags: dict[str, Any]) -> SunPositionPrior | None:
    """Return None unless `tags` hold a current position and an absolute time at which the sun was up."""
    if "GPS:Latitude" not in tags or tags.get("GPS:Status") == _VOID_FIX_STATUS:
        return None
    from astral import Observer, sun

    try:
        latitude_deg = _parse_coordinate(tags, "Latitude", {"N": 1, "S": -1})
        longitude_deg = _parse_coordinate(tags, "Longitude", {"E": 1, "W": -1})
        capture_time = _find_capture_time(tags, longitude_deg)
    except (KeyError, TypeError, ValueError, OverflowError):
        return None
    # Cameras without a fix write zeros.
    if capture_time is None or not 0 < abs(latitude_deg) <= 90 or not abs(longitude_deg) <= 180:
        return None
    zenith_angle, bearing = np.radians(sun.zenith_and_azimuth(Observer(latitude_deg, longitude_deg), capture_time))
    elevation = float(np.pi / 2 - zenith_angle)
    if elevation < 0:
        return None
    heading_deg = tags.get("GPS:ImgDirection")
    standard_deviation = _HEADING_STANDARD_DEVIATIONS.get(tags.get("GPS:ImgDirectionRef", "M"))
    if not isinstance(heading_deg, float) or not 0 <= heading_deg <= 360 or standard_deviation is None:
        return SunPositionPrior(elevation)
    return SunPositionPrior(elevation, wrap_azimuth(bearing - np.radians(heading_deg)), standard_deviation)
