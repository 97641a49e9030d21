"""The stream's stages, put together from the addresses that are given."""

import secrets
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Self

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


class Stages:
    """Starts stages in the background. They stop, last first, when `stack` closes."""

    def __init__(self, directory: Path, stack: ExitStack) -> None:
        self._stack = stack
        self._directory = directory
        self.monitor = Monitor(self._stack.enter_context(closing(SetAside(directory))))

    def embedded_broker(self, listen: str | None) -> tuple[str, Connection]:
        """The nodes' URL, and the bridge's way in."""
        from orchard_ingest.stream.broker import EmbeddedBroker

        broker = self._stack.enter_context(EmbeddedBroker(self._directory, listen))
        connection = Connection(
            broker.bridge_address, _new_client_id(), broker.bridge_login, clean_session=True
        )
        return str(broker.address), connection

    def outside_broker(self, url: str) -> Connection:
        """The client id lasts, so that the broker keeps what comes while the bridge is away."""
        address, path = parse_url(url), self._directory / CLIENT_ID_FILE_NAME
        if not (path.exists() and path.read_text().strip()):
            path.write_text(_new_client_id())
        return Connection(address, path.read_text().strip())

    def kafka_sink(self, servers: str) -> Sink:
        from orchard_ingest.stream.kafka.producer import KafkaSink

        return self._stack.enter_context(closing(KafkaSink(servers)))

    def run_bridge(self, connection: Connection, sink: Sink) -> None:
        self.monitor.bridge = self._stack.enter_context(
            Bridge(connection, sink, self.monitor.set_aside)
        )

    def run_consumer(self, servers: str, store: Store) -> None:
        from orchard_ingest.stream.kafka.consumer import Consumer

        self.monitor.consumer = self._stack.enter_context(
            Consumer(servers, store, self.monitor.set_aside)
        )


class Pipeline:
    """Broker, bridge and cleaning in one process; an address that is left out is served by it.

    Entering returns once each hop works or has said why not. One that does not keeps trying.
    `listen` is the embedded broker's HOST:PORT; by default loopback, on port 1883 if that is free.
    """

    mqtt_url: str
    store: Store

    def __init__(
        self,
        directory: Path,
        mqtt: str | None = None,
        kafka: str | None = None,
        influx: str | None = None,
        *,
        listen: str | None = None,
        rule: Rule = "robust",
    ) -> None:
        self._directory, self._listen, self._rule = directory, listen, rule
        self._mqtt, self._kafka, self._influx = mqtt, kafka, influx

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stages = Stages(self._directory, stack)
            self.store = stack.enter_context(open_store(self._directory, self._influx, self._rule))
            if self._mqtt:
                connection = stages.outside_broker(self._mqtt)
                self.mqtt_url = str(connection.address)
            else:
                self.mqtt_url, connection = stages.embedded_broker(self._listen)
            if self._kafka:
                stages.run_consumer(self._kafka, self.store)
            sink = stages.kafka_sink(self._kafka) if self._kafka else StoreSink(self.store)
            stages.run_bridge(connection, sink)
            self.monitor = stages.monitor
            self._wait_for_start()
            self._running = stack.pop_all()
        return self

    def __exit__(self, *_error: object) -> None:
        self._running.close()

    def health(self) -> dict[str, Any]:
        """For JSON: `ok`, what is wrong with each of the `hops`, and the `mqtt` URL."""
        return self.monitor.health() | {"mqtt": self.mqtt_url}

    def metrics(self) -> bytes:
        """In Prometheus's text format."""
        return self.monitor.metrics()

    def _wait_for_start(self) -> None:
        deadline = time.monotonic() + START_WAIT_S
        while any(h.starting for h in self.monitor.hops().values()) and time.monotonic() < deadline:
            time.sleep(0.01)


def _new_client_id() -> str:
    return f"orchard-bridge-{secrets.token_hex(4)}"
