"""Charts that stretch to any screen: every place is a percentage of the panel, from top left."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from orchard_agronomy.events import Infection
from orchard_agronomy.timeline import HOUR
from orchard_agronomy.weather import Floats, runs
from orchard_app.scouting import Visit
from orchard_core.flags import FLAG_NAMES, Fill
from orchard_core.quantities import QUANTITIES

_MOST_POINTS = 800
_MOST_DATES = 5
_PERCENTAGES = ("humidity_pct", "leaf_wet_pct")
_UNFLAGGED = ("good", *(FLAG_NAMES[fill] for fill in Fill))


@dataclass(frozen=True)
class TimeAxis:
    start: datetime
    end: datetime
    zone: ZoneInfo

    def x(self, times_s: ArrayLike) -> Floats:
        return np.interp(
            np.asarray(times_s), [self.start.timestamp(), self.end.timestamp()], [0, 100]
        )

    def dates(self) -> list[tuple[float, str]]:
        first, days = self.start.astimezone(self.zone).date(), (self.end - self.start).days
        step = math.ceil(days / _MOST_DATES)
        marked = [first + timedelta(days=day) for day in range(math.ceil(step / 2), days + 1, step)]
        xs = self.x([datetime.combine(day, time(), self.zone).timestamp() for day in marked])
        return [(x, f"{day.day} {day:%b}") for x, day in zip(xs, marked, strict=True) if 5 < x < 95]

    def bands(self, infections: Iterable[Infection]) -> str:
        """Sooty blotch has none: its hours add up over months."""
        periods = {(each.start, each.end) for each in infections if each.disease != "sooty_blotch"}
        sides = (self.x([start.timestamp(), (end + HOUR).timestamp()]) for start, end in periods)
        return "".join(
            f"M{left:.2f} 0H{right:.2f}V100H{left:.2f}Z" for left, right in sides if left < right
        )


@dataclass
class Panel:
    """`paths` maps a CSS class to SVG path data."""

    name: str
    title: str
    low: float
    high: float
    paths: dict[str, str] = field(default_factory=dict)
    flagged: int = 0

    def y(self, values: ArrayLike) -> Floats:
        return np.interp(np.asarray(values), [self.low, self.high], [100, 0])

    def ticks(self) -> list[tuple[int, str]]:
        return [
            (100 - pct, f"{self.low + (self.high - self.low) * pct / 100:g}")
            for pct in (0, 50, 100)
        ]


def weather_panels(flagged: pd.DataFrame, axis: TimeAxis) -> list[Panel]:
    """A panel for each quantity: the cleaned series, and a dot for each flagged raw reading."""
    times_s = pd.DatetimeIndex(flagged["time"]).as_unit("s").asi8.astype(float)
    values, raw = flagged["value"].to_numpy(float), flagged["raw"].to_numpy(float)
    faulty = ~flagged["flag"].isin(_UNFLAGGED).to_numpy()
    panels = []
    for name in sorted(QUANTITIES, key=lambda name: name.startswith(("pressure", "soil", "gas"))):
        if (own := (flagged["quantity"] == name).to_numpy()).any():
            panel = _weather_panel(name, times_s[own], values[own], axis)
            dots = own & faulty
            panel.paths["flagged"] = _dots(axis.x(times_s[dots]), panel.y(raw[dots]))
            panel.flagged = int(dots.sum())
            panels.append(panel)
    return panels


def scouting_panels(visits: Sequence[Visit], axis: TimeAxis) -> list[Panel]:
    noons_s = [datetime.combine(visit.day, time(12), axis.zone).timestamp() for visit in visits]
    xs = axis.x(noons_s)
    shares = np.array([visit.tally.incidence or [np.nan] * 3 for visit in visits], float).reshape(
        -1, 3
    )
    severity_pct = np.array([visit.tally.mean_severity_pct for visit in visits], float)
    panels = []
    if (counted := ~np.isnan(shares[:, 0])).any():
        panel = _visit_panel("Incidence, % with its 95 % interval", xs[counted], shares[counted])
        lows, highs = panel.y(shares[counted, 1:].T)
        ends = zip(xs[counted], lows, highs, strict=True)
        panel.paths["interval"] = "".join(f"M{x:.2f} {low:.1f}V{high:.1f}" for x, low, high in ends)
        panels.append(panel)
    if (seen := ~np.isnan(severity_pct)).any():
        title = "Mean severity of diseased photos, % of area"
        panels.append(_visit_panel(title, xs[seen], severity_pct[seen, None]))
    return panels


def _visit_panel(title: str, xs: Floats, columns_pct: Floats) -> Panel:
    panel = Panel("scouting", title, 0, min(100, _rounded_range(columns_pct, 10)[1]))
    ys = panel.y(columns_pct[:, 0])
    panel.paths = {"line": _line(xs, ys), "dots": _dots(xs, ys)}
    return panel


def _weather_panel(name: str, times_s: Floats, values: Floats, axis: TimeAxis) -> Panel:
    step_h = math.ceil((axis.end - axis.start) / HOUR / _MOST_POINTS)
    known = ~np.isnan(values)
    steps = ((times_s[known] - axis.start.timestamp()) // (3600 * step_h)).astype(int)
    counts, sums = np.bincount(steps), np.bincount(steps, values[known]).astype(float)
    xs = axis.x(axis.start.timestamp() + (np.arange(len(counts)) + 0.5) * 3600 * step_h)
    title = ", ".join(QUANTITIES[name])
    if name == "rain_mm":
        panel = Panel(name, f"{title} in {step_h} h", 0, _rounded_range(sums, 2)[1])
        tops = zip(xs[sums > 0], np.minimum(panel.y(sums[sums > 0]), 97), strict=True)
        panel.paths["bars"] = "".join(f"M{x:.2f} 100V{y:.1f}" for x, y in tops)
        return panel
    means = sums / np.maximum(counts, 1)
    low, high = (0, 100) if name in _PERCENTAGES else _rounded_range(means[counts > 0], 10)
    panel = Panel(name, title, low, high)
    ys = panel.y(means)
    panel.paths["line"] = "".join(
        _line(xs[unbroken], ys[unbroken]) for unbroken in runs(counts > 0)
    )
    return panel


def _rounded_range(values: Floats, step: int) -> tuple[int, int]:
    low = step * math.floor(values.min() / step) if values.size else 0
    return low, step * math.ceil(values.max(initial=low + 1) / step)


def _line(xs: Floats, ys: Floats) -> str:
    points = (f"{x:.2f} {y:.1f}" for x, y in zip(xs.tolist(), ys.tolist(), strict=True))
    return f"M{' '.join(points)}h0"


def _dots(xs: Floats, ys: Floats) -> str:
    """Dots that would cover each other are drawn once."""
    places = np.unique(np.column_stack([(xs * 4).round() / 4, ys.round()]), axis=0)
    return "".join(f"M{x:g} {y:g}h0" for x, y in places.tolist())
