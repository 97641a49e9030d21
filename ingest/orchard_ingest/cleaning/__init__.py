"""Cleaning: a pure function of one node's raw readings. docs/cleaning.md explains the checks.

These names need only NumPy. `frames`, `fitness` and `plot` work on pandas frames.
"""

from orchard_ingest.cleaning.arrays import Cleaned, Readings, Rule
from orchard_ingest.cleaning.judge import LOOK_AHEAD_S, LOOK_BACK_S, clean_arrays
from orchard_ingest.cleaning.repeats import settle
from orchard_ingest.cleaning.review import COMPLETE_MARGIN_S, complete

__all__ = [
    "COMPLETE_MARGIN_S",
    "LOOK_AHEAD_S",
    "LOOK_BACK_S",
    "Cleaned",
    "Readings",
    "Rule",
    "clean_arrays",
    "complete",
    "settle",
]
