"""Merge new readings with the stored ones around them, and clean those stretches again."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from orchard_ingest.cleaning import LOOK_AHEAD_S, LOOK_BACK_S, Rule, clean_arrays, settle
from orchard_ingest.cleaning.arrays import Floats, Ints, to_ms
from orchard_ingest.stores.rows import DAY_MS, ROW, Revision, Span, blank_rows, differs

# A reading can change results within the reach, and those depend on readings a reach further.
REACH_MS = int(max(LOOK_BACK_S, LOOK_AHEAD_S) * 1000)
CONTEXT_MS = 2 * REACH_MS
# Readings further apart than this share neither context nor a stored day.
APART_MS = 2 * CONTEXT_MS + DAY_MS

# One call cleans about this many rows: enough to be quick, and few enough to bound memory.
ROWS_A_ROUND = 40_000
CONTEXT_ROWS = CONTEXT_MS // 600_000  # At the usual 10-minute step.


class Arrivals(NamedTuple):
    """New readings, and the spans of stored ones that it takes to judge them."""

    spans: Sequence[Span]
    span_of_row: Ints
    times_ms: Ints
    raw: Floats  # (rows, quantities)


def rounds(nodes: Sequence[str], tables: Sequence[Floats]) -> Iterator[Arrivals]:
    """Sort parcels' readings into stretches, and hand those out a cleaning call at a time."""
    numbers: dict[str, int] = {}
    node_of_row = np.repeat(
        [numbers.setdefault(node, len(numbers)) for node in nodes], [len(t) for t in tables]
    )
    table = np.concatenate(tables)
    times_ms = to_ms(table[:, 0])
    rows = np.flatnonzero(~np.isnan(table[:, 1:]).all(axis=1))
    if not len(rows):
        return
    rows = rows[np.argsort(_keys(node_of_row, times_ms)[rows], kind="stable")]
    node_of_row, times_ms, raw = node_of_row[rows], times_ms[rows], table[rows, 1:] + 0.0

    opens = np.r_[True, (np.diff(node_of_row) != 0) | (np.diff(times_ms) > APART_MS)]
    span_of_row = np.cumsum(opens) - 1
    edges = np.r_[np.flatnonzero(opens), len(rows)]
    names = list(numbers)
    spans = list(
        map(
            Span,
            [names[number] for number in node_of_row[edges[:-1]].tolist()],
            (times_ms[edges[:-1]] - CONTEXT_MS).tolist(),
            (times_ms[edges[1:] - 1] + CONTEXT_MS).tolist(),
        )
    )
    round_of_span = (edges[:-1] + np.arange(len(spans)) * CONTEXT_ROWS) // ROWS_A_ROUND
    firsts = np.flatnonzero(np.diff(round_of_span, prepend=-1)).tolist()
    for first, stop in zip(firsts, [*firsts[1:], len(spans)], strict=True):
        part = slice(edges[first], edges[stop])
        yield Arrivals(spans[first:stop], span_of_row[part] - first, times_ms[part], raw[part])


def rejudge(arrivals: Arrivals, loaded: Sequence[bytes], rule: Rule) -> Revision:
    """Compare with what the store really holds, so that a replay mends a half-done write."""
    stored = np.frombuffer(b"".join(loaded), ROW)
    counts = [len(rows) // ROW.itemsize for rows in loaded]
    span_of_stored = np.repeat(np.arange(len(loaded)), counts)
    span_of_row, times_s, raw = settle(
        np.concatenate([span_of_stored, arrivals.span_of_row]),
        np.concatenate([stored["time_ms"], arrivals.times_ms]) / 1000,
        np.concatenate([stored["raw"], arrivals.raw]),
    )
    times_ms = to_ms(times_s)
    before = blank_rows(times_ms)
    keys = _keys(span_of_row, times_ms)
    before.put(keys.searchsorted(_keys(span_of_stored, stored["time_ms"])), stored)
    new_keys = _keys(arrivals.span_of_row, arrivals.times_ms)
    reached = new_keys.searchsorted(keys - REACH_MS) < new_keys.searchsorted(keys + REACH_MS + 1)

    cleaned = clean_arrays(span_of_row, times_s, raw, rule)
    raw_changed = np.logical_or.reduce(differs(before["raw"], raw), axis=1)
    cells_changed = differs(before["value"], cleaned.value) | (before["flag"] != cleaned.flag)
    cleaned_changed = reached & cells_changed.any(axis=1)
    after = np.frombuffer(bytearray(before), ROW)
    after["raw"] = raw
    np.copyto(after["value"], cleaned.value, where=cleaned_changed[:, None])
    np.copyto(after["flag"], cleaned.flag, where=cleaned_changed[:, None])
    return Revision(
        arrivals.spans, span_of_row, before, after, reached, raw_changed, cleaned_changed
    )


def _keys(series: Ints, times_ms: Ints) -> Ints:
    """One number that sorts by series and then time. 2**44 ms is over 500 years."""
    return (series << 44) + times_ms
