"""Messages that could not be used, kept on disk with the reason."""

import hashlib
import logging
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from orchard_core.errors import UsageError
from orchard_ingest.database import Database

FILE_NAME = "set-aside.sqlite3"
VERSION = 1
SCHEMA = """
CREATE TABLE IF NOT EXISTS messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB UNIQUE,
    time_s REAL, topic TEXT, reason TEXT, payload BLOB
)
"""
KEEP = """
INSERT INTO messages (digest, time_s, topic, reason, payload) VALUES (?, ?, ?, ?, ?)
ON CONFLICT (digest) DO UPDATE SET reason = excluded.reason
"""
BYTES_USED = """
SELECT (page_count - freelist_count) * page_size
FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
KAFKA_PREFIX = "kafka:"  # Marks the topic of a Kafka record; the others are MQTT messages.
LIMIT_BYTES = 2**30
WARN_EVERY_S = 60
WARNINGS_A_PERIOD = 10

log = logging.getLogger(__name__)


class Unusable(NamedTuple):
    topic: str
    payload: bytes
    reason: str


class Entry(NamedTuple):
    id: int
    time: datetime
    topic: str
    size_bytes: int
    reason: str


class SetAside:
    """A message sent twice is kept once. Past `LIMIT_BYTES`, the oldest are dropped."""

    def __init__(self, directory: Path) -> None:
        self._database = Database(directory / FILE_NAME, SCHEMA, VERSION)
        self._period = self._warnings = 0

    def close(self) -> None:
        self._database.close()

    def __len__(self) -> int:
        with self._database.connection() as connection:
            return connection.execute("SELECT count(*) FROM messages").fetchone()[0]

    def keep(self, messages: Sequence[Unusable]) -> None:
        """They are on disk when this returns."""
        if not messages:
            return
        with self._database.transaction() as connection:
            while connection.execute(BYTES_USED).fetchone()[0] > LIMIT_BYTES:
                oldest = "DELETE FROM messages WHERE id = (SELECT min(id) FROM messages)"
                if not connection.execute(oldest).rowcount:
                    break
                self._warn(f"{self._database.path} is full; its oldest message was dropped.")
            for topic, payload, reason in messages:
                digest = hashlib.sha256(topic.encode() + b"\0" + payload).digest()
                connection.execute(KEEP, (digest, time.time(), topic, reason, payload))
                self._warn(f"Set aside a message on {topic!r}: {reason}")

    def entries(self) -> list[Entry]:
        query = "SELECT id, time_s, topic, length(payload), reason FROM messages ORDER BY id"
        with self._database.connection() as connection:
            rows = connection.execute(query).fetchall()
        return [Entry(id_, datetime.fromtimestamp(at, UTC), *rest) for id_, at, *rest in rows]

    def get(self, entry_id: int) -> Unusable:
        query = "SELECT topic, payload, reason FROM messages WHERE id = ?"
        with self._database.connection() as connection:
            if row := connection.execute(query, [entry_id]).fetchone():
                return Unusable(*row)
        raise UsageError(
            f"No set-aside message has the id {entry_id}. `set-aside list` shows them."
        )

    def drop(self, entry_id: int) -> None:
        with self._database.transaction() as connection:
            connection.execute("DELETE FROM messages WHERE id = ?", [entry_id])

    def _warn(self, text: str) -> None:
        if (period := int(time.monotonic() // WARN_EVERY_S)) != self._period:
            self._period, self._warnings = period, 0
        self._warnings += 1
        if self._warnings <= WARNINGS_A_PERIOD:
            log.warning("%s", text)
        elif self._warnings == WARNINGS_A_PERIOD + 1:
            log.warning("More are being set aside; `orchard set-aside list` shows them all.")
