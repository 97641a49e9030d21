"""Copies samples and diagnoses to InfluxDB. The records are the queue, so an outage loses none."""

from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from typing import NamedTuple

from filelock import FileLock

from orchard_agronomy.scales import horsfall_barratt_grade
from orchard_app import scouting
from orchard_app.records import Records
from orchard_core.errors import ServerError
from orchard_ingest.influx import Influx, line

BATCH_ROWS = 2000


class _Table(NamedTuple):
    name: str
    measurements: tuple[str, ...]
    lines: Callable[[Records, int, datetime], Iterator[str]]


class _Waiting(NamedTuple):
    rowid: int
    revision: int
    time_s: float
    exported_ms: int | None


def export_records(records: Records, influx_url: str) -> None:
    """Send what is new or changed. After a ServerError it all still waits for the next call."""
    if not influx_url or not any(_waiting(records, table) for table in _TABLES):
        return
    with FileLock(f"{records.database.path}.lock"), closing(Influx(influx_url)) as influx:
        try:
            for table in _TABLES:
                while rows := _waiting(records, table):
                    _export(records, influx, table, rows)
        except ServerError as error:
            raise ServerError(f"{error} Diagnoses are kept, and sent once it is back.") from error


def _waiting(records: Records, table: _Table) -> list[_Waiting]:
    with records.database.connection() as connection:
        rows = connection.execute(
            f"SELECT rowid, revision, time, exported_ms FROM {table.name}"
            f" WHERE revision > exported_revision LIMIT {BATCH_ROWS}"
        )
        return list(map(_Waiting._make, rows))


def _export(records: Records, influx: Influx, table: _Table, rows: list[_Waiting]) -> None:
    # Rewriting a point would leave its old tags and fields beside the new ones.
    stale = [row.exported_ms for row in rows if row.exported_ms is not None]
    # The question comes first: it fails in an outage, before any row is stamped as sent.
    if influx.series("SHOW MEASUREMENTS LIMIT 1") and stale:
        _delete(influx, table, stale)
    stamps_ms = _stamp(records, table, rows)
    influx.write(
        text
        for row, stamp_ms in zip(rows, stamps_ms, strict=True)
        for text in table.lines(records, row.rowid, datetime.fromtimestamp(stamp_ms / 1000, UTC))
    )
    with records.database.transaction() as connection:
        connection.executemany(
            f"UPDATE {table.name} SET exported_revision = ? WHERE rowid = ?",
            [(row.revision, row.rowid) for row in rows],
        )


def _delete(influx: Influx, table: _Table, stamps_ms: list[int]) -> None:
    measurements = ", ".join(table.measurements)
    influx.series(";".join(f"DELETE FROM {measurements} WHERE time = {ms}ms" for ms in stamps_ms))


def _stamp(records: Records, table: _Table, rows: list[_Waiting]) -> list[int]:
    """Give each row a millisecond of its own, since InfluxDB merges points that share one."""
    with records.database.transaction() as connection:
        taken = {ms for (ms,) in connection.execute(f"SELECT exported_ms FROM {table.name}")}
        taken -= {row.exported_ms for row in rows}
        stamps_ms = []
        for row in rows:
            stamp_ms = int(row.time_s * 1000)
            while stamp_ms in taken:
                stamp_ms += 1
            taken.add(stamp_ms)
            stamps_ms.append(stamp_ms)
            connection.execute(
                f"UPDATE {table.name} SET exported_ms = ? WHERE rowid = ?", (stamp_ms, row.rowid)
            )
    return stamps_ms


def _diagnosis_lines(records: Records, record_id: int, time: datetime) -> Iterator[str]:
    record = records.get(record_id)
    assert record
    found, severity_pct = record.current, record.current.severity_pct
    fields = {
        "id": record.id,
        "diseased": {"diseased": 1, "healthy": 0}.get(found.status),
        "severity_pct": severity_pct,
        "grade": None if severity_pct is None else horsfall_barratt_grade(severity_pct),
        "diseases": ",".join(disease.name for disease in found.diseases),
        "organ": found.organ,
        "review": record.review,
        "used_weather": record.source.used_weather,
    }
    yield line("diagnosis", {"block": record.block, "status": found.status}, fields, time)
    for disease in found.diseases if found.status == "diseased" else ():
        measures = {
            "id": record.id,
            "probability": disease.probability,
            "area_pct": disease.area_pct,
        }
        yield line("disease", {"block": record.block, "disease": disease.name}, measures, time)


def _sample_lines(records: Records, rowid: int, time: datetime) -> Iterator[str]:
    with records.database.connection() as connection:
        (sample_id,) = connection.execute(
            "SELECT id FROM samples WHERE rowid = ?", [rowid]
        ).fetchone()
    sample = records.sample(sample_id)
    assert sample
    tally = scouting.sample_tally(records, sample)
    fields = {
        "examined": tally.examined or tally.picked,
        "affected": tally.affected if tally.incidence else None,
        "incidence_pct": tally.incidence.pct if tally.incidence else None,
        "disease_index": tally.disease_index,
    }
    yield line("scouting", {"block": sample.block, "method": sample.method}, fields, time)


_TABLES = (
    _Table("diagnoses", ("diagnosis", "disease"), _diagnosis_lines),
    _Table("samples", ("scouting",), _sample_lines),
)
