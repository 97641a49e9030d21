from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from orchard_fusion.diagnosis import Diagnoser
from orchard_fusion.photo import load_photo
from tests.fusion.films import encode

BERLIN = ZoneInfo("Europe/Berlin")
NOON = {Base.DateTimeOriginal: "2024:06:01 12:00:00"}
DIAGNOSER = Diagnoser(threads=1)


def read_capture(path, zone=None):
    found = DIAGNOSER.diagnose(path, zone=zone)
    assert found.status != "error", found.message
    return found.capture


@pytest.fixture
def photo(tmp_path):
    def save(tags, gps=None, orientation=1):
        exif = Image.Exif()
        exif.update({IFD.Exif: tags, IFD.GPSInfo: gps or {}, Base.Orientation: orientation})
        Image.new("RGB", (80, 60)).save(tmp_path / "photo.jpg", exif=exif)
        return tmp_path / "photo.jpg"

    return save


def fix_at(day, *time):
    return {GPS.GPSDateStamp: day, GPS.GPSTimeStamp: tuple(map(float, time))}


@pytest.mark.parametrize(
    ("tags", "gps", "zone", "hour", "source"),
    [
        (NOON | {Base.OffsetTimeOriginal: "-04:00"}, None, BERLIN, 16, "exif_offset"),
        (NOON | {Base.OffsetTimeOriginal: "   :  "}, None, BERLIN, 10, "zone"),
        (NOON, fix_at("2024:06:01", 8, 59, 40), BERLIN, 9, "gps"),
        (NOON, fix_at("2024:06:01", 8, 53, 0), BERLIN, 10, "zone"),
        (NOON, fix_at("2024:05:29", 9, 0, 0), BERLIN, 10, "zone"),
        ({}, fix_at("2024:06:01", 7, 0, 0), None, 7, "gps"),
        (NOON, None, None, 12, "assumed_utc"),
    ],
)
def test_zone_comes_from_the_offset_then_a_fresh_fix_then_the_site(
    photo, tags, gps, zone, hour, source
):
    capture = read_capture(photo(tags, gps), zone)
    assert (capture.time, capture.time_source) == (datetime(2024, 6, 1, hour, tzinfo=UTC), source)


def test_a_time_that_came_twice_takes_the_first_and_says_so(photo):
    capture = read_capture(photo({Base.DateTimeOriginal: "2025:10:26 02:30:00"}), BERLIN)
    assert capture.time == datetime(2025, 10, 26, 0, 30, tzinfo=UTC)
    assert "clocks changed" in capture.note


@pytest.mark.parametrize(
    "clock", ["0000:00:00 00:00:00", "1970:01:01 00:00:07", "2999:01:01 00:00:00", ""]
)
def test_an_unset_clock_gives_no_time(photo, clock):
    capture = read_capture(photo({Base.DateTimeOriginal: clock}), BERLIN)
    assert capture.time is None
    assert capture.note


def test_southern_and_western_places_are_negative(photo):
    gps = {1: "S", 2: (33.0, 30.0, 0.0), 3: "W", 4: (70.0, 45.0, 0.0)}
    assert read_capture(photo(NOON, gps)).place == (-33.5, -70.75)


@pytest.mark.parametrize("zero", [IFDRational(0, 1), IFDRational(0, 0)])
def test_gps_blanked_by_android_is_no_place_and_the_photo_is_upright(photo, zero):
    path = photo(NOON, {1: "N", 2: (zero,) * 3, 3: "E", 4: (zero,) * 3}, orientation=6)
    assert read_capture(path).place is None
    assert load_photo(path).picture.shape == (80, 60, 3)


def film(path, tags):
    return encode(path, [np.zeros((32, 32, 3), np.uint8)] * 3, tags=tags)


def test_a_videos_creation_time_is_utc_whatever_the_site(tmp_path):
    new_york = ZoneInfo("America/New_York")
    tags = {"creation_time": "2022-08-31T00:32:06Z", "location": "+42.4400-076.5000/"}
    capture = read_capture(film(tmp_path / "android.mp4", tags), new_york)
    assert f"{capture.time.astimezone(new_york):%d %H:%M}" == "30 20:32"
    assert "start or its end" in capture.note
    assert capture.place == (42.44, -76.5)


def test_an_iphones_start_time_is_preferred(tmp_path):
    tags = {
        "creation_time": "2022-09-04T10:00:00Z",
        "com.apple.quicktime.creationdate": "2022-08-30T20:31:37-0400",
    }
    capture = read_capture(film(tmp_path / "iphone.mov", tags))
    assert (capture.time, capture.note) == (datetime(2022, 8, 31, 0, 31, 37, tzinfo=UTC), None)
