"""The store in one file: a compressed block of rows for each node and UTC day."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec
import numpy as np
import zstandard

from orchard_core.errors import ServerError
from orchard_core.wire import Health
from orchard_ingest.database import Database
from orchard_ingest.stores.rows import DAY_MS, ROW, Revision, Rows, Span

FILE_NAME = "readings.sqlite3"
VERSION = 1
SCHEMA = """
CREATE TABLE IF NOT EXISTS days (node TEXT, day INTEGER, rows BLOB, PRIMARY KEY (node, day));
CREATE TABLE IF NOT EXISTS nodes (node TEXT PRIMARY KEY, first_ms INTEGER, last_ms INTEGER);
CREATE TABLE IF NOT EXISTS sites (node TEXT PRIMARY KEY, site TEXT);
CREATE TABLE IF NOT EXISTS health (node TEXT PRIMARY KEY, message BLOB)
"""
WIDEN_NODE = """
INSERT INTO nodes VALUES (?, ?, ?) ON CONFLICT (node) DO UPDATE
SET first_ms = min(first_ms, excluded.first_ms), last_ms = max(last_ms, excluded.last_ms)
"""


class SqliteBackend:
    """A write reads the file inside its own transaction, so nothing needs to be remembered."""

    def __init__(self, directory: Path) -> None:
        self._writer = Database(directory / FILE_NAME, SCHEMA, VERSION)
        self._reader = Database(directory / FILE_NAME, SCHEMA, VERSION)  # Never waits for a write.

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def check(self) -> None:
        _owners(self._reader, [""])

    def writing(self, *, alongside: bool) -> AbstractContextManager[object]:
        return self._writer.transaction()

    def forget(self) -> None:
        pass

    def claim(self, sites: Mapping[str, str]) -> Mapping[str, str]:
        with self._writer.connection() as connection:
            connection.executemany("INSERT OR IGNORE INTO sites VALUES (?, ?)", sites.items())
        return _owners(self._writer, sites)

    def load(self, spans: Sequence[Span]) -> list[bytes]:
        return _whole_days(self._writer, spans)

    def save(self, revision: Revision) -> None:
        rows, times_ms = revision.after, revision.after["time_ms"]
        days = times_ms // DAY_MS
        opens = np.r_[True, (np.diff(revision.span_of_row) != 0) | (np.diff(days) != 0)]
        edges = np.r_[np.flatnonzero(opens), len(rows)]
        changed = np.logical_or.reduceat(
            revision.raw_changed | revision.cleaned_changed, edges[:-1]
        )
        compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        blocks, ranges = [], []
        for first, stop in zip(edges[:-1][changed], edges[1:][changed], strict=True):
            node = revision.spans[revision.span_of_row[first]].node
            blocks.append((node, int(days[first]), compress(rows[first:stop].tobytes())))
            ranges.append((node, int(times_ms[first]), int(times_ms[stop - 1])))
        with self._writer.connection() as connection:
            connection.executemany("INSERT OR REPLACE INTO days VALUES (?, ?, ?)", blocks)
            connection.executemany(WIDEN_NODE, ranges)

    def save_health(self, health: Mapping[str, Health]) -> None:
        messages = [(node, msgspec.json.encode(message)) for node, message in health.items()]
        with self._writer.connection() as connection:
            connection.executemany("INSERT OR REPLACE INTO health VALUES (?, ?)", messages)

    def owners(self, node_ids: Collection[str]) -> Mapping[str, str]:
        return _owners(self._reader, node_ids)

    def spans(self) -> list[Span]:
        with self._reader.connection() as connection:
            return [Span(*row) for row in connection.execute("SELECT * FROM nodes")]

    def read(self, span: Span) -> Rows:
        return np.frombuffer(_whole_days(self._reader, [span])[0], ROW)

    def health(self) -> dict[str, Health]:
        with self._reader.connection() as connection:
            messages = connection.execute("SELECT * FROM health").fetchall()
        return {node: msgspec.json.decode(message, type=Health) for node, message in messages}


def _owners(database: Database, node_ids: Collection[str]) -> dict[str, str]:
    query = "SELECT * FROM sites WHERE node IN (SELECT value FROM json_each(?))"
    with database.connection() as connection:
        return dict(connection.execute(query, [json.dumps(list(node_ids))]))


def _whole_days(database: Database, spans: Sequence[Span]) -> list[bytes]:
    query = "SELECT rows FROM days WHERE node = ? AND day BETWEEN ? AND ? ORDER BY day"
    with database.connection() as connection:
        found = [
            connection.execute(query, (node, start_ms // DAY_MS, end_ms // DAY_MS)).fetchall()
            for node, start_ms, end_ms in spans
        ]
    decompress = zstandard.ZstdDecompressor().decompress
    try:
        return [b"".join([decompress(block) for (block,) in blocks]) for blocks in found]
    except zstandard.ZstdError as error:
        raise ServerError(f"{database.path} is damaged ({error}). Restore a backup.") from None
