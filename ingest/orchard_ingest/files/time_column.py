"""Find where a table keeps its times: in one column, as date and clock, or in parts."""

import re
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from orchard_core.errors import InputError
from orchard_ingest.files.stamps import CLOCK, DAY_S, SERIAL_OF_EPOCH, is_date
from orchard_ingest.files.table import Table
from orchard_ingest.files.vocabulary import TIME_NAME, TIME_PARTS, fold, meaning_of

_COUNT = re.compile(r"(?:[3-6]\d{4}|\d{9,19})(?:[.,]\d+)?|\d{8}[-T_ ]?\d[\d:]+Z?")
_OTHER_TIME = re.compile(r"\b(?:t?max\w*|t ?m[xn]|t ?min|minimum|of min|sunrise|sunset)\b")
_SAMPLE_ROWS = 40


class TimeColumn(NamedTuple):
    texts: pl.Series
    columns: list[int]


def find_times(table: Table, wanted: str | None) -> TimeColumn:
    """`wanted` is a user's choice: one column, or those of date and clock joined by a +."""
    if wanted:
        parts = [wanted] if wanted in table.names else wanted.rsplit("+", 1)
        return _combined(table, [table.find(part.strip()) for part in parts])
    kinds = [_kind(table, column) for column in range(len(table.names))]
    stamps, dates, clocks = (
        [column for column, found in enumerate(kinds) if found == kind]
        for kind in ("stamp", "date", "clock")
    )
    parts_at = {
        part: column
        for part, pattern in TIME_PARTS.items()
        for column, name in enumerate(table.names)
        if pattern.search(fold(name)) and kinds[column] is None and _is_time_part(table, column)
    }
    if stamps:
        return _combined(table, [_best(table, stamps)])
    if not dates and not {"year", "month", "day"} <= parts_at.keys():
        raise InputError(
            "found no column with a date and time. Name it with --column time=NAME, from "
            f"{table.listing()}."
        )
    day = [_best(table, dates)] if dates else [parts_at[part] for part in ("year", "month", "day")]
    if clocks:
        return _combined(table, [*day, _best(table, clocks)])
    return _combined(table, day + [parts_at[p] for p in ("hour", "minute") if p in parts_at])


def _is_time_part(table: Table, column: int) -> bool:
    """HR is the hour in some files, and relative humidity in French ones."""
    numbers = table.columns[column].cast(pl.Float64, strict=False)
    return numbers.count() > 0 and not (meaning_of(table.names[column]) and (numbers > 24).any())


def _kind(table: Table, column: int) -> str | None:
    cells = table.columns[column].drop_nulls()
    sample = cells.gather_every(len(cells) // _SAMPLE_ROWS + 1).str.head(60).to_list()
    sample = [cell for cell in sample if re.search(r"\d", cell)]

    def mostly(test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(cell)) for cell in sample) > len(sample)

    name = table.names[column]
    if _OTHER_TIME.search(fold(name)):
        return None
    is_named = not name or TIME_NAME.search(fold(name)) or fold(name) == "t"
    if mostly(_COUNT.fullmatch):
        if not is_named:
            return None
        return "date" if all(len(cell) == 5 for cell in sample) else "stamp"
    if mostly(lambda cell: re.fullmatch(CLOCK, cell)):
        return "clock"
    if not mostly(lambda cell: is_date(re.sub(CLOCK, " ", cell))):
        return None
    if not is_named and mostly(str.isdecimal):
        return None
    some = cells.head(1000).append(pl.Series(sample))
    has_clock = some.str.extract(CLOCK, 0).str.contains(r"^[0:]*[1-9]").any()
    return "stamp" if has_clock else "date"


def _best(table: Table, columns: list[int]) -> int:
    """Prefer the time of the reading itself, a name that says so, and a zone of its own."""

    def rank(column: int) -> tuple[bool, ...]:
        words, first = fold(table.names[column]), table.columns[column].drop_nulls()[0]
        return (
            not re.search(r"received|updated|insert", words),
            bool(TIME_NAME.search(words)) and not meaning_of(table.names[column]),
            bool(re.search(r"utc|gmt|epoch|unix", words))
            or bool(re.search(r":\d\d(\.\d+)? ?(Z|UTC|[-+][\d:]+)$|^1\d{9}(\d{3})?$", first)),
        )

    best = [column for column in columns if rank(column) == max(map(rank, columns))]
    if not all(table.columns[column].equals(table.columns[best[0]]) for column in best):
        raise InputError(
            f"the time could be in {table.listing(best)}. Choose with --column time=NUMBER."
        )
    return best[0]


def _combined(table: Table, columns: list[int]) -> TimeColumn:
    parts = [table.columns[column] for column in columns]
    if len(parts) > 2 and _kind(table, columns[0]) is None:
        parts[:3] = [parts[0] + "-" + parts[1] + "-" + parts[2]]
    day, *clock = parts
    if not clock:
        return TimeColumn(day, columns)
    if _kind(table, columns[0]) == "date" and day.str.contains(r"^\d{5}$").any():
        serial = day.cast(pl.Int32, strict=False)
        day = (serial - SERIAL_OF_EPOCH).cast(pl.Date).cast(pl.String)
    # People write the date only on a day's first row.
    day = day.str.replace(CLOCK, "").forward_fill()
    return TimeColumn(day + " " + _clock_text(*clock), columns)


def _clock_text(hours: pl.Series, minutes: pl.Series | None = None) -> pl.Series:
    if minutes is not None and not hours.str.contains(":").any():
        return hours + ":" + minutes.str.zfill(2)
    shares = hours.str.replace(",", ".").cast(pl.Float64, strict=False)
    if ((shares > 0) & (shares < 1)).any() and (shares <= 1).all():  # A spreadsheet's bare clock.
        seconds = (shares * DAY_S).round().cast(pl.Int64)
        hour, minute, second = (
            part.cast(pl.String).str.zfill(2)
            for part in (seconds // 3600, seconds // 60 % 60, seconds % 60)
        )
        return hour + ":" + minute + ":" + second
    is_whole = hours.str.contains(r"^\d{1,4}$").fill_null(False)
    is_hhmm = (hours.filter(is_whole).str.len_chars() > 2).any()
    spelled = hours.str.zfill(4).str.replace(r"^(\d\d)", "$1:") if is_hhmm else hours + ":00"
    return spelled.zip_with(is_whole, hours)
