"""A store's rows as arrays, and what a backend must do with them."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from orchard_core.quantities import QUANTITIES
from orchard_core.wire import Health

DAY_MS = 86_400_000

ROW = np.dtype(
    [
        ("time_ms", "<i8"),
        ("raw", "<f8", len(QUANTITIES)),
        ("value", "<f8", len(QUANTITIES)),
        ("flag", "u1", len(QUANTITIES)),
    ],
    align=True,
)
Rows = NDArray[np.void]


def blank_rows(times_ms: NDArray[np.int64]) -> Rows:
    rows = np.zeros(len(times_ms), ROW)
    rows["time_ms"] = times_ms
    rows["raw"] = rows["value"] = np.nan
    return rows


def differs(before: NDArray[np.float64], after: NDArray[np.float64]) -> NDArray[np.bool_]:
    return (before != after) & ~(np.isnan(before) & np.isnan(after))


class Span(NamedTuple):
    """A stretch of one node's time, both ends included."""

    node: str
    start_ms: int
    end_ms: int


class Revision(NamedTuple):
    """All that was loaded for some spans, with the new readings, before and after judging."""

    spans: Sequence[Span]
    span_of_row: NDArray[np.int64]
    before: Rows  # Blank where the row is new.
    after: Rows
    reached: NDArray[np.bool_]  # Near enough to a new reading to be judged again.
    raw_changed: NDArray[np.bool_]
    cleaned_changed: NDArray[np.bool_]


class Backend(Protocol):
    """Where rows are kept. `claim`, `load`, `save` and `save_health` run inside `writing`."""

    def close(self) -> None: ...

    def check(self) -> None:
        """Raise ServerError unless the store can be used."""

    def writing(self, *, alongside: bool) -> AbstractContextManager[object]:
        """All is durable on leaving. `alongside`: another process may own these nodes."""

    def forget(self) -> None:
        """Drop what is remembered of the store, since others may have written to it."""

    def claim(self, sites: Mapping[str, str]) -> Mapping[str, str]:
        """The site that owns each node id; an id with no owner goes to the site given."""

    def load(self, spans: Sequence[Span]) -> list[bytes]:
        """For each span its rows in time order, perhaps with more on either side."""

    def save(self, revision: Revision) -> None: ...

    def save_health(self, health: Mapping[str, Health]) -> None: ...

    def owners(self, node_ids: Collection[str]) -> Mapping[str, str]: ...

    def spans(self) -> list[Span]:
        """Each node's first and last reading."""

    def read(self, span: Span) -> Rows:
        """The span's rows in time order, perhaps with more on either side."""

    def health(self) -> dict[str, Health]: ...
