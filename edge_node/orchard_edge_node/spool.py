"""Readings that wait for their receipt. A failing disk never stops sampling or sending."""

import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from orchard_core.wire import Reading
from orchard_edge_node.spool_file import Row, SeqRange, SpoolFile, is_damage
from orchard_sensors.base import Values

SPOOL_FILE = "spool.sqlite"
MOST_UNWRITTEN = 2_016  # Two weeks at ten minutes, held in memory while the disk refuses them.
COUNTER_DIGITS = 6
TO_SALVAGE, SALVAGED = "salvaging-", "damaged-"


class Batch(NamedTuple):
    boot: str
    bodies: dict[int, msgspec.Raw]  # Each reading as JSON, by `seq`.


class Spool:
    """Changes gather in memory until `flush`, so a reading and its deletion share one write.

    Each start is a new `boot` on the wire: a counter, which orders the file, and a random part,
    so that a number is never used twice even if the file is lost. The `kernel_boot` outlasts a
    restart of the daemon, and so can still date readings taken before the clock was set.
    """

    def __init__(self, directory: Path, kernel_boot: str, capacity: int) -> None:
        self.dropped = 0
        self.faults: dict[str, str] = {}
        self._path = directory / SPOOL_FILE
        self._kernel_boot = kernel_boot
        self._capacity = capacity
        self._file: SpoolFile | None = None
        self._taken: dict[str, int] = {}  # Boot -> the last `seq` handed out, oldest first.
        self._unwritten: dict[int, Row] = {}
        self._deletions: list[SeqRange] = []
        self._boot_times: dict[str, float] = {}  # Kernel boot -> its Unix time.
        self._new_boot_times: dict[str, float] = {}
        self._last_seq = 0
        self.flush()
        counter = 0
        with suppress(ValueError):
            counter = int(max(self._taken)[:COUNTER_DIGITS], 16) + 1
        self.boot = f"{counter:0{COUNTER_DIGITS}x}{secrets.token_hex(4)}"
        self._taken[self.boot] = 0

    @property
    def depth(self) -> int:
        on_disk = self._file.count if self._file else 0
        deleted = sum(last - first + 1 for _, first, last in self._deletions)
        return max(on_disk - deleted, 0) + len(self._unwritten)

    @property
    def booted_at_s(self) -> float | None:
        """The Unix time of this kernel boot, if the clock has been set during it."""
        return self._boot_times.get(self._kernel_boot)

    def date_boot(self, booted_at_s: float) -> None:
        """Only the first call counts, so a reading is never sent with two different times."""
        if self.booted_at_s is None:
            self._new_boot_times = {self._kernel_boot: booted_at_s}
            self._boot_times |= self._new_boot_times
            self.flush()

    def append(self, values: Values, time: float, undated_uptime_s: float | None = None) -> None:
        """With `undated_uptime_s`, `time` is a guess and the reading waits for `date_boot`."""
        seq = self._last_seq = self._last_seq + 1
        undated = undated_uptime_s is not None
        body = _as_json(Reading(seq, time, **values, time_uncertain=undated))
        kernel_boot = self._kernel_boot if undated else None
        self._unwritten[seq] = Row(self.boot, seq, body, kernel_boot, undated_uptime_s)
        if len(self._unwritten) > MOST_UNWRITTEN:
            del self._unwritten[next(iter(self._unwritten))]
            self.dropped += 1

    def take(self, limit: int) -> Batch | None:
        """The oldest readings not yet handed out by this process. They stay until `remove`."""
        for boot in list(self._taken):
            while rows := self._read(boot, limit):
                taken_before = self._taken[boot]
                if bodies := dict(self._hand_out(boot, rows)):
                    return Batch(boot, bodies)
                if self._taken[boot] == taken_before:
                    break  # They wait for the clock.
            if rows == {} and boot != self.boot:
                del self._taken[boot]
        return None

    def remove(self, boot: str, seqs: Iterable[int]) -> None:
        for seq in seqs:
            if boot == self.boot and seq in self._unwritten:
                del self._unwritten[seq]
            elif self._deletions and self._deletions[-1][::2] == (boot, seq - 1):
                self._deletions[-1] = (boot, self._deletions[-1][1], seq)
            else:
                self._deletions.append((boot, seq, seq))

    def flush(self) -> None:
        with self._surviving_the_disk():
            self._file = self._file or self._open()
            self.dropped += self._file.write(
                self._unwritten.values(), self._deletions, self._new_boot_times, self._capacity
            )
            self._unwritten, self._deletions, self._new_boot_times = {}, [], {}
            self.faults.pop("disk", None)

    def close(self) -> None:
        self.flush()
        if self._file:
            self._file.close()

    def _open(self) -> SpoolFile:
        file = SpoolFile(self._path)
        try:
            self._salvage_into(file)
            self._taken = dict.fromkeys(file.boots(), 0) | self._taken
            self._boot_times |= file.boot_times()
        except (sqlite3.Error, OSError):
            file.close()
            raise
        return file

    def _read(self, boot: str, limit: int) -> dict[int, Row | None] | None:
        """None when the disk may hold more than it shows now."""
        after_seq, rows = self._taken[boot], None
        with self._surviving_the_disk():
            rows = self._file.read(boot, after_seq, limit) if self._file else None
        if boot == self.boot and not rows:
            unwritten = ((seq, row) for seq, row in self._unwritten.items() if seq > after_seq)
            return dict(islice(unwritten, limit))
        return rows

    def _hand_out(
        self, boot: str, rows: dict[int, Row | None]
    ) -> Iterator[tuple[int, msgspec.Raw]]:
        for seq, row in rows.items():
            if row is None:
                self.dropped += 1
                self.remove(boot, [seq])
            elif row.kernel_boot == self._kernel_boot and self.booted_at_s is None:
                return
            else:
                yield seq, self._dated(row)
            self._taken[boot] = seq

    def _dated(self, row: Row) -> msgspec.Raw:
        if row.uptime_s is None or row.kernel_boot not in self._boot_times:
            return row.body
        reading = msgspec.json.decode(row.body, type=Reading)
        reading.time = round(self._boot_times[row.kernel_boot] + row.uptime_s)
        reading.time_uncertain = False
        return _as_json(reading)

    @contextmanager
    def _surviving_the_disk(self) -> Iterator[None]:
        try:
            try:
                yield
            except sqlite3.Error as error:
                if not is_damage(error):
                    raise
                self._replace_damaged_file()
        except (sqlite3.Error, OSError) as error:
            self.faults["disk"] = f"Can't use {self._path} ({error}). Readings wait in memory."

    def _replace_damaged_file(self) -> None:
        if self._file:
            self._file.close()
            self._file = None
        _move(self._path, self._path.with_name(f"{TO_SALVAGE}{secrets.token_hex(4)}.sqlite"))
        self._file = self._open()
        self._new_boot_times = dict(self._boot_times)

    def _salvage_into(self, file: SpoolFile) -> None:
        """A damaged file is renamed only once done with, so a power cut just starts this again."""
        for damaged in self._path.parent.glob(f"{TO_SALVAGE}*.sqlite"):
            count_before = file.count
            try:
                file.salvage(damaged, self._capacity)
            except (sqlite3.OperationalError, OSError) as error:
                outcome = f"Salvaging {damaged} failed ({error}); the next start tries again."
            else:
                kept = damaged.with_name(damaged.name.replace(TO_SALVAGE, SALVAGED))
                _move(damaged, kept)
                outcome = f"{file.count - count_before} readings were saved from {kept}."
            self.faults["spool"] = f"The spool was damaged, and is set aside. {outcome}"


def _move(database: Path, target: Path) -> None:
    with suppress(FileNotFoundError):
        Path(f"{database}-wal").rename(f"{target}-wal")
    database.rename(target)


def _as_json(reading: Reading) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(reading))
