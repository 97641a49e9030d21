"""Make part of a measurement hold exactly the given points."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from orchard_ingest.influx import Influx, RefusedError, line, node_filter

Fields = Mapping[str, float | str]
Tags = tuple[tuple[str, str], ...]  # Sorted by name.

_DELETES_A_QUERY = 200

log = logging.getLogger(__name__)


class Key(NamedTuple):
    tags: Tags
    time_ms: int


Points = dict[Key, Fields]


class Scope(NamedTuple):
    """The points from `start_ms` up to `stop_ms`; only those of `nodes`, if there are any."""

    start_ms: int
    stop_ms: int
    nodes: Sequence[str] = ()


def to_ms(time: datetime) -> int:
    return round(time.timestamp() * 1000)


def key(time_ms: int, **tags: str) -> Key:
    # As InfluxDB will give them back: line protocol has no way to write a backslash in a tag.
    stored = {name: tag.replace("\\", "/").replace("\n", " ") for name, tag in tags.items()}
    return Key(tuple(sorted(stored.items())), time_ms)


def present(fields: Mapping[str, float | str | None]) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}


def read(influx: Influx, measurement: str, scope: Scope) -> Points:
    any_node, params = node_filter(scope.nodes) if scope.nodes else ("true", {})
    during = f"time >= {scope.start_ms}ms AND time < {scope.stop_ms}ms"
    query = f"SELECT * FROM {measurement} WHERE {during} AND {any_node} GROUP BY *"
    return {
        key(time_ms, **series.tags): present(dict(zip(series.columns[1:], values, strict=True)))
        for series in influx.series(query, **params)
        for time_ms, *values in series.values
    }


def write(influx: Influx, measurement: str, points: Points) -> None:
    try:
        influx.write(
            line(measurement, dict(tags), fields, datetime.fromtimestamp(time_ms / 1000, UTC))
            for (tags, time_ms), fields in points.items()
        )
    except RefusedError as error:  # Such as a month that began before the retention period.
        log.warning("%s", error)


def mirror(influx: Influx, measurement: str, scope: Scope, points: Points) -> None:
    """Write what changed. A write only adds fields, so a point that loses one is deleted first."""
    stored = read(influx, measurement, scope)
    stale = [at for at, fields in stored.items() if not fields.keys() <= points.get(at, {}).keys()]
    for first in range(0, len(stale), _DELETES_A_QUERY):
        _delete(influx, measurement, stale[first : first + _DELETES_A_QUERY])
    write(influx, measurement, {at: new for at, new in points.items() if stored.get(at) != new})


def _delete(influx: Influx, measurement: str, keys: Iterable[Key]) -> None:
    statements = []
    params: dict[str, str] = {}
    for number, (tags, time_ms) in enumerate(keys):
        conditions = [f"time = {time_ms}ms", *(f"{name} = ${name}{number}" for name, _ in tags)]
        statements.append(f"DELETE FROM {measurement} WHERE {' AND '.join(conditions)}")
        params |= {f"{name}{number}": tag for name, tag in tags}
    influx.series(";".join(statements), **params)
