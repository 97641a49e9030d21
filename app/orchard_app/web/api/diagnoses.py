"""Uploading photos and video, and reading, confirming and correcting their diagnoses."""

import pathlib
import tempfile
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal

import anyio
import msgspec
from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from orchard_agronomy.scales import horsfall_barratt_grade
from orchard_app.records import NO_BLOCK, Record, Sample
from orchard_app.records.files import PictureKind
from orchard_app.web.api.samples import existing_sample
from orchard_app.web.orchard import During, Orchard, TheOrchard
from orchard_app.web.rendering import as_json
from orchard_core.errors import InputError, UsageError

UPLOADS_FOLDER = "uploads"  # Holds each file while it arrives and is diagnosed.
MAX_LISTED = 1000

router = APIRouter()

RecordId = Annotated[int, Path(ge=0, lt=2**63)]


class Review(BaseModel, extra="forbid"):
    """`diseased` names the diseases; `rejected` takes the photo out of every count."""

    verdict: Literal["confirmed", "healthy", "diseased", "rejected"]
    diseases: list[str] = Field([], max_length=20)
    severity_pct: float | None = None


class Placing(BaseModel, extra="forbid"):
    """A sample, or else a block."""

    block: str = NO_BLOCK
    sample: str | None = None


@router.post("/photos")
async def upload(
    request: Request,
    orchard: TheOrchard,
    name: Annotated[str, Query(min_length=1, max_length=255)] = "upload",
    block: str = NO_BLOCK,
    sample: str | None = None,
    taken_at: datetime | None = None,
) -> Response:
    """Diagnose and record the photo or video that is the body. Safe to repeat."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the file itself as the body: curl --data-binary @FILE.")
    in_sample = await anyio.to_thread.run_sync(
        _checked, orchard, Placing(block=block, sample=sample)
    )
    at = orchard.in_utc(taken_at)
    with tempfile.TemporaryDirectory(dir=orchard.directory / UPLOADS_FOLDER) as folder:
        path = pathlib.Path(folder) / "upload"
        async with await anyio.open_file(path, "wb") as file:
            async for chunk in request.stream():
                await file.write(chunk)
        record = partial(
            orchard.recorder.record,
            path,
            file_name=name,
            block=block or None,
            sample=in_sample,
            at=at,
        )
        try:
            found = await anyio.to_thread.run_sync(record, limiter=request.app.state.diagnosing)
        except InputError as error:
            if not str(error).startswith((str(path), name)):
                raise  # Not the file's fault, so the sender should try again.
            raise HTTPException(422, str(error).replace(str(path), name)) from None
    return as_json([_diagnosis(each) for each in found])


@router.get("/diagnoses")
def list_diagnoses(
    orchard: TheOrchard,
    during: During,
    block: str | None = None,
    sample: str | None = None,
    status: Literal["healthy", "diseased", "unsure", "rejected"] | None = None,
    limit: Annotated[int, Query(ge=1, le=MAX_LISTED)] = 100,
    offset: Annotated[int, Query(ge=0, lt=2**63)] = 0,
) -> Response:
    """Newest first."""
    found = orchard.records.diagnoses(
        block, *during, sample_id=sample, status=status, limit=limit, offset=offset
    )
    return as_json([_diagnosis(record) for record in found])


@router.get("/diagnoses/{record_id}")
def get_diagnosis(orchard: TheOrchard, record_id: RecordId) -> Response:
    return as_json(_diagnosis(orchard.record(record_id)))


@router.put("/diagnoses/{record_id}/review")
def review(orchard: TheOrchard, record_id: RecordId, review: Review) -> Response:
    """Confirm or correct a diagnosis. The model's own answer is kept beside it."""
    record = orchard.record(record_id)
    if bool(review.diseases) != (review.verdict == "diseased"):
        raise UsageError("Name one disease or more for a diseased leaf or fruit, and else none.")
    if review.verdict == "confirmed":
        return as_json(_diagnosis(orchard.records.confirm(record.id)))
    corrected = orchard.records.correct(
        record.id, review.diseases, review.severity_pct, rejected=review.verdict == "rejected"
    )
    return as_json(_diagnosis(corrected))


@router.put("/diagnoses/{record_id}/place")
def place(orchard: TheOrchard, record_id: RecordId, placing: Placing) -> Response:
    """Move a photo, or a video with all its findings, into a sample or a block."""
    content_hash = orchard.record(record_id).source.content_hash
    moved = orchard.records.move(content_hash, placing.block, _checked(orchard, placing))
    return as_json([_diagnosis(record) for record in moved])


@router.get("/diagnoses/{record_id}/{picture}")
def get_picture(
    orchard: TheOrchard, record_id: RecordId, picture: Literal[PictureKind, "original"]
) -> FileResponse:
    record, files = orchard.record(record_id), orchard.records.files
    path = (
        files.original(record.source) if picture == "original" else files.picture(record, picture)
    )
    if not path or not path.exists():
        raise HTTPException(404, f"Diagnosis {record_id} has no {picture}.")
    if picture == "original":  # Only ever a download, whatever its name claims.
        name = record.source.file_name
        return FileResponse(path, media_type="application/octet-stream", filename=name)
    return FileResponse(path, headers={"cache-control": "private, max-age=3600"})


def _checked(orchard: Orchard, placing: Placing) -> Sample | None:
    if placing.sample:
        sample = existing_sample(orchard, placing.sample)
        if placing.block not in (NO_BLOCK, sample.block):
            raise UsageError(f"Sample {sample.id!r} is in {sample.block!r}, not {placing.block!r}.")
        return sample
    if placing.block:
        orchard.check_block(placing.block)
    return None


def _diagnosis(record: Record) -> dict[str, Any]:
    severity_pct = record.current.severity_pct
    return {
        "id": record.id,
        "block": record.block,
        "sample": record.sample_id,
        "time": record.time,
        **msgspec.structs.asdict(record.current),
        "grade": None if severity_pct is None else horsfall_barratt_grade(severity_pct),
        "review": record.review,
        "by_model": record.by_model,
        "source": record.source,
    }
