"""The second pass, which sees days and may add rows. It runs whenever cleaned data is read.

So a live reading costs only the first pass, and a store never holds a row that a late reading
could make obsolete.
"""

from collections.abc import Iterator

import numpy as np

from orchard_core.flags import VERDICT_BITS, Verdict
from orchard_core.quantities import QUANTITIES
from orchard_ingest.cleaning.arrays import (
    HOUR_MS,
    MINUTE_MS,
    Cleaned,
    Flags,
    Floats,
    Ints,
    Rule,
    Stretches,
    joint_clock,
    row_medians,
)
from orchard_ingest.cleaning.fill import LONG_GAP_MS, SHORT_GAP_MS, follow_daily_cycle, interpolate
from orchard_ingest.cleaning.judge import reject
from orchard_ingest.cleaning.jumps import Jumps, find_jumps, pair_jumps
from orchard_ingest.cleaning.limits import LIMITS
from orchard_ingest.cleaning.stuck import stuck_at_rest

COMPLETE_MARGIN_S = 4 * 86_400
LONG_OFFSET_MS = 37 * HOUR_MS
# Not humidity: a wet night or a dry day is itself a long stretch between two sharp changes.
_LONG_OFFSET_STEP = {"air_temp_c": 8, "pressure_hpa": 3, "soil_temp_c": 4}
_NEARBY_STEPS = np.array([-4, -3, -2, -1, 1, 2, 3, 4])


def complete(cleaned: Cleaned, rule: Rule = "robust") -> Cleaned:
    """Run the slow checks on the result of `clean_arrays`, and fill every gap that can be filled.

    A row's result depends only on its node's rows within `COMPLETE_MARGIN_S`. A new row that
    nothing could fill has no flags.
    """
    node, time_s, raw, flag = _with_missed_rows(cleaned)
    clock = joint_clock(node, time_s)
    value = raw.copy()
    for quantity, raws, values, flags in zip(QUANTITIES, raw, value, flag, strict=True):
        if not flags.any():
            continue
        pattern = np.where(flags == Verdict.GOOD, raws, np.nan)
        if rule == "robust":
            rows = np.flatnonzero(flags == Verdict.GOOD)
            for verdict, stretches in _slow_faults(quantity, clock, raws, flags, rows):
                reject(flags, rows[stretches.indices()], verdict)
        interpolate(quantity, clock, values, flags, SHORT_GAP_MS)
        follow_daily_cycle(quantity, clock, values, flags, pattern)
    return Cleaned(node, time_s, raw.T, value.T, flag.T)


def _slow_faults(
    quantity: str, clock: Ints, raw: Floats, verdicts: Flags, good: Ints
) -> Iterator[tuple[Verdict, Stretches]]:
    """Stretches of the `good` rows."""
    clock, values = clock[good], raw[good]
    yield Verdict.STUCK, stuck_at_rest(quantity, clock, values)
    if quantity in _LONG_OFFSET_STEP:
        jumps = find_jumps(clock, values, LIMITS[quantity].sigma_floor, _LONG_OFFSET_STEP[quantity])
        yield Verdict.OFFSET, pair_jumps(clock, jumps, LONG_OFFSET_MS)[0]
        failed = Stretches(good[jumps.to - 1] + 1, good[jumps.to])
        impossible = np.where(verdicts == Verdict.OUT_OF_RANGE, raw, np.nan)
        yield Verdict.OFFSET, _partly_back(clock, values, jumps, failed, impossible)


def _partly_back(
    clock: Ints, values: Floats, jumps: Jumps, failed: Stretches, impossible: Floats
) -> Stretches:
    """A sensor that left its range and came only part of the way back is still failing.

    `failed` holds, for each jump, the rows of `impossible` that it leaps over.
    """
    jump = failed.each(np.arange(len(jumps.to)))
    further = np.sign(impossible[failed.indices()] - values[jumps.to[jump]])
    jump = np.unique(jump[further == np.sign(jumps.size[jump])])
    first, next_jump = jumps.to[jump], np.append(jumps.to, len(values))[jump + 1]
    return Stretches(
        first, np.minimum(next_jump, clock.searchsorted(clock[first] + LONG_OFFSET_MS))
    )


def _with_missed_rows(cleaned: Cleaned) -> tuple[Ints, Floats, Floats, Flags]:
    """Nodes, times, and (Q, N) raw values and verdicts, with a row for each missed reading."""
    verdicts = cleaned.flag.T & np.uint8(VERDICT_BITS)
    node, time_s, raw = cleaned.node, cleaned.time_s.astype(float), cleaned.raw.T
    heard = verdicts.any(axis=0)
    if not heard.all():
        node, time_s, raw, verdicts = node[heard], time_s[heard], raw[:, heard], verdicts[:, heard]
    at, missed_s = _missed_times(node, time_s)
    return (
        np.insert(node, at, node[at]),
        np.insert(time_s, at, missed_s),
        np.ascontiguousarray(np.insert(raw, at, np.nan, axis=1)),
        np.ascontiguousarray(np.insert(verdicts, at, Verdict.MISSING, axis=1)),
    )


def _missed_times(node: Ints, time_s: Floats) -> tuple[Ints, Floats]:
    """Divide each silence evenly by the step of the readings around it: rows, and their times."""
    clock = joint_clock(node, time_s)
    steps = np.diff(clock)
    # Only a step that is longer than a neighbour can be a silence; this spares regular records.
    longer = steps > np.minimum(np.r_[steps[1:], LONG_GAP_MS], np.r_[LONG_GAP_MS, steps[:-1]]) * 1.2
    gaps = np.flatnonzero(longer & (steps > 1.5 * MINUTE_MS) & (steps <= LONG_GAP_MS))
    near = (gaps[:, None] + _NEARBY_STEPS).clip(0, len(steps) - 1)
    seen = (
        (near == gaps[:, None] + _NEARBY_STEPS)
        & (steps[near] <= LONG_GAP_MS)
        & (np.abs(clock[near] - clock[gaps, None]) <= 12 * HOUR_MS)
    )
    usual = row_medians(np.where(seen, steps[near], np.nan))
    parts = np.rint(steps[gaps] / np.maximum(usual, MINUTE_MS)).clip(1).astype(np.int64)
    missed = Stretches(np.ones_like(parts), np.where(usual > 0, parts, 1))
    gap = missed.each(gaps)
    into_gap_s = np.rint(missed.indices() * steps[gap] / missed.each(parts) / 1000)
    return gap + 1, np.rint(time_s[gap]) + into_gap_s
