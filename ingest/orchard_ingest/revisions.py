"""Marks in InfluxDB that say which old readings changed, so that their summaries are made again.

A mark stands for one node and 30 days. Whoever stores readings gives it a new `stamp`; whoever
summarises them copies that to `summarised`. No two clocks have to agree, and no crash loses one.
"""

import secrets
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from orchard_ingest.influx import Influx, line

_DAY_MS = 86_400_000
RECENT_MS = 3 * _DAY_MS  # This close to now, summaries are remade anyway, so no mark is needed.
MARK_MS = 30 * _DAY_MS


class Mark(NamedTuple):
    node: str
    end_ms: int  # Its time is its end, so it never falls out of retention before its readings.
    stamp: str


def mark_lines(spans: Iterable[tuple[str, int, int]]) -> list[str]:
    """Points to write once the readings of these (node, start_ms, end_ms) are stored."""
    now_ms, stamp = time.time() * 1000, secrets.token_hex(8)
    return [
        _line(node, (number + 1) * MARK_MS, stamp=stamp, summarised="no")
        for node, start_ms, end_ms in spans
        if start_ms < now_ms - RECENT_MS or end_ms > now_ms + RECENT_MS
        for number in range(start_ms // MARK_MS, end_ms // MARK_MS + 1)
    ]


def open_marks(influx: Influx) -> list[Mark]:
    rows = influx.query("SELECT stamp FROM revised WHERE stamp != summarised GROUP BY node")
    return [Mark(row["node"], row["time"], row["stamp"]) for row in rows]


def close_marks(influx: Influx, marks: Iterable[Mark]) -> None:
    influx.write(_line(node, end_ms, summarised=stamp) for node, end_ms, stamp in marks)


def _line(node: str, end_ms: int, **fields: str) -> str:
    return line("revised", {"node": node}, fields, datetime.fromtimestamp(end_ms / 1000, UTC))
