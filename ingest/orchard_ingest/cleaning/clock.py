"""One integer time line for many series, so that no check needs to know where a series ends."""

import numpy as np

from orchard_ingest.cleaning.series import Ints, Mask, Times

MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS


def joint_clock(node: Ints, time_s: Times) -> Ints:
    """Milliseconds that only rise, with a day's silence, beyond any check's sight, between series.

    Integers keep every difference exact, wherever a stretch begins.
    """
    time_ms = to_ms(time_s)
    steps = np.diff(time_ms, prepend=time_ms[:1]).clip(1, DAY_MS)
    steps[1:][node[1:] != node[:-1]] = DAY_MS
    return steps.cumsum()


def to_ms(time_s: Times) -> Ints:
    return np.rint(time_s * 1000).astype(np.int64)


def spread(firsts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every index of each range(first, stop), and the number of the range that it came from."""
    counts = stops - firsts
    owners = np.repeat(np.arange(len(counts)), counts)
    return np.arange(len(owners)) + (stops - counts.cumsum())[owners], owners


def runs(mask: Mask) -> tuple[Ints, Ints]:
    """The first index and the stop of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]
