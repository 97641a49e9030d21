"""The SQLite file behind the records, the schedule and the outbox."""

from pathlib import Path

from orchard_ingest.database import Database

DATABASE_FILE = "records.sqlite3"
FORMAT_VERSION = 1

# InfluxDB lacks a row's latest state while its revision is ahead of the exported one.
_EXPORT_COLUMNS = """revision INTEGER NOT NULL DEFAULT 1,
    exported_revision INTEGER NOT NULL DEFAULT 0,
    exported_ms INTEGER"""

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS samples (
    id TEXT PRIMARY KEY,
    block TEXT NOT NULL,
    time REAL NOT NULL,
    body BLOB NOT NULL,
    {_EXPORT_COLUMNS}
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
    {_EXPORT_COLUMNS},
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
CREATE TRIGGER IF NOT EXISTS photo_added AFTER INSERT ON diagnoses BEGIN
    UPDATE samples SET revision = revision + 1 WHERE id = new.sample_id;
END;
CREATE TRIGGER IF NOT EXISTS photo_changed AFTER UPDATE OF revision ON diagnoses BEGIN
    UPDATE samples SET revision = revision + 1 WHERE id IN (old.sample_id, new.sample_id);
END;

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
)
"""


def open_database(directory: Path) -> Database:
    return Database(directory / DATABASE_FILE, _SCHEMA, FORMAT_VERSION)
