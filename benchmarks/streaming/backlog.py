"""Readings a second, from the first message sent until the last reading is stored."""

import json
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path

from benchmarks.streaming.contenders import Running, Servers
from benchmarks.streaming.load import Load
from orchard_core.mqtt import new_client, parse_url
from orchard_core.quantities import QUANTITIES
from orchard_core.wire import topic
from tests.services import free_port, wait_until
from tests.services.sender import Sender
from tests.services.stage import Stage

PLAIN_LOOP_READINGS = 5_000
LINES_A_WRITE = 10_000


def through_servers(running: Running, load: Load) -> float:
    rate = _rate(running.sender, load, running.stored)
    query = "SELECT count(*) FROM raw WHERE node != 'warm'"
    expected = sum("gas_ppm" in row for n in range(load.nodes) for row in load.of_node(n))
    if (found := running.influx.query(query)[0]["count_gas_ppm"]) != expected:
        raise RuntimeError(f"InfluxDB holds {found} of {expected} values.")
    return rate


def embedded(directory: Path, load: Load) -> tuple[float, float]:
    """The rate, and the peak memory in MB."""
    listen = f"127.0.0.1:{free_port()}"
    directory.mkdir()
    (directory / "orchard.toml").write_text(f'[servers]\nmqtt_listen = "{listen}"')
    with (
        Stage("bridge", directory) as stage,
        Sender(f"mqtt://{listen}", reads_receipts=False) as sender,
    ):
        rate = _rate(sender, load, lambda: stage.metric("orchard_bridge_readings_total"))
        return rate, stage.peak_mb


def _rate(sender: Sender, load: Load, stored: Callable[[], float]) -> float:
    messages = list(load.messages())
    started = time.perf_counter()
    for node, _, payload in messages:
        sender.publish(node, payload)
    wait_until(lambda: stored() >= load.reading_count, "the backlog", 600, every_s=0.1)
    return load.reading_count / (time.perf_counter() - started)


def influx_alone(servers: Servers, load: Load, measurements: tuple[str, ...]) -> float:
    """Two writers send ready lines from a file: a point for each reading and measurement."""
    path = servers.directory / "points.txt"
    tails = [[_fields_and_time(reading) for reading in readings] for readings in load.series]
    with path.open("w") as file:
        for number in range(load.nodes):
            for name in measurements:
                opening = f"{name},node=n{number} "
                file.write(opening + opening.join(tails[number % len(tails)]))
    with path.open("rb") as lines:
        bodies = list(iter(lambda: b"".join(islice(lines, LINES_A_WRITE)), b""))
    with servers.fresh_database() as influx, ThreadPoolExecutor(2) as writers:
        started = time.perf_counter()
        list(writers.map(influx.write, bodies))
        return load.reading_count / (time.perf_counter() - started)


def _fields_and_time(reading: dict[str, float]) -> str:
    fields = ",".join(f"{name}={value}" for name, value in reading.items() if name in QUANTITIES)
    return f"{fields} {reading['time']}000\n"


def plain_paho_loop(directory: Path, mosquitto_url: str, load: Load) -> float:
    """One insert and one commit a reading, with SQLite's defaults, on the first few thousand."""
    stored = 0

    def store(_client, _data, received) -> None:
        nonlocal stored
        for reading in json.loads(received.payload)["readings"]:
            row = [received.topic, reading["time"], *map(reading.get, QUANTITIES)]
            database.execute(f"INSERT INTO readings VALUES ({', '.join('?' * len(row))})", row)
            database.commit()
            stored += 1

    with closing(sqlite3.connect(directory / "plain.sqlite3")) as database:
        database.execute(f"CREATE TABLE readings (topic, time, {', '.join(QUANTITIES)})")
        client = new_client(parse_url(mosquitto_url))
        client.on_message = store
        client.reconnect()
        client.subscribe(topic("plain", "+", "readings"), qos=1)
        with Sender(mosquitto_url, "plain", reads_receipts=False) as sender:
            for node, _, payload in islice(load.messages(), 100):
                sender.publish(node, payload)
            started = time.perf_counter()
            while stored < PLAIN_LOOP_READINGS:
                client.loop()
        client.disconnect()
        return stored / (time.perf_counter() - started)
