"""Which reports are due. Each slot that was served is kept, so no clock change repeats one."""

import sqlite3
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim

from orchard_app.settings import Schedule
from orchard_ingest.database import Database

MOST_LATE_REPORTS = 7  # After a longer outage, the first of these covers the rest of it.
SHORTEST_PERIOD = timedelta(hours=23)  # A day on which the clocks go forward.
LONGEST_PERIOD = timedelta(days=366)


class Period(NamedTuple):
    start: datetime
    end: datetime


def due_periods(
    database: Database, schedule: Schedule, zone: ZoneInfo, now: datetime
) -> list[Period]:
    """Oldest first. A new schedule starts from now, with no report for the past."""
    with database.transaction() as connection:
        # Slots in the future were served under a wrong clock, and must not block those before.
        (served_s,) = connection.execute(
            "SELECT max(time) FROM report_slots WHERE schedule = ? AND time <= ?",
            (schedule.name, now.timestamp()),
        ).fetchone()
        if served_s is None:
            mark_served(connection, schedule, now)
            return []
    served = datetime.fromtimestamp(served_s, UTC)
    slots = _slots_until(schedule, zone, now, MOST_LATE_REPORTS + 1)
    ends = list(takewhile(lambda slot: slot > served, slots[:-1]))
    starts = slots[1 : len(ends) + 1]
    if ends:
        starts[-1] = min(starts[-1], served)
    periods = [_bounded(start, end) for start, end in zip(starts, ends, strict=True)]
    return periods[::-1]


def mark_served(connection: sqlite3.Connection, schedule: Schedule, slot: datetime) -> bool:
    """False if another server on this folder got there first."""
    row = (schedule.name, slot.timestamp())
    return bool(
        connection.execute("INSERT OR IGNORE INTO report_slots VALUES (?, ?)", row).rowcount
    )


def _slots_until(schedule: Schedule, zone: ZoneInfo, now: datetime, count: int) -> list[datetime]:
    """Latest first. A time that the clocks skip fires just after; one they repeat, once."""
    # Start an hour ahead, as a repeated hour's slot may be past although the clock reads earlier.
    ahead = (now + timedelta(hours=1, seconds=1)).astimezone(zone)
    slots = (slot.astimezone(UTC) for slot in CronSim(schedule.cron_expression, ahead, True))
    return list(islice((slot for slot in slots if slot <= now), count))


def _bounded(start: datetime, end: datetime) -> Period:
    length = end - start if end - start >= SHORTEST_PERIOD else timedelta(days=1)
    return Period(end - min(length, LONGEST_PERIOD), end)
