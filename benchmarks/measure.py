"""Timing, peak memory and the one line that every benchmark prints."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    peak_mb: float


def run_command(command: Sequence[str | Path], output: Path = Path(os.devnull)) -> Run:
    """Time a whole process, which must succeed."""
    with output.open("wb") as printed:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=printed, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Run(seconds, usage.ru_maxrss / 1024)


def median_seconds(job: Callable[[], object], repeats: int = 5) -> float:
    """The median time of a call, after one call to warm up."""
    job()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def show(
    job: str,
    ours: float,
    unit: str,
    *,
    peer: tuple[str, float] | None = None,
    peak_mb: float | None = None,
) -> None:
    """Print a result. Beside a peer, give both as rates, so that a higher ratio is better."""
    line = f"{job:58} {_rounded(ours):>11} {unit}"
    if peer:
        name, rate = peer
        line += f" | {name} {_rounded(rate)} | {ours / rate:.2f}x"
    if peak_mb is not None:
        line += f" | peak {peak_mb:.0f} MB"
    print(line, flush=True)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
