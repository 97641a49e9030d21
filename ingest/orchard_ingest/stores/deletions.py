"""InfluxDB can't unset a field, so a point that loses one is deleted and written again."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from orchard_core.flags import Verdict
from orchard_ingest.stores.rows import Revision


class _Run(NamedTuple):
    """Adjacent rows, all within reach of new readings: after a crash, a replay restores these."""

    start_ms: int  # The first and last that must go.
    end_ms: int
    earliest_ms: int  # How far a deletion may stretch.
    latest_ms: int
    node: str
    rows: slice


@dataclass
class Deletion:
    """One statement. It takes as long for many nodes as for one, so they share it if they can."""

    start_ms: int
    end_ms: int
    earliest_ms: int
    latest_ms: int
    nodes: list[str]
    rows: list[slice]

    def takes(self, run: _Run) -> bool:
        start_ms, end_ms = min(self.start_ms, run.start_ms), max(self.end_ms, run.end_ms)
        earliest_ms = max(self.earliest_ms, run.earliest_ms)
        latest_ms = min(self.latest_ms, run.latest_ms)
        if start_ms < earliest_ms or end_ms > latest_ms:
            return False
        self.start_ms, self.end_ms = start_ms, end_ms
        self.earliest_ms, self.latest_ms = earliest_ms, latest_ms
        self.nodes.append(run.node)
        self.rows.append(run.rows)
        return True


def plan_deletions(revision: Revision) -> tuple[list[Deletion], np.ndarray]:
    """The deletions, and which rows they remove."""
    deletions: list[Deletion] = []
    for run in sorted(_runs_with_losses(revision), key=lambda run: run.start_ms):
        if not (deletions and deletions[-1].takes(run)):
            deletions.append(Deletion(*run[:4], [run.node], [run.rows]))
    deleted = np.zeros(len(revision.after), bool)
    for deletion in deletions:
        for rows in deletion.rows:
            times_ms = revision.after["time_ms"][rows]
            deleted[rows] |= (times_ms >= deletion.start_ms) & (times_ms <= deletion.end_ms)
    return deletions, deleted


def _runs_with_losses(revision: Revision) -> list[_Run]:
    was_stored = (revision.before["flag"] != Verdict.MISSING).any(axis=1)
    changed = np.flatnonzero(revision.cleaned_changed & was_stored)
    before, after = revision.before.take(changed), revision.after.take(changed)
    loses = np.isnan(after["value"]) & ~np.isnan(before["value"])
    loses |= (after["flag"] == Verdict.MISSING) & (before["flag"] != Verdict.MISSING)
    losers = changed[loses.any(axis=1)]

    times_ms, span_of_row = revision.after["time_ms"], revision.span_of_row
    opens = np.r_[True, (np.diff(span_of_row) != 0) | np.diff(revision.reached)]
    edges = np.r_[np.flatnonzero(opens), len(opens)]
    run_of_loser = edges.searchsorted(losers, "right") - 1
    runs = []
    for number in np.unique(run_of_loser):
        first, stop = edges[number : number + 2]
        span = revision.spans[span_of_row[first]]
        neighbours = times_ms[span_of_row == span_of_row[first]]
        earliest_ms = neighbours[neighbours < times_ms[first]].max(initial=span.start_ms) + 1
        latest_ms = neighbours[neighbours > times_ms[stop - 1]].min(initial=span.end_ms) - 1
        start_ms, end_ms = times_ms[losers[run_of_loser == number][[0, -1]]]
        runs.append(_Run(start_ms, end_ms, earliest_ms, latest_ms, span.node, slice(first, stop)))
    return runs
