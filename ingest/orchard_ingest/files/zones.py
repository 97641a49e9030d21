"""Wall-clock times as UTC: which zone they are in, and what happened when the clocks changed."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo

import numpy as np
import pandas as pd

from orchard_core.errors import InputError
from orchard_ingest.cleaning.arrays import Floats, Mask
from orchard_ingest.files.remarks import Remarks, counted
from orchard_ingest.files.stamps import UTC_NAMES, ZONE_HOURS, offset_seconds
from orchard_ingest.files.vocabulary import fold

_HOUR_S = 3600
_SENSOR_COMMUNITY = {"sensor id", "sensor type", "lat", "lon", "timestamp"}


def choose_zone(
    time_name: str,
    names: Sequence[str],
    given: tzinfo | None,
    usual: tzinfo | None,
    remarks: Remarks,
) -> tzinfo:
    """The zone of times that carry none. An offset in the header is their own, and so wins."""
    # "GMT 04 00" is an offset, or what is left of one, and does not say UTC.
    words = re.sub(r"(?:gmt|utc) \d.*", "", fold(time_name)).split()
    named = {ZONE_HOURS[word] for word in words if word in ZONE_HOURS}
    offset = re.search(
        r"(?i)(?:GMT|UTC) ?([-+])(1[0-4]|0?\d):?([0-5]\d)?\b", re.sub("[−–]", "-", time_name)
    )
    is_archive = {fold(name) for name in names} >= _SENSOR_COMMUNITY
    zone: tzinfo
    if offset:
        zone = timezone(timedelta(seconds=offset_seconds(offset[1], offset[2], offset[3])))
        why = "as the header says"
    elif any(word in UTC_NAMES or word == "dateutc" for word in words):
        zone, why = UTC, "as the header says"
    elif given:
        zone = given
        why = "from --tz" + ("; sensor.community archives are in UTC" if is_archive else "")
    elif len(named) == 1:
        zone, why = timezone(timedelta(hours=named.pop())), "as the header says (--tz)"
    elif is_archive:
        zone, why = UTC, "as in every sensor.community archive (--tz)"
    elif usual:
        zone, why = usual, "since the file names no zone (--tz)"
    else:
        raise InputError(
            "its times carry no zone. Give the logger's with --tz, such as --tz Europe/Zurich, "
            "--tz UTC, or --tz Etc/GMT+5 for a clock that stays 5 hours behind UTC."
        )
    remarks.notes.append(f"times are in {zone}, {why}")
    return zone


def to_utc(wall_s: Floats, zone: tzinfo, remarks: Remarks) -> Floats:
    """Convert one logger's times, given in the order in which it wrote them."""
    if (fixed := zone.utcoffset(None)) is not None:
        return wall_s - fixed.total_seconds()
    index = pd.DatetimeIndex(np.floor(wall_s).astype("datetime64[s]"))
    one, other = (
        _seconds(index.tz_localize(zone, ambiguous=np.full(len(index), summer), nonexistent="NaT"))
        + wall_s % 1
        for summer in (True, False)
    )
    early, late = np.minimum(one, other), np.maximum(one, other)
    skipped, twice = np.isnan(early), early < late
    second_pass = _second_pass(wall_s, twice)
    if not second_pass.any() and _runs_through(wall_s, skipped):
        return wall_s - _standard_offset(wall_s[skipped][0], zone, remarks)
    if twice.any() and not second_pass.any():
        remarks.notes.append(
            "the hour that repeats in autumn appears once, and is taken as summer time. "
            "If the logger ignores daylight saving, give a fixed zone, such as --tz Etc/GMT-1"
        )
    if skipped.any():
        # The logger had not yet put its clock forward.
        early[skipped] = [wall - _offset_before(wall, zone) for wall in wall_s[skipped]]
        remarks.notes.append(
            f"{counted(skipped.sum(), 'time')} in the hour skipped in spring taken as winter time"
        )
    return np.where(second_pass, late, early)


def _seconds(index: pd.DatetimeIndex) -> Floats:
    return np.where(index.isna(), np.nan, index.as_unit("s").to_numpy("int64"))


def _second_pass(wall_s: Floats, twice: Mask) -> Mask:
    """Which rows of the repeated autumn hours were written after the clock went back."""
    second = np.zeros(len(wall_s), bool)
    rows = np.flatnonzero(twice)
    is_break = (np.diff(rows) > 1) | (np.abs(np.diff(wall_s[rows])) > 2 * _HOUR_S)
    for run in np.split(rows, np.flatnonzero(is_break) + 1):
        steps = np.diff(wall_s[run])
        if (steps < 0).any():
            second[run[steps.argmin() + 1 :]] = True
        else:  # Hourly rows, or a file that was sorted by its local times.
            second[run[1:]] = steps == 0
    return second


def _runs_through(wall_s: Floats, skipped: Mask) -> bool:
    """Whether readings fill both the hour that never was and the one after it."""
    stamps = np.unique(wall_s[skipped])
    if not len(stamps):
        return False
    stamps = stamps[stamps < stamps[0] + _HOUR_S]
    start = stamps[0] // _HOUR_S * _HOUR_S
    after = np.unique(wall_s[(wall_s >= start + _HOUR_S) & (wall_s < start + 2 * _HOUR_S)])
    return len(after) > 0 and 2 * len(stamps) > len(after)


def _offset_before(skipped_s: float, zone: tzinfo) -> float:
    offset = datetime.fromtimestamp(skipped_s, UTC).replace(tzinfo=zone).utcoffset()
    return (offset or timedelta()).total_seconds()


def _standard_offset(skipped_s: float, zone: tzinfo, remarks: Remarks) -> float:
    offset_s = _offset_before(skipped_s, zone)
    remarks.notes.append(
        "the clock ran through the hour skipped in spring, so it ignores daylight saving: taken "
        f"as winter time ({timezone(timedelta(seconds=offset_s))}) all year. If it stays on "
        f"summer time, give --tz Etc/GMT{-round(offset_s / _HOUR_S) - 1:+d}"
    )
    return offset_s
