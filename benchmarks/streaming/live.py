"""One reading a message at a steady rate, and how long each takes to answer a query."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import numpy as np

from benchmarks.streaming.contenders import Running
from benchmarks.streaming.load import Load

SAMPLE_EVERY = 101  # Messages. A prime, so that the sampled nodes differ from turn to turn.
ASK_EVERY_S = 0.1
GIVE_UP_S = 30
PROMISE_S = 2


class Held(NamedTuple):
    messages_per_s: float
    in_time_pct: float
    p99_s: float


def hold(running: Running, load: Load, rate: int, seconds: int) -> Held:
    """Delays count from when a message was due, so that a slow broker can't hide them."""
    count = rate * seconds
    waiting: dict[tuple[str, float], float] = {}
    delays_s: list[float] = []

    def publish() -> None:
        for number, (node, time_s, payload) in enumerate(islice(load.messages(size=1), count)):
            due = started + number / rate
            if number % 20 == 0:
                time.sleep(max(due - time.perf_counter(), 0))
            running.sender.publish(node, payload)
            if number % SAMPLE_EVERY == 0:
                waiting[node, time_s] = due

    with ThreadPoolExecutor(1) as background:
        started = time.perf_counter()
        publishing = background.submit(publish)
        while not publishing.done() or waiting:
            time.sleep(ASK_EVERY_S)
            asked = list(waiting)[:100]
            found = _queryable(running, asked)
            for key in asked:
                delay_s = time.perf_counter() - waiting[key]
                if key in found or delay_s > GIVE_UP_S:
                    delays_s.append(delay_s)
                    del waiting[key]
        publishing.result()
    stored_per_s = running.stored() / (time.perf_counter() - started)
    in_time_pct = 100 * np.mean(np.array(delays_s) <= PROMISE_S)
    return Held(stored_per_s, float(in_time_pct), float(np.percentile(delays_s, 99)))


def _queryable(running: Running, keys: list[tuple[str, float]]) -> set[tuple[str, float]]:
    statements = [
        f"SELECT * FROM {running.measurement} WHERE node = '{node}' AND time = {time_s}s"
        for node, time_s in keys
    ]
    rows = running.influx.query(";".join(statements)) if keys else []
    return {(row["node"], row["time"] // 1000) for row in rows}
