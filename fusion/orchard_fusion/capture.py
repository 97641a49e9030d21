"""When and where a photo or video was taken. The file's own date is never used."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from orchard_fusion.alignment import Place

EARLIEST = datetime(2000, 1, 2, tzinfo=UTC)  # A camera that lost its clock restarts before this.
ZONE_STEP = timedelta(minutes=15)
FRESH_FIX = timedelta(minutes=2)
_ISO_6709 = re.compile(r"([+-]\d{1,2}(?:\.\d+)?)([+-]\d{1,3}(?:\.\d+)?)")


@dataclass(frozen=True)
class Capture:
    time: datetime | None = None  # UTC.
    # One of: given, exif_offset, gps, zone, assumed_utc, quicktime, container, unknown.
    time_source: str = "unknown"
    place: Place | None = None
    note: str | None = None  # Why the time is missing or in doubt.

    def at(self, time: datetime | None) -> "Capture":
        """With the time that the user gave, if any, in place of the file's."""
        return Capture(time.astimezone(UTC), "given", self.place) if time else self


def photo_capture(exif: Image.Exif, zone: tzinfo | None) -> Capture:
    gps = exif.get_ifd(IFD.GPSInfo)
    tags = {**exif, **exif.get_ifd(IFD.Exif)}
    place = _place(
        _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef)),
        _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef)),
    )
    return _checked(_photo_time(tags, _gps_time(gps), zone), place)


def video_capture(tags: Mapping[str, str]) -> Capture:
    found = _ISO_6709.match(
        tags.get("com.apple.quicktime.location.iso6709") or tags.get("location", "")
    )
    place = _place(float(found[1]), float(found[2])) if found else None
    if start := _parse_time(tags.get("com.apple.quicktime.creationdate")):
        return _checked(Capture(start.replace(tzinfo=start.tzinfo or UTC), "quicktime"), place)
    if stamp := _parse_time(tags.get("creation_time")):
        note = "The clip's time may mark its start or its end."
        stamp = stamp.replace(tzinfo=stamp.tzinfo or UTC)
        return _checked(Capture(stamp, "container", note=note), place)
    return _checked(Capture(), place)


def _checked(capture: Capture, place: Place | None) -> Capture:
    if capture.time is None:
        return Capture(place=place, note="The file holds no capture time.")
    if not EARLIEST <= capture.time <= datetime.now(UTC) + timedelta(days=1):
        note = f"The camera's clock was wrong: it gave {capture.time:%Y-%m-%d}."
        return Capture(place=place, note=note)
    return replace(capture, time=capture.time.astimezone(UTC), place=place)


def _photo_time(tags: Mapping[int, Any], fix: datetime | None, zone: tzinfo | None) -> Capture:
    clock = _parse_time(tags.get(Base.DateTimeOriginal))
    clock = clock or _parse_time(tags.get(Base.DateTimeDigitized))
    if clock is None:
        return Capture(fix, "gps")
    zoned = _parse_time(f"{clock.isoformat()}{tags.get(Base.OffsetTimeOriginal, '')}") or clock
    if zoned.tzinfo:
        return Capture(zoned, "exif_offset")
    if fix:
        ahead = clock.replace(tzinfo=UTC) - fix
        offset = round(ahead / ZONE_STEP) * ZONE_STEP
        if abs(ahead - offset) <= FRESH_FIX and abs(offset) <= timedelta(hours=14):
            return Capture(clock.replace(tzinfo=timezone(offset)), "gps")
    if zone is None:
        note = "The capture time has no zone and was read as UTC; --tz sets one."
        return Capture(clock.replace(tzinfo=UTC), "assumed_utc", note=note)
    local = clock.replace(tzinfo=zone)
    if local.utcoffset() == local.replace(fold=1).utcoffset():
        return Capture(local, "zone")
    note = f"The clocks changed around {clock:%H:%M} that day, so the time may be an hour out."
    return Capture(local, "zone", note=note)


def _parse_time(text: object) -> datetime | None:
    """An ISO 8601 time, or EXIF's form with colons in the date."""
    try:
        return datetime.fromisoformat(
            re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", str(text).strip("\0 "))
        )
    except ValueError:
        return None


def _gps_time(gps: Mapping[int, Any]) -> datetime | None:
    day = _parse_time(gps.get(GPS.GPSDateStamp))
    hours = _sexagesimal(gps.get(GPS.GPSTimeStamp))
    return day.replace(tzinfo=UTC) + timedelta(hours=hours) if day and 0 <= hours < 24 else None


def _degrees(parts: Any, hemisphere: object) -> float:
    return _sexagesimal(parts) * (-1 if str(hemisphere).upper().startswith(("S", "W")) else 1)


def _sexagesimal(parts: Any) -> float:
    try:
        whole, minutes, seconds = map(float, parts)
    except (TypeError, ValueError, ZeroDivisionError):
        return float("nan")
    return whole + minutes / 60 + seconds / 3600


def _place(latitude_deg: float, longitude_deg: float) -> Place | None:
    """Android hides a place by writing zeros, or 0/0, which reads as NaN."""
    on_earth = abs(latitude_deg) <= 90 and abs(longitude_deg) <= 180
    hidden = latitude_deg == longitude_deg == 0
    return Place(latitude_deg, longitude_deg) if on_earth and not hidden else None
