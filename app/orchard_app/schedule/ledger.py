"""The events that need no further alert: those announced, and those that came by import."""

import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

from orchard_app.records.database import open_database

_IMPORT = "import"
_OVERLAPS = "kind = ?1 AND subject = ?2 AND end >= ?3 AND start <= ?4"


def note_event(
    connection: sqlite3.Connection, kind: str, subject: str, start: datetime, end: datetime
) -> bool:
    """True if the event is new. Late readings move its edges, so any overlap is the same event."""
    row = (kind, subject, start.timestamp(), end.timestamp())
    grown = connection.execute(
        f"UPDATE events SET start = min(start, ?3), end = max(end, ?4) WHERE {_OVERLAPS}", row
    )
    if not grown.rowcount:
        connection.execute("INSERT INTO events VALUES (?, ?, ?, ?)", row)
    return not grown.rowcount


def note_import(directory: Path, node: str, start: datetime, end: datetime) -> None:
    """Call before storing a file's readings, so that the history in them alerts nobody."""
    with closing(open_database(directory)) as database, database.transaction() as connection:
        note_event(connection, _IMPORT, node, start, end)


def was_imported(connection: sqlite3.Connection, node: str, time: datetime) -> bool:
    row = (_IMPORT, node, time.timestamp(), time.timestamp())
    return bool(connection.execute(f"SELECT 1 FROM events WHERE {_OVERLAPS}", row).fetchone())
