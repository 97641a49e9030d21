"""A block's weather and its disease progress, as plain shapes.

Matplotlib would take longer over these than the rest of a 200-block report.
"""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from orchard_agronomy.events import Infection
from orchard_agronomy.weather import Floats
from orchard_app.reports.document import (
    CHART_WIDTH,
    INK,
    PANEL,
    RULE,
    Box,
    Chart,
    Label,
    Line,
    Shape,
)
from orchard_app.scouting import Visit

_LEFT, _RIGHT = 34, CHART_WIDTH - 34
_HOUR_S = 3600
_MOST_DATES = 8
_WARM, _HUMID, _RAIN, _INFECTED, _DISEASE = "#c2571a", "#2b8c82", "#2458b3", "#f9d3ce", "#a11d14"


class _Scale(NamedTuple):
    """Maps values from `low` to `high` onto the canvas, from `first` to `last`."""

    low: float
    high: float
    first: float
    last: float

    def __call__(self, value: float) -> float:
        return float(np.interp(value, self[:2], self[2:]))

    def each(self, values: Floats) -> list[float]:
        return list(np.interp(values, self[:2], self[2:]).tolist())


def weather_chart(
    hourly: pd.DataFrame,
    infections: Sequence[Infection],
    start: datetime,
    end: datetime,
    zone: ZoneInfo,
) -> Chart:
    """Temperature above, humidity and rain below. Missing hours stay blank."""
    across = _Scale(start.timestamp(), end.timestamp(), _LEFT, _RIGHT)
    xs = across.each(pd.DatetimeIndex(hourly.index).as_unit("s").asi8.astype(float) + _HOUR_S / 2)
    columns = hourly.reindex(columns=["air_temp_c", "humidity_pct", "rain_mm"])
    temp_c, humidity_pct, rain_mm = columns.to_numpy(float).T
    warmth, moisture = _rounded_scale(temp_c, 10, 84, 18), _Scale(0, 100, 160, 94)
    shapes: list[Shape] = [
        *_legend(("Air, °C", _WARM), ("Humidity, %", _HUMID), ("Rain, mm/h", _RAIN)),
        Box(_RIGHT - 104, 2, 12, 9, _INFECTED),
        Label(_RIGHT - 88, 10, "Infection period"),
    ]
    for panel in (warmth, moisture):
        shapes.append(_band(_LEFT, _RIGHT, panel, PANEL))
        for event in infections:
            left, right = across(event.start.timestamp()), across(event.end.timestamp() + _HOUR_S)
            shapes.append(_band(left, right, panel, _INFECTED))
    shapes += _dates(across, zone, 160)
    shapes += (*_axis(warmth, _WARM), *_axis(moisture, _HUMID), *_rain(xs, rain_mm, moisture))
    shapes += (*_curve(xs, temp_c, warmth, _WARM), *_curve(xs, humidity_pct, moisture, _HUMID))
    return Chart("Hourly temperature, humidity and rain, with infection periods", 178, shapes)


def incidence_chart(visits: Sequence[Visit], zone: ZoneInfo) -> Chart:
    """Incidence at each visit with a random sample, and its 95 % interval."""
    found = {
        datetime.combine(visit.day, time(), zone).timestamp(): visit.tally.incidence
        for visit in visits
        if visit.tally.incidence
    }
    margin_s = (max(found) - min(found)) / 30
    across = _Scale(min(found) - margin_s, max(found) + margin_s, _LEFT, _RIGHT)
    up = _rounded_scale(np.array([0, *(share.high_pct for share in found.values())]), 10, 84, 18)
    shapes: list[Shape] = [
        *_legend(("Incidence in random samples, %, with its 95 % interval", _DISEASE)),
        _band(_LEFT, _RIGHT, up, PANEL),
        *_dates(across, zone, 84),
        *_axis(up, _DISEASE),
        Line([(across(time_s), up(share.pct)) for time_s, share in found.items()], _DISEASE, 1.5),
    ]
    for time_s, share in found.items():
        x = across(time_s)
        shapes.append(Line([(x, up(share.low_pct)), (x, up(share.high_pct))], _DISEASE, 0.7))
        shapes.append(Box(x - 2.5, up(share.pct) - 2.5, 5, 5, _DISEASE))
    return Chart("Incidence at each visit", 102, shapes)


def _rounded_scale(values: Floats, step: int, first: float, last: float) -> _Scale:
    known = values[~np.isnan(values)]
    low = step * math.floor(known.min() / step) if len(known) else 0
    high = step * math.ceil(known.max(initial=low + 1) / step)
    return _Scale(low, high, first, last)


def _band(left: float, right: float, panel: _Scale, colour: str) -> Box:
    return Box(left, panel.last, right - left, panel.first - panel.last, colour)


def _legend(*entries: tuple[str, str]) -> Iterator[Shape]:
    for position, (text, colour) in enumerate(entries):
        x = _LEFT + 105 * position
        yield Box(x, 5, 12, 3, colour)
        yield Label(x + 16, 10, text, colour=INK)


def _axis(scale: _Scale, colour: str) -> Iterator[Shape]:
    yield Label(_LEFT - 4, scale.first, f"{scale.low:g}", "end", colour)
    yield Label(_LEFT - 4, scale.last + 7, f"{scale.high:g}", "end", colour)


def _dates(across: _Scale, zone: ZoneInfo, y: float) -> Iterator[Shape]:
    first, last = (datetime.fromtimestamp(time_s, zone).date() for time_s in across[:2])
    days = (last - first).days
    for offset in range(1, days + 1, math.ceil(days / _MOST_DATES)):
        day = first + timedelta(days=offset)
        x = across(datetime.combine(day, time(), zone).timestamp())
        yield Line([(x, y), (x, y + 4)], RULE)
        yield Label(x, y + 14, f"{day.day} {day:%b}", "middle")


def _curve(xs: list[float], values: Floats, scale: _Scale, colour: str) -> Iterator[Shape]:
    points = list(zip(xs, scale.each(values), strict=True))
    for unbroken in np.ma.clump_unmasked(np.ma.masked_invalid(values)):
        run = points[unbroken]
        if len(run) == 1:  # A line through one point would not show.
            yield Box(run[0][0] - 1, run[0][1] - 1, 2, 2, colour)
        else:
            yield Line(run, colour)


def _rain(xs: list[float], rain_mm: Floats, panel: _Scale) -> Iterator[Shape]:
    if np.isnan(rain_mm).all():
        yield Label(_RIGHT - 4, panel.first - 4, "No rain record", "end")
        return
    depth = _rounded_scale(np.append(rain_mm, 0), 5, panel.first, panel.last)
    yield Label(_RIGHT + 4, depth.last + 7, f"{depth.high:g}", colour=_RAIN)
    for hour in np.flatnonzero(rain_mm > 0):
        top = min(depth(rain_mm[hour]), depth.first - 1)
        yield Box(xs[hour] - 0.7, top, 1.4, depth.first - top, _RAIN)
