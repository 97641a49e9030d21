"""Whether a node's humidity can be trusted to find infections.

Each reading of a sensor that is 10 points low looks sound, yet it misses nearly every wet period.
So this judges weeks of cleaned readings, and compares nodes. Tables are (nodes, hours).
"""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from orchard_ingest.cleaning.arrays import Floats, Ints, Mask
from orchard_ingest.cleaning.limits import SATURATED_PCT

FITNESS_DAYS = 30
NEAR_SATURATION_PCT = 92
RAIN_MM = 0.2
_HOURS = 24 * FITNESS_DAYS
_WEEK = slice(-7 * 24, None)
_FORTNIGHT = slice(-14 * 24, None)


class Fitness(NamedTuple):
    fit: bool
    reason: str | None = None


class Unfit(NamedTuple):
    start: datetime
    end: datetime
    reason: str


class _Hours(NamedTuple):
    humidity_pct: Floats
    rain_mm: Floats
    leaf_wet_pct: Floats


class _Finding(NamedTuple):
    row: int
    reason: str
    days: int  # How far back its evidence lies.


def humidity_fitness(
    frames: Mapping[str, pd.DataFrame], now: datetime | None = None
) -> dict[str, Fitness]:
    """Judge the cleaned wide frames of neighbouring nodes on the `FITNESS_DAYS` up to `now`.

    A node is fit until there is evidence against it.
    """
    fitness = dict.fromkeys(frames, Fitness(True))
    ends = [wide.index[-1] for wide in frames.values() if len(wide)]
    if not ends:
        return fitness
    first = pd.Timestamp(now or max(ends)).floor("h") - pd.Timedelta(hours=_HOURS - 1)
    hours = _Hours(*np.stack([_hourly(wide, first, _HOURS) for wide in frames.values()], axis=1))
    found = list(_never_saturated(hours))
    found += _pinned(hours, _without(hours.humidity_pct, found))
    found += _disagreeing(_without(hours.humidity_pct, found))
    nodes = list(frames)
    return fitness | {nodes[row]: Fitness(False, reason) for row, reason, _ in reversed(found)}


def unfit_spans(wide: pd.DataFrame) -> list[Unfit]:
    """The stretches of one node's cleaned record in which its humidity can't be trusted."""
    if wide.empty:
        return []
    start, end = wide.index[0], wide.index[-1]
    days = (end - start).days + 2
    first = end.floor("h") - pd.Timedelta(days=days - 1, hours=_HOURS - 1)
    record = _hourly(wide, first, _HOURS + 24 * (days - 1))
    windows = _Hours(*sliding_window_view(record, _HOURS, axis=1)[:, ::24])  # One for each day.
    found = [*_never_saturated(windows), *_pinned(windows, np.empty((0, _HOURS)))]
    spans: list[Unfit] = []
    for day, reason, back in sorted(found, key=lambda finding: finding.row - finding.days):
        until = max(start, end - pd.Timedelta(days=days - 1 - day))
        since = max(start, until - pd.Timedelta(days=back))
        if spans and since <= spans[-1].end:
            spans[-1] = spans[-1]._replace(end=max(until, spans[-1].end))
        else:
            spans.append(Unfit(since, until, reason))
    return spans


def _never_saturated(hours: _Hours) -> Iterator[_Finding]:
    """Sound stations pass 94 % in any month, 90 % in a showery fortnight and 85 % in a dry one."""
    for days, wet_limit, dry_limit in (
        (FITNESS_DAYS, NEAR_SATURATION_PCT, NEAR_SATURATION_PCT),
        (14, 88, 80),
    ):
        humidity, rain, leaf = (table[:, -24 * days :] for table in hours)
        known = ~np.isnan(humidity)
        watched = known.mean(axis=1) >= 0.85
        # An hour of rain says as much as three of dew.
        wet_hours = np.maximum(
            (known & (rain >= RAIN_MM)).sum(axis=1), (known & (leaf >= 90)).sum(axis=1) / 3
        )
        # Only a gauge can show that the weather really was that dry.
        gauged = (known & ~np.isnan(rain)).sum(axis=1) > known.sum(axis=1) / 2
        limit = np.select(
            [wet_hours >= 24, (wet_hours >= 8) & watched, wet_hours >= 8, watched & ~gauged],
            [NEAR_SATURATION_PCT, wet_limit, 88, dry_limit],
        )
        peak = np.fmax.reduce(humidity, axis=1)
        for row in np.flatnonzero(peak < limit):
            when = "even in wet weather" if wet_hours[row] >= 8 else f"in {days} days"
            yield _Finding(int(row), f"humidity never passed {peak[row]:.0f} % {when}", days)

        # One brief peak is no proof: sound stations have 15 hours or more.
        if days == FITNESS_DAYS:
            humid_hours = (humidity >= 90).sum(axis=1)
            for row in np.flatnonzero(watched & (limit > 0) & (humid_hours < 10)):
                reason = f"humidity reached 90 % for only {humid_hours[row]} hours in {days} days"
                yield _Finding(int(row), reason, days)


