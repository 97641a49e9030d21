"""The arrays that cleaning takes and gives, and the index arithmetic that its checks share.

N rows, Q columns in the order of `QUANTITIES`. NaN is a missing value.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Times = NDArray[np.int64 | np.float64]  # Unix seconds, of which milliseconds count.

Rule = Literal["robust", "plain"]

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS
_APART_MS = 30 * DAY_MS


class Readings(NamedTuple):
    node: Ints  # (N,) Any number that tells one series from the next.
    time_s: Times  # (N,)
    raw: Floats  # (N, Q)


class Cleaned(NamedTuple):
    node: Ints  # (N,)
    time_s: Times  # (N,)
    raw: Floats  # (N, Q)
    value: Floats  # (N, Q) The raw value if good, else an estimate, else NaN.
    flag: Flags  # (N, Q) See orchard_core.flags.


class Stretches(NamedTuple):
    """The index ranges `first:stop`."""

    first: Ints
    stop: Ints

    def where(self, keep: Mask) -> "Stretches":
        return Stretches(self.first[keep], self.stop[keep])

    def indices(self) -> Ints:
        counts = self.stop - self.first
        return np.arange(counts.sum()) + self.each(self.stop - counts.cumsum())

    def each(self, values: NDArray) -> NDArray:
        """A stretch's value for each of its indices."""
        return np.repeat(values, self.stop - self.first)


def runs(mask: Mask) -> Stretches:
    padded = np.concatenate([[False], mask, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return Stretches(edges[::2], edges[1::2])


def joint_clock(node: Ints, time_s: Times) -> Ints:
    """One rising count of milliseconds for all series, with a long silence between two.

    So no check needs to know where a series ends, and integers keep every difference exact
    wherever a stretch begins.
    """
    time_ms = to_ms(time_s)
    steps = np.diff(time_ms, prepend=time_ms[:1]).clip(1, _APART_MS)
    steps[1:][node[1:] != node[:-1]] = _APART_MS
    return steps.cumsum()


def to_ms(time_s: Times) -> Ints:
    return np.rint(time_s * 1000).astype(np.int64)


def row_medians(table: Floats) -> Floats:
    """The median of each row's numbers, or 0. Many times quicker than `nanmedian`."""
    ordered, counts, rows = np.sort(table, axis=1), _counts(table), np.arange(len(table))
    middles = ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]
    return np.where(counts > 0, middles / 2, 0)


def row_quantiles(table: Floats, share: float) -> Floats:
    """The number in each row at or just below a quantile, or 0 if it has none."""
    counts = _counts(table)
    at = (share * (counts - 1)).astype(np.int64)
    return np.where(counts > 0, np.sort(table, axis=1)[np.arange(len(table)), at], 0)


def _counts(table: Floats) -> Ints:
    return (~np.isnan(table)).sum(axis=1)
