import os
import random
import resource
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchard_core.errors import InputError
from orchard_edge_node.spool import MOST_UNWRITTEN, SPOOL_FILE, Spool
from tests.edge_node.parts import START_S, fill, take_all

YEAR = 52_560
PAGE_BYTES = 4096


def opened(directory, capacity=600_000):
    return Spool(directory, "kernel", capacity)


def filled_file(directory, count):
    with closing(opened(directory)) as spool:
        fill(spool, count)
    return directory / SPOOL_FILE


@contextmanager
def disk_full():
    """No file of this process can be written."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_year_fits_in_little_room(tmp_path):
    assert filled_file(tmp_path, YEAR).stat().st_size < 20e6
    with closing(opened(tmp_path)) as spool:
        assert [reading["seq"] for reading in take_all(spool)] == list(range(1, YEAR + 1))
        assert spool.dropped == 0


def test_beyond_its_capacity_the_oldest_go_and_are_counted(tmp_path):
    filled_file(tmp_path, 8)
    with closing(opened(tmp_path, capacity=10)) as spool:
        fill(spool, 5)
        assert (spool.depth, spool.dropped) == (10, 3)
        assert [reading["seq"] for reading in take_all(spool)] == [4, 5, 6, 7, 8, 1, 2, 3, 4, 5]


def test_a_reading_and_its_deletion_cost_the_card_one_page(tmp_path):
    with closing(opened(tmp_path)) as spool:
        log = tmp_path / f"{SPOOL_FILE}-wal"
        size_before = log.stat().st_size
        for _ in range(144):
            fill(spool, 1)
            spool.remove(spool.boot, spool.take(500).bodies)
        assert log.stat().st_size - size_before <= 144 * (PAGE_BYTES + 24)


def test_on_a_full_disk_readings_wait_in_memory_and_are_still_sent(tmp_path):
    with closing(opened(tmp_path)) as spool:
        fill(spool, 3)
        with disk_full():
            fill(spool, 4)
            sent = [reading["seq"] for reading in take_all(spool)]
            spool.remove(spool.boot, [1, 2, 4])
            spool.flush()
        assert sent == [1, 2, 3, 4, 5, 6, 7]
        assert spool.depth == 4 and "wait in memory" in spool.faults["disk"]
        spool.flush()
        assert spool.faults == {}
    with closing(opened(tmp_path)) as spool:
        assert [reading["seq"] for reading in take_all(spool)] == [3, 5, 6, 7]


@pytest.mark.parametrize("earlier", [0, 5])
def test_starting_on_a_full_disk_loses_nothing_and_bounds_memory(tmp_path, earlier):
    if earlier:
        filled_file(tmp_path, earlier)
    with disk_full():
        spool = opened(tmp_path)
        fill(spool, MOST_UNWRITTEN + 10)
    spool.flush()
    assert (len(take_all(spool)), spool.dropped) == (earlier + MOST_UNWRITTEN, 10)
    assert not list(tmp_path.glob("damaged*"))
    spool.close()


@pytest.mark.parametrize(
    ("damage", "least_saved"),
    [
        (lambda data: bytes(len(data)), 0),
        (lambda data: random.Random(0).randbytes(len(data)), 0),
        (lambda data: data[: len(data) // 2], 400),
        (lambda data: data[:40_960] + bytes(4096) + data[45_056:], 950),
        (lambda data: bytes(8192) + data[8192:], 950),
    ],
    ids=["zeros", "noise", "cut short", "a hole", "no header or index"],
)
def test_a_damaged_file_is_set_aside_salvaged_and_reported(tmp_path, damage, least_saved):
    path = filled_file(tmp_path, 1000)
    path.write_bytes(damaged := damage(path.read_bytes()))
    with closing(opened(tmp_path)) as spool:
        saved = take_all(spool)
        assert len(saved) >= least_saved
        assert all(reading["time"] == START_S + 600 * (reading["seq"] - 1) for reading in saved)
        assert f"{len(saved)} readings were saved" in spool.faults["spool"]
        assert next(tmp_path.glob("damaged-*.sqlite")).read_bytes() == damaged
        fill(spool, 1)
    with closing(opened(tmp_path)) as spool:
        assert (spool.depth, spool.faults) == (len(saved) + 1, {})


def test_a_salvage_that_is_cut_short_is_done_at_the_next_start(tmp_path):
    path = filled_file(tmp_path, 1000)
    path.write_bytes(bytes(100) + path.read_bytes()[100:])
    with disk_full():
        opened(tmp_path).close()
    with closing(opened(tmp_path)) as spool:
        assert len(take_all(spool)) == 1000


def test_damage_while_running_is_survived(tmp_path):
    path = filled_file(tmp_path, 3000)
    with closing(opened(tmp_path)) as spool:
        with path.open("r+b") as file:
            os.pwrite(file.fileno(), bytes(PAGE_BYTES), 80 * PAGE_BYTES)
        fill(spool, 5)
        readings = take_all(spool) + take_all(spool)
        assert len(readings) > 2950 and "damaged" in spool.faults["spool"]
        assert [each["seq"] for each in readings if each["boot"] == spool.boot] == [1, 2, 3, 4, 5]


def test_a_changed_digit_is_dropped_rather_than_sent(tmp_path):
    path = filled_file(tmp_path, 3)
    path.write_bytes(path.read_bytes().replace(b"18.4", b"13.4", 1))
    with closing(opened(tmp_path)) as spool:
        assert [reading["air_temp_c"] for reading in take_all(spool)] == [18.4, 18.4]
        assert (spool.depth, spool.dropped) == (2, 1)


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(filled_file(tmp_path, 3))) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="newer orchard-node"):
        opened(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [SPOOL_FILE]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.sampled_from(["append", "flush", "take", "receipt", "restart"]), max_size=30))
def test_a_reading_leaves_only_on_its_receipt(steps):
    with tempfile.TemporaryDirectory() as directory:
        spool, taken, owed, appended = opened(Path(directory)), [], set(), 0
        for step in steps:
            if step == "append":
                appended += 1
                spool.append({"air_temp_c": 1.0}, START_S)
                owed.add((spool.boot, appended))
            elif step == "flush":
                spool.flush()
            elif step == "take" and (batch := spool.take(2)):
                taken += [(batch.boot, seq) for seq in batch.bodies]
            elif step == "receipt" and taken:
                boot, seq = taken.pop()
                spool.remove(boot, [seq])
                owed.remove((boot, seq))
            elif step == "restart":
                spool.close()
                spool, taken, appended = opened(Path(directory)), [], 0
            assert spool.depth == len(owed)
        rest = [(reading["boot"], reading["seq"]) for reading in take_all(spool)]
        assert sorted(taken + rest) == sorted(owed)
        spool.close()
