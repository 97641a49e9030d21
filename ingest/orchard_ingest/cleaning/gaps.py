"""Estimates for readings that are missing or were rejected."""

import numpy as np

from orchard_core.flags import Fill, Verdict
from orchard_ingest.cleaning.clock import HOUR_MS, runs, spread
from orchard_ingest.cleaning.series import Cleaned, Flags, Floats, Ints

SHORT_GAP_MS = 2 * HOUR_MS  # From the good reading before to the good reading after.
COMPLETE_MARGIN_S = 4 * 86_400


def interpolate(clock: Ints, value: Floats, flag: Flags) -> None:
    """Draw, in place, a straight line in time across each short gap closed on both sides."""
    firsts, stops = runs(flag != Verdict.GOOD)
    closed = (firsts > 0) & (stops < len(value))
    firsts, stops = firsts[closed], stops[closed]
    short = clock[stops] - clock[firsts - 1] <= SHORT_GAP_MS
    rows, gap = spread(firsts[short], stops[short])
    before, after = firsts[short][gap] - 1, stops[short][gap]
    share = (clock[rows] - clock[before]) / (clock[after] - clock[before])
    value[rows] = (value[before] + share * (value[after] - value[before])).round(3)
    flag[rows] |= np.uint8(Fill.INTERPOLATED)


def complete(cleaned: Cleaned) -> Cleaned:
    """Drop the rows that hold no reading."""
    heard = ~np.isnan(cleaned.raw).all(axis=1)
    return Cleaned._make(part[heard] for part in cleaned)
