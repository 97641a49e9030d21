"""Plan the readings and the faults from a seed, run them, and compare the store with a file."""

import itertools
import json
import math
import random
import subprocess
import time
from collections import Counter
from contextlib import closing
from typing import NamedTuple

from orchard_core.errors import ServerError
from orchard_ingest.influx import Influx
from orchard_ingest.stream.kafka.topic import Topic
from orchard_ingest.stream.set_aside import SetAside
from tests.faults.node import write_count
from tests.faults.orchard import Orchard
from tests.services import wait_until
from tests.services.stage import ORCHARD
from tests.stream_data import assert_cleaned_series, weather, wire_readings

ORDERS = ("in-order", "duplicated", "late", "shuffled")
FAULTS_A_ROUND = 5  # They overlap. Between rounds, readings must flow again.
FREEZE_EVERY_ROUNDS = 6
RECOVERY_S = 240


class Outcome(NamedTuple):
    readings: int
    faults: Counter


def run(directory, setup, reading_count, fault_count, seed, report=print):
    """Raise AssertionError unless the store ends up as `orchard clean` of the same readings."""
    rng = random.Random(seed)
    frames, plans = {}, {}
    for order in ORDERS:
        count = reading_count // len(ORDERS)
        frames[order] = weather(count * 2, rng.randrange(2**32), start_s=1_500_000_000)[:count]
        plans[order] = _arranged(wire_readings(frames[order]), order, rng)
        (directory / order).mkdir()
        (directory / order / "plan.json").write_text(json.dumps(plans[order]))

    def release(share):
        for name, plan in plans.items():
            write_count(directory / name / "allowed", math.ceil(len(plan) * share))

    with Orchard(directory, setup, ORDERS, rng) as orchard:
        orchard.start()
        faults = _cause_faults(orchard, fault_count, rng, release, report)
        release(1)
        wait_until(
            lambda: all((directory / name / "done").exists() for name in ORDERS),
            "every receipt",
            RECOVERY_S,
        )
        if orchard.influx_url:
            with closing(Topic(orchard.kafka.address)) as topic:
                wait_until(lambda: _is_read(topic), "the consumers", RECOVERY_S, every_s=0.5)
        _compare(orchard, frames)
    return Outcome(sum(map(len, frames.values())), faults)


def _arranged(readings, order, rng):
    readings = [{k: v for k, v in reading.items() if k != "seq"} for reading in readings]
    blocks = [readings[first : first + 100] for first in range(0, len(readings), 100)]
    if order == "duplicated":
        blocks = [block + rng.choice(blocks[: n + 1])[::3] for n, block in enumerate(blocks)]
    elif order == "late":
        rng.shuffle(blocks)
    elif order == "shuffled":  # Each five days or so.
        blocks = [readings[first : first + 700] for first in range(0, len(readings), 700)]
        blocks = [rng.sample(block, len(block)) for block in blocks]
    return list(itertools.chain(*blocks))


def _cause_faults(orchard, fault_count, rng, release, report):
    kinds = []
    while len(kinds) < fault_count:  # Every kind comes before any comes again.
        kinds += rng.sample(list(orchard.faults), len(orchard.faults))
    faults, rounds = Counter(), math.ceil(fault_count / FAULTS_A_ROUND)
    for number in range(rounds):
        before = orchard.readings_cleaned()
        release((number + 0.2) / (rounds + 1))
        _wait_for_flow(orchard, before)
        if orchard.influx_url and number % FREEZE_EVERY_ROUNDS == FREEZE_EVERY_ROUNDS - 1:
            orchard.freeze_ingest()
            faults["freeze ingest"] += 1
        chosen = kinds[:fault_count][number * FAULTS_A_ROUND :][:FAULTS_A_ROUND]
        report(f"Round {number + 1} of {rounds}: {'; '.join(chosen)}")
        for place, kind in enumerate(chosen, 1):
            release((number + 0.2 + 0.8 * place / len(chosen)) / (rounds + 1))
            time.sleep(rng.uniform(0.05, 0.4))
            orchard.faults[kind]()
            faults[kind] += 1
    return faults


def _wait_for_flow(orchard, before):
    def flows():
        counts = zip(orchard.readings_cleaned(), before, strict=True)
        return any(now and now != then for now, then in counts)

    wait_until(flows, "readings to flow", RECOVERY_S, every_s=0.2)


def _is_read(topic):
    try:
        return not any(offsets.lag for offsets in topic.offsets().values())
    except ServerError:
        return False


def _compare(orchard, frames):
    directory = orchard.directory
    for node, wide in frames.items():
        sent = directory / f"{node}.csv"
        wide.assign(node=node).to_csv(sent)
        expected = _printed("clean", sent)
        stored = _printed("export", "--dir", directory, "--node", node, *orchard.store_options)
        differing = set(expected) ^ set(stored)
        assert stored == expected, f"{len(differing)} lines differ: {sorted(differing)[:6]}"
        if orchard.influx_url:
            with closing(Influx(orchard.influx_url)) as influx:
                assert_cleaned_series(influx, node, wide)
    with closing(SetAside(directory)) as set_aside:
        assert not set_aside.entries()


def _printed(*arguments):
    done = subprocess.run([ORCHARD, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()
