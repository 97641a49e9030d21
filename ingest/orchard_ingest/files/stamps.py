"""Text as wall-clock times. Dates and clocks repeat, so each spelling is parsed only once."""

import itertools
import re
import unicodedata
from datetime import UTC, date, datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from orchard_core.errors import InputError
from orchard_ingest.cleaning.arrays import Floats
from orchard_ingest.files.hints import DATE_ORDERS
from orchard_ingest.files.remarks import Remarks
from orchard_ingest.files.vocabulary import fold

DAY_S = 86_400
UTC_NAMES = ("z", "utc", "gmt", "tu")
# CST and IST are absent: each is several zones.
ZONE_HOURS = dict.fromkeys(UTC_NAMES, 0) | {
    **{"cet": 1, "mez": 1, "cest": 2, "mesz": 2, "bst": 1, "eet": 2, "eest": 3},
    **{"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
    **{"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
}
CLOCK = (
    r"(?i)(\d{1,2})[:h](\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])(?:\.m\.|m\b|\b))?"
    rf"\s*((?:{'|'.join(ZONE_HOURS)}|uhr|[ci]st|h)\b)?\s*(?:([-+])(\d\d?):?(\d\d)?\b)?"
)
_COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)[-T_ ]?([0-2]\d):?([0-5]\d)?:?([0-5]\d)?(Z?)$"
_MONTHS = [
    re.compile(rf"\b(?:{names})[a-z]*")
    for names in (
        *("jan", "feb|fev", "mar|mrz|maer", "apr|avr", "may|mai", "jun|juin"),
        *("jul|juil", "aug|aou", "sep", "oct|okt", "nov", "dec|dez"),
    )
]
_EPOCH = date(1970, 1, 1)
SERIAL_OF_EPOCH = 25_569  # Spreadsheets count days from 1899-12-30.
_ORDER_NAMES = {"dmy": "day-month-year", "mdy": "month-day-year", "ymd": "year-month-day"}


class Stamps(NamedTuple):
    wall_s: Floats  # What the clock showed, as if it were UTC. NaN if unreadable.
    offset_s: Floats  # Its offset from UTC. NaN if the time does not say.


def parse_stamps(texts: pl.Series, order: str | None, remarks: Remarks) -> Stamps:
    is_compact = texts.head(50).str.contains(_COMPACT)
    if is_compact.sum() * 2 > is_compact.count():
        texts = texts.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6$7")
        texts = texts.str.replace("::", ":00:").str.replace(r":(Z?)$", ":00$1")
    elif counted := _parse_counts(texts):
        return counted
    clocks = texts.str.extract(CLOCK, 0).fill_null("")
    dates = texts.str.replace(CLOCK, " ").fill_null("")
    clock_rows, clock_texts = _distinct(clocks)
    parsed = np.array([_parse_clock(text) for text in clock_texts], float).reshape(-1, 2)
    seconds, offset_s = parsed[clock_rows].T
    days = _parse_days(dates, seconds, order, remarks)
    # Spreadsheets drop the clock at midnight. In the middle of a day, a bare date is a torn line.
    bare = (clocks == "").to_numpy()
    if not bare.all():
        within_day = (np.diff(days, prepend=np.nan) == 0) & ~(np.diff(days, append=np.nan) < 0)
        seconds[bare & within_day] = np.nan
    return Stamps(days * DAY_S + seconds, offset_s)


def is_date(text: str) -> bool:
    return any(np.isfinite(_parse_date(text, order)) for order in DATE_ORDERS)


def offset_seconds(sign: str, hours: str, minutes: str | None) -> int:
    return int(f"{sign}1") * (int(hours) * 3600 + int(minutes or 0) * 60)


def _distinct(texts: pl.Series) -> tuple[np.ndarray, list[str]]:
    distinct = texts.unique(maintain_order=True)
    return texts.cast(pl.Enum(distinct)).to_physical().to_numpy(), distinct.to_list()


def _parse_counts(texts: pl.Series) -> Stamps | None:
    """Unix time in any unit, or a spreadsheet's serial days."""
    head = texts.head(50).str.replace(",", ".").cast(pl.Float64, strict=False)
    if head.count() * 2 <= len(head):
        return None
    counts = texts.str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
    typical = np.nanmedian(counts)
    if 30_000 < typical < 70_000:
        wall_s = np.round((counts - SERIAL_OF_EPOCH) * DAY_S)
        return Stamps(wall_s, np.full(len(counts), np.nan))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 6e8 < typical / per_second < 4e9:
            return Stamps(counts / per_second, np.zeros(len(counts)))
    return None


def _parse_clock(text: str) -> tuple[float, float]:
    match = re.fullmatch(CLOCK, text)
    if not match:
        return 0, np.nan
    hours, minutes, seconds, half, zone, sign, offset_hours, offset_minutes = match.groups()
    hour, second = int(hours), float((seconds or "0").replace(",", "."))
    if half and hour <= 12:
        hour = hour % 12 + (12 if half.lower() == "p" else 0)
    clock_s = hour * 3600 + int(minutes) * 60 + second
    offset_s = ZONE_HOURS.get((zone or "").lower(), np.nan) * 3600
    if sign:
        offset_s = offset_seconds(sign, offset_hours, offset_minutes)
    is_valid = clock_s <= DAY_S and int(minutes) < 60 and second < 61
    return clock_s if is_valid and not abs(offset_s) > 14 * 3600 else np.nan, offset_s


def _parse_date(text: str, order: str) -> float:
    """Days since 1970, or NaN. A four-digit year or a month's name overrules `order`."""
    text = unicodedata.normalize("NFKC", text[:60])
    parts = re.findall(r"[0-9]+", text)
    if len(parts) == 1 and len(parts[0]) == 8:
        parts = [parts[0][:4], parts[0][4:6], parts[0][6:]]
    if len(parts) == 2:
        words = re.sub(r"\bmardi\b", "", fold(text))
        month = next((n for n, name in enumerate(_MONTHS, 1) if name.search(words)), 0)
        parts.insert(1, str(month))
        order = "ymd" if order == "ymd" else "dmy"
    if len(parts) != 3:
        return np.nan
    if len(parts[0]) == 4:
        order = "ymd"
    elif len(parts[2]) == 4 and order == "ymd" and re.search("[A-Za-z]{3}", text):
        order = "dmy"
    year, month_text, day = (parts[order.index(part)] for part in "ymd")
    if len(year) not in (2, 4) or len(day) > 2 or len(month_text) > 2:
        return np.nan
    century = 0 if len(year) == 4 else 1900 if int(year) >= 70 else 2000
    try:
        return (date(century + int(year), int(month_text), int(day)) - _EPOCH).days
    except ValueError:
        return np.nan


def _parse_days(dates: pl.Series, seconds: Floats, order: str | None, remarks: Remarks) -> Floats:
    rows, texts = _distinct(dates)
    if all(text[:4].isdecimal() for text in texts):
        order = "ymd"
    readings = {
        each: np.array([_parse_date(text, each) for text in texts], float)
        for each in ([order] if order else DATE_ORDERS)
    }
    if _agree(list(readings.values())):
        return next(iter(readings.values()))[rows]
    merits = {each: _merit(days[rows], seconds) for each, days in readings.items()}
    best = [each for each, merit in merits.items() if merit == max(merits.values())]
    why = "the order in which they run on"
    if best == ["dmy", "mdy"] and any(re.search(r"\d\.\d\d?\.\d{4}", text) for text in texts):
        best, why = ["dmy"], "as is usual with dots and a full year"
    if not _agree([readings[each] for each in best]):
        differs = np.nan_to_num(readings[best[0]] - readings[best[-1]]) != 0
        raise InputError(
            f"the date {texts[differs.argmax()].strip()!r} could be "
            f"{' or '.join(_ORDER_NAMES[each] for each in best)}. "
            f"Say which with {' or '.join(f'--date-order {each}' for each in best)}."
        )
    remarks.notes.append(f"dates are {_ORDER_NAMES[best[0]]}, {why} (--date-order)")
    return readings[best[0]][rows]


def _agree(readings: list[Floats]) -> bool:
    return all(np.array_equal(a, b, equal_nan=True) for a, b in itertools.pairwise(readings))


def _merit(days: Floats, seconds: Floats) -> tuple[int, int, bool]:
    """How well an order fits: dates that exist, midnights passed without a jump, no future."""
    steps_s = np.abs(np.diff(days * DAY_S + seconds))
    smooth = (np.abs(np.diff(days)) == 1) & ((steps_s <= 6 * 3600) | (steps_s == DAY_S))
    tomorrow = (datetime.now(UTC).date() - _EPOCH).days + 1
    return int(np.isfinite(days).sum()), int(smooth.sum()), not (days > tomorrow).any()
