"""CSV files for spreadsheets."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import astuple, fields
from datetime import UTC, datetime

import msgspec
from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import StreamingResponse

from orchard_agronomy.events import Infection
from orchard_agronomy.scales import horsfall_barratt_grade
from orchard_app.records import Record, Sample
from orchard_app.reports.spreadsheet import safe_cell
from orchard_app.web.orchard import At, During, TheOrchard
from orchard_ingest.files.writer import write_flagged

router = APIRouter(prefix="/export")

_DIAGNOSIS_COLUMNS = (
    *("id", "time", "block", "sample", "file", "status", "organ", "diseases", "severity_pct"),
    *("grade", "review", "model_status", "model_diseases", "latitude", "longitude"),
)


@router.get("/diagnoses.csv")
def diagnoses(orchard: TheOrchard, during: During, block: str | None = None) -> Response:
    rows = map(_diagnosis_row, orchard.records.diagnoses(block, *during))
    return _download("diagnoses", [_csv(_DIAGNOSIS_COLUMNS, rows)])


@router.get("/samples.csv")
def samples(orchard: TheOrchard, during: During, block: str | None = None) -> Response:
    rows = map(msgspec.structs.astuple, orchard.records.samples(block, *during))
    return _download("samples", [_csv(Sample.__struct_fields__, rows)])


@router.get("/infections.csv")
def infections(orchard: TheOrchard, at: At, block: str | None = None) -> Response:
    """The season's infection events."""
    risks = orchard.risks(at).values() if block is None else [orchard.risk(block, at)]
    rows = (
        (risk.block.name, *astuple(infection))
        for risk in risks
        for infection in (risk.season.infections if risk.season else [])
    )
    columns = ("block", *(field.name for field in fields(Infection)))
    return _download("infections", [_csv(columns, rows)])


@router.get("/readings.csv")
def readings(orchard: TheOrchard, during: During, node: str | None = None) -> Response:
    """Raw and cleaned readings with their flags, as `orchard export` prints them."""
    store = orchard.board.store
    names = [stored.name for stored in store.nodes() if node in (None, stored.name)]
    if node and not names:
        raise HTTPException(404, f"There is no node {node!r}.")

    def node_by_node() -> Iterator[bytes]:
        for position, name in enumerate(names or [""]):
            output = io.BytesIO()
            write_flagged([store.read_flagged(name, *during)], output)
            yield output.getvalue().partition(b"\n")[2] if position else output.getvalue()

    return _download("readings", node_by_node())


def _download(name: str, parts: Iterable[bytes]) -> Response:
    headers = {"content-disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(parts, media_type="text/csv", headers=headers)


def _csv(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([columns, *(map(_cell, row) for row in rows)])
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8.


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return round(value, 6) if isinstance(value, float) else safe_cell(value)


def _diagnosis_row(record: Record) -> tuple[object, ...]:
    found, source = record.current, record.source
    grade = None if found.severity_pct is None else horsfall_barratt_grade(found.severity_pct)
    names, model_names = (
        " ".join(disease.name for disease in each.diseases) for each in (found, record.by_model)
    )
    return (
        *(record.id, record.time, record.block, record.sample_id, source.file_name),
        *(found.status, found.organ, names, found.severity_pct, grade, record.review),
        *(record.by_model.status, model_names, source.latitude, source.longitude),
    )
