"""A versioned SQLite file that threads and processes can share."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchard_core.errors import ServerError

BUSY_TIMEOUT_S = 30


class Database:
    """One connection. What a transaction wrote survives a power cut once it ends."""

    def __init__(self, path: Path, schema: str, version: int) -> None:
        self.path = path
        self._lock = threading.RLock()
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._explained():
            self._connection = sqlite3.connect(
                path, BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False
            )
            (found,) = self._connection.execute("PRAGMA user_version").fetchone()
            if found > version:
                self._connection.close()
                raise ServerError(f"{path} was written by a newer Orchardwatch. Upgrade this one.")
            self._connection.execute("PRAGMA synchronous = FULL")
            if not found:
                self._connection.executescript(
                    f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {schema};"
                    f"PRAGMA user_version = {version}; COMMIT"
                )

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained():
            yield self._connection

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.connection() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise ServerError(f"{self.path} can't be used: {error}.") from error
