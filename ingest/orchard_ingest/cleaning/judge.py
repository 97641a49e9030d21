"""The checks that need half a day of readings at most. The stream stage stores their result."""

from collections.abc import Iterator

import numpy as np

from orchard_core.flags import Verdict
from orchard_core.quantities import QUANTITIES
from orchard_ingest.cleaning.arrays import (
    MINUTE_MS,
    Cleaned,
    Flags,
    Floats,
    Ints,
    Rule,
    Times,
    joint_clock,
)
from orchard_ingest.cleaning.coupling import wetted_by_rain, widen_if_coupled
from orchard_ingest.cleaning.fill import interpolate
from orchard_ingest.cleaning.jumps import erratic, find_jumps, pair_jumps
from orchard_ingest.cleaning.limits import LIMITS, Limits
from orchard_ingest.cleaning.plain import outliers
from orchard_ingest.cleaning.stuck import stuck

# The longest chain of influence: an offset, a burst that shares its last jump, a spike that shares
# that one's, the context of its jump, and a gap that is bridged from there.
LOOK_BACK_S = LOOK_AHEAD_S = 12 * 3600
_RETURNING = (  # The longest time from one good reading to the next, and the most readings.
    (Verdict.SPIKE, 130 * MINUTE_MS, 1),
    (Verdict.BURST, 65 * MINUTE_MS, np.inf),
    (Verdict.OFFSET, 375 * MINUTE_MS, np.inf),
)
_BRIDGE_MS = 90 * MINUTE_MS

Faults = Iterator[tuple[Verdict, Ints]]


def clean_arrays(node: Ints, time_s: Times, raw: Floats, rule: Rule = "robust") -> Cleaned:
    """Flag settled readings and bridge short gaps; the rows stay as they are.

    A row's result depends only on its node's rows within `LOOK_BACK_S` and `LOOK_AHEAD_S`.
    """
    clock = joint_clock(node, time_s)
    value, flag = raw.T.copy(), np.zeros(raw.T.shape, np.uint8)
    for quantity, values, flags in zip(QUANTITIES, value, flag, strict=True):
        if np.isnan(values).all():
            continue
        flags[:] = _within_limits(LIMITS[quantity], values)
        if np.isfinite(LIMITS[quantity].sigma_floor):
            for verdict, rows in _CHECKS[rule](quantity, clock, values, raw):
                reject(flags, rows, verdict)
        interpolate(quantity, clock, values, flags, _BRIDGE_MS)
    return Cleaned(node, time_s, raw, value.T, flag.T)


def reject(verdicts: Flags, rows: Ints, verdict: Verdict) -> None:
    """Give a verdict to those of the rows that are good so far."""
    verdicts[rows[verdicts[rows] == Verdict.GOOD]] = verdict


def _within_limits(limits: Limits, values: Floats) -> Flags:
    allowed = limits.allow(values)
    verdicts = allowed.astype(np.uint8)  # GOOD or MISSING.
    impossible = np.flatnonzero(~allowed & ~np.isnan(values))
    coded = np.isin(values[impossible], limits.sentinels)
    verdicts[impossible] = np.where(coded, Verdict.SENTINEL, Verdict.OUT_OF_RANGE)
    return verdicts


def _robust(quantity: str, clock: Ints, values: Floats, raw: Floats) -> Faults:
    limits = LIMITS[quantity]
    rows = np.flatnonzero(limits.may_be_measured(values))
    if len(rows) < len(values):
        clock, values = clock[rows], values[rows]
    yield Verdict.STUCK, rows[stuck(quantity, clock, values).indices()]

    jumps = find_jumps(clock, values, limits.sigma_floor)
    jumps = widen_if_coupled(quantity, jumps, raw[rows[jumps.to - 1]], raw[rows[jumps.to]])
    # Short faults take their jumps first, or the calm between two spikes would pass for an offset.
    for verdict, longest_ms, most_readings in _RETURNING:
        if len(jumps.to) < 2:
            break
        away, jumps = pair_jumps(clock, jumps, longest_ms, most_readings)
        away = away.where(limits.allow(values[away.first - 1]) & limits.allow(values[away.stop]))
        if quantity == "humidity_pct":
            away = away.where(~wetted_by_rain(raw[rows[away.first - 1]], raw[rows[away.first]]))
        yield verdict, rows[away.indices()]
    yield Verdict.ERRATIC, rows[erratic(clock, values, limits).indices()]


def _plain(quantity: str, clock: Ints, values: Floats, _: Floats) -> Faults:
    rows = np.flatnonzero(LIMITS[quantity].allow(values))
    yield Verdict.OUTLIER, rows[outliers(clock[rows], values[rows])]


_CHECKS = {"robust": _robust, "plain": _plain}
