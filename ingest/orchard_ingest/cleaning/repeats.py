"""The rule for two readings with one time."""

import numpy as np

from orchard_core.quantities import QUANTITIES
from orchard_ingest.cleaning.arrays import Floats, Ints, Readings, Times
from orchard_ingest.cleaning.limits import LIMITS


def settle(node: Ints, time_s: Times, raw: Floats) -> Readings:
    """Sort readings by node and time, and merge those that share both.

    For each quantity a possible value beats an impossible one, which beats none; among equals the
    larger wins. Order, repeats and merging in stages make no difference.
    """
    node_steps = np.diff(node)
    if np.all((node_steps > 0) | (node_steps == 0) & (np.diff(time_s) > 0)):
        return Readings(node, time_s, raw)
    order = np.lexsort((time_s, node))
    node, time_s, raw = node[order], time_s[order], raw[order]
    repeats = np.flatnonzero((np.diff(node) == 0) & (np.diff(time_s) == 0)) + 1
    if not len(repeats):
        return Readings(node, time_s, raw)
    tied = np.union1d(repeats - 1, repeats)
    firsts = np.flatnonzero(~np.isin(tied, repeats))
    raw[tied[firsts]] = _best(raw[tied], firsts)
    return Readings(
        np.delete(node, repeats), np.delete(time_s, repeats), np.delete(raw, repeats, axis=0)
    )


def _best(raw: Floats, firsts: Ints) -> Floats:
    raw = raw + 0.0  # -0.0 and 0.0 tie, but print differently.
    allowed = np.transpose([LIMITS[name].allow(raw[:, at]) for at, name in enumerate(QUANTITIES)])
    possible = np.fmax.reduceat(np.where(allowed, raw, np.nan), firsts)
    return np.where(np.isnan(possible), np.fmax.reduceat(raw, firsts), possible)
