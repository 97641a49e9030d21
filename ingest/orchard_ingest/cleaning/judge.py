"""Judge each reading of many nodes at once."""

from typing import Literal

import numpy as np

from orchard_core.flags import Verdict
from orchard_core.quantities import QUANTITIES
from orchard_ingest.cleaning.clock import HOUR_MS, joint_clock
from orchard_ingest.cleaning.gaps import interpolate
from orchard_ingest.cleaning.limits import LIMITS
from orchard_ingest.cleaning.series import Cleaned, Flags, Floats, Ints, Times

Rule = Literal["robust", "plain"]

LOOK_BACK_S = LOOK_AHEAD_S = 12 * 3600


def clean_arrays(node: Ints, time_s: Times, raw: Floats, rule: Rule = "robust") -> Cleaned:
    """Flag settled readings and bridge short gaps; the rows stay as they are.

    A row's result depends only on its node's rows within `LOOK_BACK_S` and `LOOK_AHEAD_S`.
    """
    clock = joint_clock(node, time_s)
    value, flag = raw.T.copy(), np.zeros(raw.T.shape, np.uint8)
    for at, quantity in enumerate(QUANTITIES):
        flag[at] = _verdicts(quantity, clock, value[at])
        value[at][flag[at] != Verdict.GOOD] = np.nan
        if quantity != "rain_mm":
            interpolate(clock, value[at], flag[at])
    return Cleaned(node, time_s, raw, value.T, flag.T)


def _verdicts(quantity: str, clock: Ints, raw: Floats) -> Flags:
    limits = LIMITS[quantity]
    possible = limits.allow(raw)
    verdicts = np.where(possible, Verdict.GOOD, Verdict.OUT_OF_RANGE).astype(np.uint8)
    verdicts[np.isnan(raw)] = Verdict.MISSING
    verdicts[np.isin(raw, limits.sentinels)] = Verdict.SENTINEL
    if limits.sigma_floor:
        rows = np.flatnonzero(possible)
        steps = np.diff(raw[rows])
        jumps = np.where(np.abs(steps) > 3 * limits.sigma_floor, np.sign(steps), 0)
        jumps[np.diff(clock[rows]) > HOUR_MS] = 0
        verdicts[rows[1:-1][jumps[:-1] * jumps[1:] < 0]] = Verdict.SPIKE
    return verdicts
