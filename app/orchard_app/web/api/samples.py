"""Scouting samples: how many were examined, and how they were chosen."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Response
from pydantic import BaseModel, Field

from orchard_app.records import Sample
from orchard_app.web.orchard import During, Orchard, TheOrchard
from orchard_app.web.rendering import as_json
from orchard_core.errors import UsageError

router = APIRouter()

SampleId = Annotated[str, Path(pattern=r"^[\w.:-]{1,100}$")]


class SampleFields(BaseModel, extra="forbid"):
    block: str
    examined: int
    method: Literal["random", "picked"]
    affected: int | None = None
    organ: Literal["leaf", "fruit", "shoot"] = "leaf"
    time: datetime | None = None
    scout: str = Field("", max_length=100)
    note: str = Field("", max_length=2000)


@router.put("/samples/{sample_id}")
def save_sample(orchard: TheOrchard, sample_id: SampleId, fields: SampleFields) -> Response:
    """Add a sample under an id of the sender's choice, or replace it. Safe to repeat."""
    orchard.check_block(fields.block)
    now, earlier = datetime.now(UTC), orchard.records.sample(sample_id)
    time = orchard.in_utc(fields.time) or (earlier.time if earlier else now)
    if time > now + timedelta(days=1):
        raise UsageError(f"The sample's date, {time:%Y-%m-%d}, lies in the future.")
    sample = Sample(id=sample_id, time=time, **fields.model_dump(exclude={"time"}))
    orchard.records.save_sample(sample)
    return as_json(sample)


@router.get("/samples/{sample_id}")
def get_sample(orchard: TheOrchard, sample_id: SampleId) -> Response:
    return as_json(existing_sample(orchard, sample_id))


@router.get("/samples")
def list_samples(orchard: TheOrchard, during: During, block: str | None = None) -> Response:
    """Oldest first."""
    return as_json(orchard.records.samples(block, *during))


def existing_sample(orchard: Orchard, sample_id: str) -> Sample:
    if sample := orchard.records.sample(sample_id):
        return sample
    raise HTTPException(404, f"There is no sample {sample_id!r}.")