def _pinned(hours: _Hours, group: Floats) -> Iterator[_Finding]:
    """Saturation that neither rain nor a fog over the whole group explains."""
    others = _median(group, upper=False, at_least=2)
    rained = _trailing_sum(hours.rain_mm >= RAIN_MM, 12) > 0
    pinned = (hours.humidity_pct >= SATURATED_PCT) & ~rained & ~(others >= 95)
    beside_dry = (pinned & (others < 80))[:, _WEEK].sum(axis=1) >= 24
    for_three_days = _trailing_sum(pinned, 72)[:, _WEEK].max(axis=1) >= 66
    again_and_again = (_trailing_sum(pinned, 24) == 24).sum(axis=1) >= 72
    for evidence, how, days in (
        (beside_dry, "while its neighbours were dry", 7),
        (for_three_days, "for three days", 7),
        (again_and_again, "for days at a time", FITNESS_DAYS),
    ):
        for row in np.flatnonzero(evidence):
            yield _Finding(int(row), f"humidity stayed pinned at saturation {how}", days)


def _disagreeing(group: Floats) -> Iterator[_Finding]:
    """Of two nodes that disagree the lower is blamed: that is the one that hides infections."""
    group = group[:, _FORTNIGHT]
    usual = _median(group, upper=True, at_least=2)
    excess = group - usual
    humid_excess = _mean(np.where(usual >= 88, excess, np.nan), at_least=12)
    shared_peak = np.fmax.reduce(np.where(np.isnan(excess), np.nan, usual), axis=1)
    # A slope is drier than a hollow on most nights, but it saturates now and then.
    low = (humid_excess <= -7) & (np.fmax.reduce(group, axis=1) <= shared_peak - 5)
    recent_excess = _mean(excess[:, -72:], at_least=48)
    for row in np.flatnonzero(low | (np.abs(recent_excess) >= 15)):
        points = humid_excess[row] if low[row] else recent_excess[row]
        side = "below" if points < 0 else "above"
        yield _Finding(
            int(row), f"humidity reads {abs(points):.0f} points {side} its neighbours", 14
        )


def _hourly(wide: pd.DataFrame, first: pd.Timestamp, hours: int) -> Floats:
    """The rows of `_Hours` for one node: sums of rain, means of the others."""
    table = np.full((len(_Hours._fields), hours), np.nan)
    if wide.empty:
        return table
    hour = (wide.index.to_numpy("datetime64[ms]") - first.to_datetime64()) // np.timedelta64(1, "h")
    for row, quantity in zip(table, _Hours._fields, strict=True):
        if quantity in wide:
            values = wide[quantity].to_numpy(float)
            used = (hour >= 0) & (hour < hours) & ~np.isnan(values)
            counts = np.bincount(hour[used], minlength=hours)
            sums = np.bincount(hour[used], values[used], hours)
            np.divide(sums, 1 if quantity == "rain_mm" else counts, out=row, where=counts > 0)
    return table


def _without(humidity: Floats, found: list[_Finding]) -> Floats:
    group = humidity.copy()
    group[[finding.row for finding in found]] = np.nan
    return group


def _trailing_sum(mask: Mask, hours: int) -> Ints:
    totals = mask.cumsum(axis=1)
    totals[:, hours:] -= totals[:, :-hours].copy()
    return totals


def _median(group: Floats, *, upper: bool, at_least: int) -> Floats:
    """Hour by hour, the upper or the lower of the middle values."""
    if len(group) < at_least:
        return np.full(group.shape[1], np.nan)
    counts = (~np.isnan(group)).sum(axis=0)
    middle = counts // 2 if upper else (counts - 1) // 2
    return np.where(counts >= at_least, np.sort(group, axis=0)[middle, range(len(middle))], np.nan)


def _mean(table: Floats, *, at_least: int) -> Floats:
    counts = (~np.isnan(table)).sum(axis=1)
    return np.nansum(table, axis=1) / np.where(counts >= at_least, counts, np.nan)
