"""The SQLite file behind the records, the schedule and the outbox."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from orchard_core.errors import InputError

DATABASE_FILE = "records.sqlite3"
FORMAT_VERSION = 1
_BUSY_TIMEOUT_S = 30

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS samples (
    id TEXT PRIMARY KEY,
    block TEXT NOT NULL,
    time REAL NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS samples_by_block ON samples (block, time);

CREATE TABLE IF NOT EXISTS diagnoses (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    content_hash TEXT NOT NULL,
    finding INTEGER NOT NULL,
    block TEXT NOT NULL,
    sample_id TEXT,
    time REAL NOT NULL,
    recorded_at REAL NOT NULL,
    review TEXT,
    status TEXT NOT NULL,  -- This and the next two repeat `current`, for counting.
    severity_pct REAL,
    diseases TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 1,
    exported_revision INTEGER NOT NULL DEFAULT 0,
    source BLOB NOT NULL,
    by_model BLOB NOT NULL,
    current BLOB NOT NULL,
    UNIQUE (content_hash, finding)
);
CREATE INDEX IF NOT EXISTS diagnoses_by_block
    ON diagnoses (block, time, sample_id, status, severity_pct, diseases);
CREATE INDEX IF NOT EXISTS diagnoses_by_time ON diagnoses (time);
CREATE INDEX IF NOT EXISTS diagnoses_by_sample ON diagnoses (sample_id);
CREATE INDEX IF NOT EXISTS diagnoses_to_export ON diagnoses (id)
    WHERE revision > exported_revision;

CREATE TABLE IF NOT EXISTS report_slots (
    schedule TEXT NOT NULL,
    time REAL NOT NULL,
    PRIMARY KEY (schedule, time)
);
CREATE TABLE IF NOT EXISTS events (
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS events_by_subject ON events (kind, subject, end);
CREATE TABLE IF NOT EXISTS outbox (
    id INTEGER PRIMARY KEY,
    recipient TEXT NOT NULL,
    message BLOB NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    tried_at REAL NOT NULL DEFAULT 0
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Database:
    """Each outermost use opens its own connection, so threads and processes can share the file."""

    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.path = directory / DATABASE_FILE
        self._open = threading.local()
        with self.reading() as connection:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{self.path} has format {version}, and this Orchardwatch reads up to "
                    f"{FORMAT_VERSION}. Upgrade Orchardwatch."
                )
            if version == 0:
                connection.executescript(_SCHEMA)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A connection. Many small reads are quicker inside one such block."""
        if outer := getattr(self._open, "connection", None):
            yield outer
            return
        try:
            connection = sqlite3.connect(self.path, _BUSY_TIMEOUT_S, isolation_level=None)
            with closing(connection):
                self._open.connection = connection
                yield connection
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path} can't be used: {error}.") from error
        finally:
            self._open.connection = None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that is on disk when the block ends, or undone if it raises."""
        with self.reading() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection
