"""Check each hop from node to store, by using it."""

import queue
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal, NamedTuple

from paho.mqtt.client import Client

from orchard_core.errors import ServerError
from orchard_core.mqtt import PASSWORD_VARIABLE, USERNAME_VARIABLE, new_client, parse_url
from orchard_core.wire import TOPIC_ROOT, topic
from orchard_ingest.delivery import Delivery
from orchard_ingest.stores import Store, open_store
from orchard_ingest.stream.broker import URL_FILE_NAME
from orchard_ingest.stream.kafka.topic import Topic
from orchard_ingest.stream.set_aside import SetAside

PATIENCE_S = 10.0
SILENT_AFTER = timedelta(hours=1)
PROBE_SITE = "_doctor"


class Finding(NamedTuple):
    state: Literal["ok", "warning", "BROKEN", "untested"]
    hop: str
    detail: str


def examine(directory: Path, mqtt: str, kafka: str, influx: str) -> list[Finding]:
    """In the order of the data's path. A hop that only waits on a broken one is untested."""
    with open_store(directory, influx) as store:
        stored = _finding("store", lambda: _store_takes_writes(store, influx or str(directory)))
        later = [*_kafka_findings(kafka, stored), stored] if kafka else [stored]
        nodes = _node_findings(store) if stored.state == "ok" else []
        return [*nodes, *_mqtt_findings(directory, mqtt, later[0]), *later, _set_aside(directory)]


def _finding(hop: str, check: Callable[[], str], needs: Finding | None = None) -> Finding:
    if needs and needs.state != "ok":
        return Finding("untested", hop, f"It depends on {needs.hop}.")
    try:
        return Finding("ok", hop, check())
    except ServerError as error:
        return Finding("BROKEN", hop, str(error))


def _store_takes_writes(store: Store, place: str) -> str:
    store.absorb(Delivery(), alongside=True)
    return f"{place} can be read and written."


def _mqtt_findings(directory: Path, url: str, sink: Finding) -> list[Finding]:
    def round_trip() -> str:
        if not _is_answered(directory, url, "echo", "echo"):
            raise ServerError(
                f"The broker delivers nothing. Check its queue limits, and that this login may "
                f"read and write {TOPIC_ROOT}/#."
            )
        return f"{url or 'The embedded broker'} delivers messages."

    def receipt() -> str:
        if not _is_answered(directory, url, "readings", "receipt"):
            raise ServerError("No receipt comes. Start `orchard serve` or `orchard bridge`.")
        return "It answers with a receipt."

    broker = _finding("mqtt", round_trip)
    return [broker, _finding("bridge", receipt, needs=sink if broker.state == "ok" else broker)]


def _is_answered(directory: Path, url: str, sent_kind: str, answer_kind: str) -> bool:
    """Send a message with no readings, which the bridge receipts like any other."""
    root = topic(PROBE_SITE, secrets.token_hex(4), "readings").removesuffix("readings")
    answers: queue.SimpleQueue[bool] = queue.SimpleQueue()
    with _connected(directory, url) as client:
        probe = '{"boot": "doctor", "readings": []}'
        client.on_message = lambda *_: answers.put(True)
        client.subscribe(root + answer_kind, qos=1)
        client.publish(root + sent_kind, probe, qos=1)
        with suppress(queue.Empty):
            return answers.get(timeout=PATIENCE_S)
    return False


@contextmanager
def _connected(directory: Path, url: str) -> Iterator[Client]:
    if not url and not (directory / URL_FILE_NAME).exists():
        raise ServerError("No embedded broker runs here. Start `orchard serve`, or give --mqtt.")
    address = parse_url(url or (directory / URL_FILE_NAME).read_text())
    client = new_client(address)
    refusals: queue.SimpleQueue[str] = queue.SimpleQueue()
    client.on_connect = lambda _c, _d, _f, code, _p: refusals.put(code.is_failure and str(code))
    try:
        client.reconnect()
        client.loop_start()
        if refusal := refusals.get(timeout=PATIENCE_S):
            raise ServerError(
                f"{address} refuses us ({refusal}). Check {USERNAME_VARIABLE} and "
                f"{PASSWORD_VARIABLE}."
            )
        yield client
    except queue.Empty:
        raise ServerError(f"{address} does not answer as an MQTT broker.") from None
    except OSError as error:
        raise ServerError(f"{address} can't be reached: {error}.") from None
    finally:
        client.disconnect()
        client.loop_stop()


def _kafka_findings(servers: str, stored: Finding) -> list[Finding]:
    def has_leaders() -> str:
        offsets = readings.offsets()
        return f"Topic {readings.name} has {len(offsets)} partitions."

    with closing(Topic(servers)) as readings:
        kafka = _finding("kafka", has_leaders)
        needs = stored if kafka.state == "ok" else kafka
        return [kafka, _finding("ingest", lambda: _group_advances(readings), needs)]


def _group_advances(readings: Topic) -> str:
    first, deadline = readings.offsets(), time.monotonic() + PATIENCE_S
    waiting = sum(offsets.lag for offsets in first.values())
    if not (members := readings.member_count()):
        raise ServerError(
            f"Nothing reads the topic; {waiting} records wait. Start `orchard ingest`."
        )
    while stuck := [
        number
        for number, offsets in readings.offsets().items()
        if first[number].lag and offsets.committed == first[number].committed
    ]:
        if time.monotonic() > deadline:
            raise ServerError(f"Partitions {stuck} do not advance. See `orchard ingest`'s log.")
        time.sleep(0.5)
    return f"{members} running, {waiting} records behind."


def _node_findings(store: Store) -> Iterator[Finding]:
    last_times = {node.name: node.last for node in store.nodes()}
    troubles: dict[str, list[str]] = {}
    for name, last in last_times.items():
        if datetime.now(UTC) - last > SILENT_AFTER:
            troubles[name] = [f"No reading since {last:%Y-%m-%dT%H:%M:%SZ}."]
    for name, health in store.health().items():
        if faults := [*health.faults.values()] if health.online else ["It is offline."]:
            troubles.setdefault(name, []).extend(faults)
    sound = len(last_times.keys() - troubles.keys())
    if sound or not troubles:
        yield Finding("ok" if sound else "warning", "nodes", f"{sound} are sending, with no fault.")
    for name, texts in sorted(troubles.items()):
        yield Finding("warning", "nodes", f"{name}: {' '.join(texts)}")


def _set_aside(directory: Path) -> Finding:
    with closing(SetAside(directory)) as set_aside:
        if count := len(set_aside):
            return Finding("warning", "set-aside", f"{count} kept. See `orchard set-aside list`.")
    return Finding("ok", "set-aside", "None.")
