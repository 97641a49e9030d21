"""Adds, finds and corrects samples and diagnoses."""

import math
import sqlite3
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.json import decode, encode

from orchard_app.records.database import open_database
from orchard_app.records.entries import (
    NO_BLOCK,
    Assessment,
    Disease,
    Observation,
    Pictures,
    Record,
    Sample,
    Source,
)
from orchard_app.records.files import PhotoFiles
from orchard_core.errors import UsageError

MAX_EXAMINED = 1_000_000

_RECORD_COLUMNS = (
    "id, finding, block, sample_id, time, recorded_at, source, by_model, current, review"
)


class TrainingExample(NamedTuple):
    image: Path
    mask: Path | None  # None where a correction disowned the model's mask.
    taken_at: datetime | None
    block: str
    organ: str | None
    diseases: tuple[str, ...]  # Empty when healthy.


class Records:
    """Safe to share among threads and processes. Periods include `start` and exclude `end`."""

    def __init__(self, directory: Path) -> None:
        self.database = open_database(directory)
        self.files = PhotoFiles(directory)

    def close(self) -> None:
        self.database.close()

    def save_sample(self, sample: Sample) -> None:
        """Add a sample, or replace the one with its id; its photos follow it."""
        if not 1 <= sample.examined <= MAX_EXAMINED:
            raise UsageError(f"The number examined must be from 1 to {MAX_EXAMINED:,}.")
        if not 0 <= (sample.affected or 0) <= sample.examined:
            raise UsageError(f"The number affected must be from 0 to {sample.examined}.")
        row = (sample.id, sample.block, sample.time.timestamp())
        with self.database.transaction() as connection:
            connection.execute(
                "INSERT INTO samples (id, block, time, body) VALUES (?1, ?2, ?3, ?4)"
                " ON CONFLICT (id) DO UPDATE"
                " SET block = ?2, time = ?3, body = ?4, revision = revision + 1",
                (*row, encode(sample)),
            )
            connection.execute(
                "UPDATE diagnoses SET block = ?2, time = ?3, revision = revision + 1"
                " WHERE sample_id = ?1 AND (block != ?2 OR time != ?3)",
                row,
            )

    def sample(self, sample_id: str) -> Sample | None:
        rows = self._rows("SELECT body FROM samples WHERE id = ?", [sample_id])
        return decode(rows[0][0], type=Sample) if rows else None

    def samples(
        self, block: str | None = None, start: datetime | None = None, end: datetime | None = None
    ) -> list[Sample]:
        """Oldest first."""
        where, values = _where(start, end, block=block)
        rows = self._rows(f"SELECT body FROM samples WHERE {where} ORDER BY time", values)
        return [decode(body, type=Sample) for (body,) in rows]

    def add(
        self,
        original: Path,
        source: Source,
        findings: Sequence[tuple[Assessment, Pictures]],
        block: str = NO_BLOCK,
        sample: Sample | None = None,
    ) -> list[Record]:
        """Keep a file and record its findings. A file that is already here stays as it is."""
        now = datetime.now(UTC)
        time = sample.time if sample else source.taken_at or now
        placing = (sample.block if sample else block, sample and sample.id, time.timestamp())
        if known := self.of_file(source.content_hash):
            return known
        self.files.keep(original, source, [pictures for _, pictures in findings])
        with self.database.transaction() as connection:
            if not self.of_file(source.content_hash):  # It may have come twice at once.
                for finding, (assessment, _) in enumerate(findings):
                    _insert(connection, source, finding, assessment, (*placing, now.timestamp()))
        return self.of_file(source.content_hash)

    def move(self, content_hash: str, block: str, sample: Sample | None = None) -> list[Record]:
        """Put a file's findings into a sample or, without one, into a block."""
        with self.database.transaction() as connection:
            connection.execute(
                "UPDATE diagnoses SET block = ?, sample_id = ?, time = coalesce(?, time),"
                " revision = revision + 1 WHERE content_hash = ?",
                (sample.block, sample.id, sample.time.timestamp(), content_hash)
                if sample
                else (block, None, None, content_hash),
            )
        return self.of_file(content_hash)

    def get(self, record_id: int) -> Record | None:
        return next(iter(self.select("id = ?", [record_id])), None)

    def of_file(self, content_hash: str) -> list[Record]:
        return self.select("content_hash = ? ORDER BY finding", [content_hash])

    def diagnoses(
        self,
        block: str | None = None,
        start: datetime | None = None,
        end: datetime | None = None,
        *,
        sample_id: str | None = None,
        status: str | None = None,
        worst_first: bool = False,
        limit: int = -1,
        offset: int = 0,
    ) -> list[Record]:
        """Newest first, unless `worst_first`."""
        where, values = _where(start, end, block=block, sample_id=sample_id, status=status)
        order = "severity_pct DESC, id" if worst_first else "time DESC, id DESC"
        return self.select(f"{where} ORDER BY {order} LIMIT ? OFFSET ?", [*values, limit, offset])

    def observations(
        self,
        block: str | None = None,
        start: datetime | None = None,
        end: datetime | None = None,
        *,
        sample_id: str | None = None,
    ) -> list[Observation]:
        where, values = _where(start, end, block=block, sample_id=sample_id)
        columns = "block, time, sample_id, status, severity_pct, diseases"
        rows = self._rows(f"SELECT {columns} FROM diagnoses WHERE {where}", values)
        return list(map(Observation._make, rows))

    def last_scouted(self, end: datetime | None = None) -> dict[str, datetime]:
        """The time of each block's latest sample or photo of a leaf or fruit."""
        where, values = _where(None, end)
        rows = self._rows(
            "SELECT block, max(time) FROM ("
            f" SELECT block, max(time) AS time FROM samples WHERE {where} GROUP BY block UNION"
            f" SELECT block, max(time) FROM diagnoses WHERE {where} AND status != 'rejected'"
            " GROUP BY block) GROUP BY block",
            values * 2,
        )
        return {block: datetime.fromtimestamp(time, UTC) for block, time in rows}

    def confirm(self, record_id: int) -> Record:
        """A person agrees with the model, which also undoes a correction."""
        record = self._existing(record_id)
        if record.by_model.status == "unsure":
            raise UsageError("An unsure diagnosis can't be confirmed. Name the disease, or none.")
        return self._review(record, "confirmed", record.by_model)

    def correct(
        self,
        record_id: int,
        diseases: Sequence[str],
        severity_pct: float | None = None,
        *,
        rejected: bool = False,
    ) -> Record:
        """A person names the diseases: none means healthy; `rejected` takes it out of all counts.

        Without `severity_pct` the measured area stands, if the model saw disease at all.
        """
        record = self._existing(record_id)
        names = list(dict.fromkeys("_".join(name.lower().split()) for name in diseases))
        if not all(name.replace("_", "").isalnum() and len(name) <= 50 for name in names):
            raise UsageError("A disease's name takes up to 50 letters, digits and spaces.")
        if severity_pct is not None and not 0 <= severity_pct <= 100:
            raise UsageError("Severity is a percentage, from 0 to 100.")
        organ = record.by_model.organ
        if rejected:
            assessment = Assessment("rejected")
        elif names:
            severity = severity_pct or record.by_model.severity_pct or None
            assessment = Assessment("diseased", organ, tuple(map(Disease, names)), severity)
        else:
            assessment = Assessment("healthy", organ, severity_pct=0.0)
        return self._review(record, "corrected", assessment)

    def training_examples(self) -> list[TrainingExample]:
        """The leaves and fruit that a person confirmed or corrected, oldest first."""
        examples = []
        for record in self.select("review NOT NULL AND status != 'rejected' ORDER BY id", []):
            area_stands = record.current.severity_pct == record.by_model.severity_pct
            examples.append(
                TrainingExample(
                    self.files.picture(record, "frame") or self.files.original(record.source),
                    self.files.picture(record, "mask") if area_stands else None,
                    record.source.taken_at,
                    record.block,
                    record.current.organ,
                    tuple(disease.name for disease in record.current.diseases),
                )
            )
        return examples

    def select(self, condition: str, values: Sequence[object]) -> list[Record]:
        """The records that meet an SQL condition. Users' text goes in `values` only."""
        rows = self._rows(f"SELECT {_RECORD_COLUMNS} FROM diagnoses WHERE {condition}", values)
        return [_record(row) for row in rows]

    def _rows(self, query: str, values: Sequence[object]) -> list[Any]:
        with self.database.connection() as connection:
            return connection.execute(query, values).fetchall()

    def _existing(self, record_id: int) -> Record:
        if record := self.get(record_id):
            return record
        raise UsageError(f"There is no diagnosis {record_id}.")

    def _review(self, record: Record, review: str, assessment: Assessment) -> Record:
        with self.database.transaction() as connection:
            connection.execute(
                "UPDATE diagnoses SET status = ?, severity_pct = ?, diseases = ?, current = ?,"
                " review = ?, revision = revision + 1 WHERE id = ?",
                (*_assessment_columns(assessment), review, record.id),
            )
        return msgspec.structs.replace(record, current=assessment, review=review)


