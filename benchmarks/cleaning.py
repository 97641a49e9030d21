"""Cleaning speed beside ioos_qc's range, spike and flat-line tests, on simulated weather.

Needs the `bench` extra. Peak memory is what the call allocates.
"""

import tracemalloc
from collections.abc import Callable

import numpy as np
import pandas as pd
from ioos_qc import qartod

from benchmarks.measure import median_seconds, show
from orchard_ingest.cleaning import LOOK_AHEAD_S, LOOK_BACK_S, clean_arrays
from orchard_ingest.cleaning.frames import clean_frame, to_readings
from orchard_ingest.cleaning.jumps import SIGMAS
from orchard_ingest.cleaning.limits import LIMITS
from tests.stream_data import weather

YEAR_ROWS = 52_560
LIVE_ROWS = (LOOK_BACK_S + LOOK_AHEAD_S) // 600 + 1


def ioos_flags(wide: pd.DataFrame) -> None:
    times = wide.index.to_numpy("datetime64[ns]")
    for quantity, column in wide.items():
        limits, values = LIMITS[str(quantity)], column.to_numpy()
        jump, flat_s = SIGMAS * limits.sigma_floor, int(limits.stuck_hours * 3600)
        qartod.gross_range_test(values, (limits.low, limits.high))
        qartod.spike_test(values, jump, jump)
        qartod.flat_line_test(values, times, flat_s, flat_s, tolerance=0.001)


def peak_mb(job: Callable[[], object]) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def record(years: int) -> None:
    wide = weather(years * YEAR_ROWS)
    values = int(wide.count().sum())
    show(
        f"clean_frame, {years} node-years: flags, fills and table",
        values / median_seconds(lambda: clean_frame(wide)),
        "values/s",
        peer=("ioos_qc", values / median_seconds(lambda: ioos_flags(wide), repeats=3)),
        peak_mb=peak_mb(lambda: clean_frame(wide)),
    )


def live(nodes: int) -> None:
    """One new reading from each node, with the day of readings that it takes to judge it."""
    _, time_s, raw = to_readings(weather(2 * nodes * LIVE_ROWS))
    rows = nodes * LIVE_ROWS
    batch = np.repeat(np.arange(nodes), LIVE_ROWS), time_s[:rows], raw[:rows]
    show(
        f"clean_arrays, a live reading from each of {nodes:,} nodes",
        nodes / median_seconds(lambda: clean_arrays(*batch)),
        "readings/s",
        peak_mb=peak_mb(lambda: clean_arrays(*batch)),
    )


if __name__ == "__main__":
    for years in (1, 10):
        record(years)
    for nodes in (200, 2_000):
        live(nodes)
