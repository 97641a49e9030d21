"""Cleaning: a pure function of one node's raw readings. docs/cleaning.md explains the checks.

These names need only NumPy. `frames`, `fitness` and `plot` work on pandas frames.
"""

from orchard_ingest.cleaning.gaps import COMPLETE_MARGIN_S, complete
from orchard_ingest.cleaning.judge import LOOK_AHEAD_S, LOOK_BACK_S, Rule, clean_arrays
from orchard_ingest.cleaning.series import Cleaned, Readings, settle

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
