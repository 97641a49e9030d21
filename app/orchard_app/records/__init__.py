"""The orchard's scouting samples and diagnoses, in DIR/records.sqlite3 and DIR/records."""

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
from orchard_app.records.store import Records

__all__ = [
    "NO_BLOCK",
    "Assessment",
    "Disease",
    "Observation",
    "Pictures",
    "Record",
    "Records",
    "Sample",
    "Source",
]
