"""Estimates for readings that are missing or were rejected. Gaps must be closed on both sides."""

import numpy as np

from orchard_core.flags import Fill, Verdict
from orchard_ingest.cleaning.arrays import (
    DAY_MS,
    HOUR_MS,
    MINUTE_MS,
    Flags,
    Floats,
    Ints,
    Stretches,
    row_medians,
    runs,
)
from orchard_ingest.cleaning.limits import LIMITS

# A gap is measured from the good reading before it to the good reading after it.
SHORT_GAP_MS = 125 * MINUTE_MS
LONG_GAP_MS = 8 * HOUR_MS + 15 * MINUTE_MS
_OTHER_DAYS_MS = np.array([-3, -2, -1, 1, 2, 3]) * DAY_MS
_CYCLIC = ("air_temp_c", "humidity_pct", "pressure_hpa", "soil_temp_c")
_DECIMALS = 3


def interpolate(quantity: str, clock: Ints, value: Floats, flag: Flags, longest_ms: int) -> None:
    """In place: blank what is not good, and draw a straight line in time across short gaps."""
    unusable = flag != Verdict.GOOD
    value[unusable] = np.nan
    if quantity == "rain_mm" or not unusable.any():
        return
    gaps = _closed(runs(unusable), clock, 0, longest_ms)
    rows = gaps.indices()
    before, after, share = _ends(gaps, rows, clock)
    value[rows] = _between(value[before], value[after], share).round(_DECIMALS)
    flag[rows] |= np.uint8(Fill.INTERPOLATED)


def follow_daily_cycle(
    quantity: str, clock: Ints, value: Floats, flag: Flags, pattern: Floats
) -> None:
    """In place: across each longer gap, bend the straight line as `pattern` bends on nearby days.

    A gap stays empty if no nearby day covers the same hours.
    """
    if quantity not in _CYCLIC:
        return
    gaps = _closed(runs(flag != Verdict.GOOD), clock, SHORT_GAP_MS, LONG_GAP_MS)
    rows = gaps.indices()
    if not len(rows):
        return
    before, after, share = _ends(gaps, rows, clock)
    known = ~np.isnan(pattern)
    here, start, end = (
        _value_at(clock[at, None] + _OTHER_DAYS_MS, clock[known], pattern[known])
        for at in (rows, before, after)
    )
    bends = here - _between(start, end, share[:, None])  # (rows, days)
    covered = ~np.isnan(bends).all(axis=1)
    estimate = _between(value[before], value[after], share) + row_medians(bends)
    highest = 100 if quantity == "humidity_pct" else LIMITS[quantity].high
    value[rows[covered]] = estimate[covered].clip(LIMITS[quantity].low, highest).round(_DECIMALS)
    flag[rows[covered]] |= np.uint8(Fill.DAILY_CYCLE)


def _closed(gaps: Stretches, clock: Ints, over_ms: int, up_to_ms: int) -> Stretches:
    gaps = gaps.where((gaps.first > 0) & (gaps.stop < len(clock)))
    lasted_ms = clock[gaps.stop] - clock[gaps.first - 1]
    return gaps.where((lasted_ms > over_ms) & (lasted_ms <= up_to_ms))


def _ends(gaps: Stretches, rows: Ints, clock: Ints) -> tuple[Ints, Ints, Floats]:
    """For each row, the good readings around it and how far it lies from one to the other."""
    before, after = gaps.each(gaps.first - 1), gaps.each(gaps.stop)
    return before, after, (clock[rows] - clock[before]) / (clock[after] - clock[before])


def _between(start: Floats, end: Floats, share: Floats) -> Floats:
    return start + share * (end - start)


def _value_at(times: Ints, clock: Ints, values: Floats) -> Floats:
    """Interpolate, but give NaN beyond the record and in anything more than a short gap."""
    after = clock.searchsorted(times, "right").clip(1, len(clock) - 1)
    start, end = clock[after - 1], clock[after]
    estimate = _between(values[after - 1], values[after], (times - start) / (end - start))
    bridged = (start < times) & (times < end) & (end - start <= SHORT_GAP_MS)
    return np.select(
        [times == start, times == end, bridged],
        [values[after - 1], values[after], estimate],
        np.nan,
    )