def _where(
    start: datetime | None, end: datetime | None, **equal: str | None
) -> tuple[str, list[object]]:
    given = {column: value for column, value in equal.items() if value is not None}
    terms = ["time >= ?", "time < ?", *(f"{column} = ?" for column in given)]
    period = [start.timestamp() if start else -math.inf, end.timestamp() if end else math.inf]
    return " AND ".join(terms), [*period, *given.values()]


def _assessment_columns(assessment: Assessment) -> tuple[object, ...]:
    names = ",".join(disease.name for disease in assessment.diseases)
    return assessment.status, assessment.severity_pct, names, encode(assessment)


def _insert(
    connection: sqlite3.Connection,
    source: Source,
    finding: int,
    assessment: Assessment,
    placing: tuple[object, ...],
) -> None:
    connection.execute(
        "INSERT INTO diagnoses (content_hash, source, finding, by_model,"
        " status, severity_pct, diseases, current, block, sample_id, time, recorded_at)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            *(source.content_hash, encode(source), finding, encode(assessment)),
            *_assessment_columns(assessment),
            *placing,
        ),
    )


def _record(row: Sequence[Any]) -> Record:
    record_id, finding, block, sample_id, time, recorded_at, source, by_model, current, review = row
    return Record(
        record_id,
        finding,
        block,
        sample_id,
        datetime.fromtimestamp(time, UTC),
        datetime.fromtimestamp(recorded_at, UTC),
        decode(source, type=Source),
        decode(by_model, type=Assessment),
        decode(current, type=Assessment),
        review,
    )
