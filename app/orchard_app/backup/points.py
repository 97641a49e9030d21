"""An InfluxDB database as line protocol, through calls that 1.x and 2.x both answer."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import IO

from orchard_ingest.influx import Influx, line

PAGE_POINTS = 20_000


def measurements(influx: Influx) -> list[str]:
    return [row["name"] for row in influx.query("SHOW MEASUREMENTS")]


def dump_points(influx: Influx, file: IO[bytes]) -> int:
    count = 0
    for measurement in measurements(influx):
        query = f"SELECT * FROM {_quoted(measurement)} GROUP BY * LIMIT 1"
        for series in influx.series(query):
            for lines in _pages(influx, measurement, series.tags, series.values[0][0]):
                file.write("".join(lines).encode())
                count += len(lines)
    return count


def load_points(influx: Influx, file: IO[bytes]) -> int:
    count = 0
    while lines := list(islice(file, PAGE_POINTS)):
        influx.write(b"".join(lines))
        count += len(lines)
    return count


def _pages(
    influx: Influx, measurement: str, tags: dict[str, str], start_ms: int
) -> Iterator[list[str]]:
    """One series, a bounded stretch at a time."""
    bound = {f"tag{number}": value for number, value in enumerate(tags.values())}
    own = "".join(f" AND {_quoted(tag)}::tag = $tag{number}" for number, tag in enumerate(tags))
    while True:
        where = f"WHERE time >= {start_ms}ms{own} GROUP BY * LIMIT {PAGE_POINTS}"
        found = influx.series(f"SELECT * FROM {_quoted(measurement)} {where}", **bound)
        rows = found[0].values if found else []
        yield [
            line(
                measurement,
                tags,
                dict(zip(found[0].columns[1:], fields, strict=True)),
                datetime.fromtimestamp(time_ms / 1000, UTC),
            )
            + "\n"
            for time_ms, *fields in rows
        ]
        if len(rows) < PAGE_POINTS:
            return
        start_ms = rows[-1][0] + 1


def _quoted(name: str) -> str:
    escaped = name.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'
