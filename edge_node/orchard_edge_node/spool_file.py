"""The SQLite file under the spool."""

import re
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from orchard_core.errors import InputError

FORMAT_VERSION = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE readings (boot TEXT, seq INTEGER, record BLOB, PRIMARY KEY (boot, seq)) WITHOUT ROWID;
CREATE TABLE clock (kernel_boot TEXT PRIMARY KEY, booted_at_s REAL) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
# The exclusive lock keeps a second daemon out, and lets the log work without a mapped file.
PRAGMAS = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA cache_size = -128;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = OFF;
PRAGMA journal_size_limit = 4194304;
"""
# A record proves itself. SQLite notices a broken page but not a changed digit, and once its
# index is broken, records can still be picked out of the raw bytes.
LONGEST_RECORD = 900
RECORD = re.compile(rb"\x1e([0-9a-f]{8})(\[[ -~]{1,%d})\n" % LONGEST_RECORD)
SALVAGE_CHUNK_BYTES = 1 << 18

SeqRange = tuple[str, int, int]  # Boot, first and last.


class Row(NamedTuple):
    boot: str
    seq: int
    body: msgspec.Raw  # The reading as JSON.
    kernel_boot: str | None = None  # This and the uptime are kept when the clock was not set.
    uptime_s: float | None = None


def _sealed(row: Row) -> bytes:
    text = msgspec.json.encode(row)
    return b"\x1e%08x%s\n" % (zlib.crc32(text), text)


def _unsealed(record: re.Match[bytes] | None) -> Row | None:
    if record and int(record[1], 16) == zlib.crc32(record[2]):
        return msgspec.json.decode(record[2], type=Row)
    return None


def is_damage(error: sqlite3.Error) -> bool:
    """As against a disk that is full or failing, which may pass."""
    return not isinstance(error, sqlite3.OperationalError) or _code(error) == sqlite3.SQLITE_ERROR


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF


class SpoolFile:
    """Methods raise sqlite3.Error. Every write is one transaction, synced to disk."""

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, timeout=2)
        try:
            self._prepare(path)
            self.count: int = self._db.execute("SELECT count(*) FROM readings").fetchone()[0]
        except (sqlite3.Error, InputError):
            self._db.close()
            raise

    def _prepare(self, path: Path) -> None:
        try:
            self._db.executescript(PRAGMAS)
        except sqlite3.Error as error:
            if _code(error) == sqlite3.SQLITE_BUSY:
                raise InputError(f"Another orchard-node is using {path}.") from None
            raise
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer orchard-node. Upgrade this one.")
        if version == 0:
            self._db.executescript(SCHEMA)
        if self._db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise sqlite3.DatabaseError("the file fails its integrity check")

    def boots(self) -> list[str]:
        rows = self._db.execute("SELECT DISTINCT boot FROM readings ORDER BY boot")
        return [boot for (boot,) in rows]

    def boot_times(self) -> dict[str, float]:
        return dict(self._db.execute("SELECT * FROM clock"))

    def read(self, boot: str, after_seq: int, limit: int) -> dict[int, Row | None]:
        """By `seq`, in order. None stands for a record that is spoilt."""
        found = self._db.execute(
            "SELECT seq, CAST(record AS BLOB) FROM readings "
            "WHERE boot = ? AND seq > ? ORDER BY seq LIMIT ?",
            (boot, after_seq, limit),
        )
        return {seq: _unsealed(RECORD.fullmatch(record or b"")) for seq, record in found}

    def write(
        self,
        rows: Iterable[Row],
        deletions: Iterable[SeqRange],
        boot_times: dict[str, float],
        capacity: int,
    ) -> int:
        """Returns how many of the oldest readings had to go to stay within `capacity`."""
        with self._db as db:
            count = self.count
            delete = "DELETE FROM readings WHERE boot = ? AND seq BETWEEN ? AND ?"
            count -= db.executemany(delete, deletions).rowcount
            insert = "INSERT OR IGNORE INTO readings VALUES (?, ?, ?)"
            count += db.executemany(insert, ((r.boot, r.seq, _sealed(r)) for r in rows)).rowcount
            db.executemany("INSERT OR IGNORE INTO clock VALUES (?, ?)", boot_times.items())
            if excess := max(count - capacity, 0):
                oldest_kept = "SELECT boot, seq FROM readings ORDER BY boot, seq LIMIT 1 OFFSET ?"
                db.execute(f"DELETE FROM readings WHERE (boot, seq) < ({oldest_kept})", (excess,))
        self.count = count - excess
        return excess

    def salvage(self, damaged: Path, capacity: int) -> None:
        """Take in what another spool file still holds. Some of it may have been sent before."""
        for path in (damaged, Path(f"{damaged}-wal")):
            if path.exists():
                self.write(_carved_rows(path), [], {}, capacity)
        with closing(sqlite3.connect(damaged)) as source, suppress(sqlite3.Error):
            source.execute("PRAGMA writable_schema = ON")  # Lets a truncated file open.
            self.write([], [], dict(source.execute("SELECT * FROM clock")), capacity)

    def close(self) -> None:
        self._db.close()


def _carved_rows(path: Path) -> Iterator[Row]:
    window = b""
    with path.open("rb") as file:
        while chunk := file.read(SALVAGE_CHUNK_BYTES):
            window = window[-2 * LONGEST_RECORD :] + chunk
            yield from filter(None, map(_unsealed, RECORD.finditer(window)))
