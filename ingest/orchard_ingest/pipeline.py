"""The stream's stages, put together from the addresses that are given."""

import secrets
import time
from contextlib import ExitStack, closing
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from orchard_core.mqtt import parse_url
from orchard_ingest.cleaning import Rule
from orchard_ingest.stores import Store, open_store
from orchard_ingest.stream.bridge import Bridge
from orchard_ingest.stream.monitor import Monitor
from orchard_ingest.stream.set_aside import SetAside
from orchard_ingest.stream.sinks import Sink, StoreSink
from orchard_ingest.stream.subscriber import Connection

CLIENT_ID_FILE_NAME = "bridge.id"
START_WAIT_S = 10

Stage = Literal["bridge", "ingest"]


@dataclass
class Pipeline:
    """Runs in the background while entered; an address that is left out is served in-process.

    Entering returns once each hop works or has said why not. One that does not keeps trying.
    """

    directory: Path
    mqtt: str | None = None
    kafka: str | None = None
    influx: str | None = None
    _: KW_ONLY
    listen: str | None = None  # The embedded broker's HOST:PORT; by default loopback.
    rule: Rule = "robust"
    only: Stage | None = None  # With Kafka, the side of it that this process runs.
    mqtt_url: str = field(init=False, default="")
    store: Store = field(init=False, repr=False)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.monitor = Monitor(stack.enter_context(closing(SetAside(self.directory))))
            if not (self.kafka and self.only == "bridge"):
                self.store = stack.enter_context(open_store(self.directory, self.influx, self.rule))
            if self.kafka and self.only != "bridge":
                from orchard_ingest.stream.kafka.consumer import Consumer

                consumer = Consumer(self.kafka, self.store, self.monitor.set_aside)
                self.monitor.consumer = stack.enter_context(consumer)
            if self.only != "ingest":
                bridge = Bridge(self._connection(stack), self._sink(stack), self.monitor.set_aside)
                self.monitor.bridge = stack.enter_context(bridge)
            self._wait_for_start()
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_error: object) -> None:
        self._running.close()

    def health(self) -> dict[str, Any]:
        """For JSON: `ok`, what is wrong with each of the `hops`, and the `mqtt` URL."""
        return self.monitor.health() | {"mqtt": self.mqtt_url or None}

    def metrics(self) -> bytes:
        """In Prometheus's text format."""
        return self.monitor.metrics()

    def _connection(self, stack: ExitStack) -> Connection:
        client_id = f"orchard-bridge-{secrets.token_hex(4)}"
        if not self.mqtt:
            from orchard_ingest.stream.broker import EmbeddedBroker

            broker = stack.enter_context(EmbeddedBroker(self.directory, self.listen))
            self.mqtt_url = str(broker.address)
            return Connection(
                broker.bridge_address, client_id, broker.bridge_login, clean_session=True
            )
        address = parse_url(self.mqtt)
        self.mqtt_url = str(address)
        kept = self.directory / CLIENT_ID_FILE_NAME  # So that the broker queues while we are away.
        if not (kept.exists() and kept.read_text().strip()):
            kept.write_text(client_id)
        return Connection(address, kept.read_text().strip())

    def _sink(self, stack: ExitStack) -> Sink:
        if not self.kafka:
            return StoreSink(self.store)
        from orchard_ingest.stream.kafka.producer import KafkaSink

        return stack.enter_context(closing(KafkaSink(self.kafka)))

    def _wait_for_start(self) -> None:
        hops, deadline = self.monitor.hops().values(), time.monotonic() + START_WAIT_S
        while any(hop.starting for hop in hops) and time.monotonic() < deadline:
            time.sleep(0.01)
