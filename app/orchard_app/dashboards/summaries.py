"""Each node's days, weeks and months, in the orchard's zone.

Continuous queries exist only in InfluxDB 1.x, tasks only in 2.x, and neither looks back for late
readings. Nor could they apply the checks that need days of sight. So each day is summed up here.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta, tzinfo

import pandas as pd

from orchard_app.dashboards.mirror import Fields, Key, Points, Scope, key, mirror, read, to_ms
from orchard_core.quantities import QUANTITIES
from orchard_ingest.influx import Influx
from orchard_ingest.stores import Store

MEASUREMENTS = ("daily", "weekly", "monthly")

_NODES_AT_ONCE = 50
_DAYS_AT_ONCE = 366
_DAY = timedelta(days=1)
_STATISTICS = dict.fromkeys(QUANTITIES, ("mean", "min", "max", "count")) | {
    "rain_mm": ("sum", "count"),
    "leaf_wet_pct": ("mean", "count"),
}
_ALL_STATISTICS = set(itertools.chain(*_STATISTICS.values()))
_EXTREMES = {"min": min, "max": max}
_PERIOD_STARTS: dict[str, Callable[[date], date]] = {
    "weekly": lambda day: day - day.weekday() * _DAY,
    "monthly": lambda day: day.replace(day=1),
}


def summarise(influx: Influx, store: Store, scope: Scope, zone: tzinfo) -> None:
    """Make again the days, weeks and months that the scope touches."""
    first, last = (_day_of(ms, zone) for ms in (scope.start_ms, scope.stop_ms - 1))
    days = [first + number * _DAY for number in range((last - first).days + 1)]
    for node, day in itertools.product(
        range(0, len(scope.nodes), _NODES_AT_ONCE), range(0, len(days), _DAYS_AT_ONCE)
    ):
        nodes, some = scope.nodes[node : node + _NODES_AT_ONCE], days[day : day + _DAYS_AT_ONCE]
        edges_ms = [_midnight_ms(each, zone) for each in [*some, some[-1] + _DAY]]
        part = Scope(edges_ms[0], edges_ms[-1], nodes)
        mirror(influx, "daily", part, _days(store, nodes, edges_ms))
        for measurement in _PERIOD_STARTS:
            _roll_up(influx, measurement, part, zone)


def _day_of(time_ms: int, zone: tzinfo) -> date:
    return datetime.fromtimestamp(time_ms / 1000, zone).date()


def _midnight_ms(day: date, zone: tzinfo) -> int:
    return to_ms(datetime.combine(day, time(), zone))


def _days(store: Store, nodes: Sequence[str], edges_ms: Sequence[int]) -> Points:
    edges = pd.to_datetime(list(edges_ms), unit="ms", utc=True)
    points: Points = {}
    for node in nodes:
        readings = store.read_cleaned(node, edges[0], edges[-1] - timedelta(milliseconds=1))
        days = edges.searchsorted(readings.index, "right") - 1
        by_day = readings.groupby(days)
        tables = {name: by_day.agg(name).round(4).to_dict("index") for name in _ALL_STATISTICS}
        for day in sorted(set(days.tolist())):
            if fields := {
                f"{quantity}_{statistic}": float(tables[statistic][day][quantity])
                for quantity, count in tables["count"][day].items()
                for statistic in (_STATISTICS[str(quantity)] if count else ())
            }:
                points[key(edges_ms[day], node=node)] = fields
    return points


def _roll_up(influx: Influx, measurement: str, days: Scope, zone: tzinfo) -> None:
    start_of = _PERIOD_STARTS[measurement]
    first, last = (start_of(_day_of(ms, zone)) for ms in (days.start_ms, days.stop_ms - 1))
    following = next(day for n in itertools.count(1) if (day := start_of(last + n * _DAY)) > last)
    scope = Scope(_midnight_ms(first, zone), _midnight_ms(following, zone), days.nodes)
    periods = defaultdict(list)
    for (tags, time_ms), fields in read(influx, "daily", scope).items():
        periods[Key(tags, _midnight_ms(start_of(_day_of(time_ms, zone)), zone))].append(fields)
    mirror(influx, measurement, scope, {at: _merged(each) for at, each in periods.items()})


def _merged(days: list[Fields]) -> Fields:
    """Means are weighted by their counts, so they equal the mean of the readings themselves."""
    merged: dict[str, float] = {"days": len(days)}
    for quantity, statistics in _STATISTICS.items():
        measured = [day for day in days if f"{quantity}_count" in day]
        counts = [float(day[f"{quantity}_count"]) for day in measured]
        for statistic in statistics if measured else ():
            values = [float(day[f"{quantity}_{statistic}"]) for day in measured]
            if statistic == "mean":
                values = [v * n / sum(counts) for v, n in zip(values, counts, strict=True)]
            value = _EXTREMES[statistic](values) if statistic in _EXTREMES else sum(values)
            merged[f"{quantity}_{statistic}"] = round(value, 4)
    return merged
