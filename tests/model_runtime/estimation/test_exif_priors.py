import numpy as np
import pytest
from deepsky.model_runtime.estimation.exif_priors import compute_exif_fov, compute_sun_prior
from hypothesis import given
from hypothesis import strategies as st

GREENWICH = {
    "GPS:Latitude": (51.0, 28.0, 40.0),
    "GPS:LatitudeRef": "N",
    "GPS:Longitude": (0.0, 0.0, 5.0),
    "GPS:LongitudeRef": "W",
    "Exif:DateTimeOriginal": "2024:06:20 13:02:00",
}
SUMMER_TIME = {"Exif:OffsetTimeOriginal": "+01:00"}
NOON_ELEVATION_DEG = 90 - 51.48 + 23.44


def build_fix(hour, minute, day=20):
    return {"GPS:DateStamp": f"2024:06:{day}", "GPS:TimeStamp": (float(hour), float(minute), 1.0)}


def test_time_and_position_give_elevation_and_heading_gives_azimuth():
    prior = compute_sun_prior(GREENWICH | SUMMER_TIME)
    assert np.degrees(prior.elevation) == pytest.approx(NOON_ELEVATION_DEG, abs=0.1)
    assert prior.azimuth is None
    facing_east = compute_sun_prior(GREENWICH | SUMMER_TIME | {"GPS:ImgDirection": 90.0, "GPS:ImgDirectionRef": "T"})
    assert np.degrees(facing_east.azimuth) == pytest.approx(90, abs=1)


def test_missing_time_zone_is_not_guessed():
    assert compute_sun_prior(GREENWICH) is None


@pytest.mark.parametrize(
    "time_tags",
    [
        {},
        SUMMER_TIME,
        *({"Exif:OffsetTimeOriginal": blank} for blank in ("", "   :  ", "      ", b"\0\0")),
        *({"Exif:DateTimeOriginal": blank} for blank in ("    :  :     :  :  ", "0000:00:00 00:00:00")),
    ],
)
def test_gps_time_is_used_when_other_time_tags_are_blank(time_tags):
    prior = compute_sun_prior(GREENWICH | build_fix(12, 2) | time_tags)
    assert np.degrees(prior.elevation) == pytest.approx(NOON_ELEVATION_DEG, abs=0.1)


@pytest.mark.parametrize("offset_tags", [{}, SUMMER_TIME])
@pytest.mark.parametrize(
    "fix",
    [build_fix(12, 2, day=18), build_fix(10, 2), build_fix(6, 2), build_fix(11, 17), {"GPS:Status": "V"}],
    ids=["2 days", "2 hours", "6 hours", "45 minutes", "void"],
)
def test_stale_fix_is_not_trusted(fix, offset_tags):
    assert compute_sun_prior(GREENWICH | build_fix(12, 2) | fix | offset_tags) is None


@pytest.mark.parametrize(
    ("longitude_deg", "fix"),
    [(77, build_fix(7, 32)), (85, build_fix(7, 17)), (-8, build_fix(11, 2)), (-172, build_fix(0, 2))],
    ids=["India", "Nepal", "Galicia", "Samoa"],
)
def test_unusual_time_zones_are_accepted(longitude_deg, fix):
    position = {"GPS:Longitude": (abs(longitude_deg), 0, 0), "GPS:LongitudeRef": "E" if longitude_deg > 0 else "W"}
    assert np.degrees(compute_sun_prior(GREENWICH | position | fix).elevation) > 50


@given(
    st.sampled_from([*GREENWICH, *SUMMER_TIME, *build_fix(12, 2), "GPS:ImgDirection"]),
    st.text() | st.floats() | st.tuples(st.floats()) | st.tuples(st.floats(), st.floats(), st.floats()),
    st.sampled_from([{}, SUMMER_TIME]),
)
def test_invalid_tag_gives_a_valid_prior_or_none(key, value, offset_tags):
    prior = compute_sun_prior(GREENWICH | build_fix(12, 2) | offset_tags | {key: value})
    assert prior is None or 0 <= prior.elevation <= np.pi / 2


def test_focal_length_is_used_unless_the_shape_shows_a_crop():
    tags = {"Exif:FocalLengthIn35mmFilm": 50}
    assert np.degrees(compute_exif_fov(tags, (3000, 2000))) == pytest.approx(39.6, abs=0.1)
    assert compute_exif_fov(tags, (3000, 1100)) is None
    assert compute_exif_fov(tags | {"Exif:PixelXDimension": 4000, "Exif:PixelYDimension": 3000}, (3000, 2000)) is None
