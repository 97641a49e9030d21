"""Orchardwatch and Telegraf, each as two processes on the same three servers."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kafka import KafkaAdminClient

from orchard_core.mqtt import new_client, parse_url
from orchard_ingest.influx import DATABASE_VARIABLE, Influx
from orchard_ingest.stream.kafka.topic import PARTITIONS, TOPIC_VARIABLE
from tests.services import InfluxServer, KafkaCluster, Mosquitto, Process, wait_until
from tests.services.sender import Sender
from tests.services.stage import Stage
from tests.stream_data import message, weather, wire_readings

MOSQUITTO_SETTINGS = [
    "allow_anonymous true",
    "max_queued_messages 1000000",
    "max_inflight_messages 10000",
]
TELEGRAF_AGENT = """
[agent]
omit_hostname = true
skip_processors_after_aggregators = true
flush_interval = "100ms"
metric_batch_size = 10000
metric_buffer_limit = 1000000
"""
TELEGRAF_BRIDGE = """
[[inputs.mqtt_consumer]]
name_override = "raw"
servers = ["tcp://127.0.0.1:{mqtt_port}"]
topics = ["orchard/v1/{site}/+/readings"]
topic_tag = ""
qos = 1
persistent_session = true
client_id = "{site}"
max_undelivered_messages = {messages_in_flight}
fieldexclude = ["seq"]
data_format = "json"
json_query = "readings"
json_time_key = "time"
json_time_format = "unix"
[[inputs.mqtt_consumer.topic_parsing]]
topic = "orchard/v1/+/+/readings"
tags = "_/_/_/node/_"
[[outputs.kafka]]
brokers = ["{kafka}"]
topic = "{site}"
routing_tag = "node"
required_acks = -1
version = "3.0.0"
"""
TELEGRAF_INGEST = """
[[inputs.kafka_consumer]]
brokers = ["{kafka}"]
topics = ["{site}"]
kafka_version = "3.0.0"
consumer_group = "{site}"
max_undelivered_messages = 50000
max_processing_time = "10s"
[[outputs.influxdb]]
urls = ["{influx}"]
database = "{site}"
skip_database_creation = true
content_encoding = "identity"
timeout = "60s"
"""


class TunedKafka(KafkaCluster):
    java_options = ()


class Running(NamedTuple):
    sender: Sender
    influx: Influx
    measurement: str
    stored: Callable[[], float]  # Readings so far; cheap enough to ask ten times a second.
    ingest: Process


class Servers(ExitStack):
    def start(self, directory: Path) -> None:
        self.directory = directory
        self.mosquitto = self.enter_context(Mosquitto(directory, MOSQUITTO_SETTINGS))
        self.kafka = self.enter_context(TunedKafka(directory))
        self.influx = self.enter_context(InfluxServer(directory))

    @contextmanager
    def fresh_database(self) -> Iterator[Influx]:
        """Its name is also that of a fresh Kafka topic and MQTT site."""
        os.environ[DATABASE_VARIABLE] = os.environ[TOPIC_VARIABLE] = f"b{uuid.uuid4().hex[:8]}"
        with closing(Influx(self.influx.url)) as influx:
            influx.create_database()
            yield influx
            influx.query(f"DROP DATABASE {influx.database}")

    @contextmanager
    def orchardwatch(self) -> Iterator[Running]:
        with self.fresh_database() as influx:
            directory, kafka = self.directory / influx.database, ("--kafka", self.kafka.address)
            with (
                Stage("bridge", directory, "--mqtt", self.mosquitto.url, *kafka),
                Stage("ingest", directory, "--influx", influx.url, *kafka) as ingest,
            ):
                stored = partial(ingest.metric, "orchard_ingest_readings_total")
                yield from self._warmed_up(influx, "cleaned", stored, ingest)
            self._end_session((directory / "bridge.id").read_text())

    @contextmanager
    def telegraf(self, binary: Path, messages_in_flight: int) -> Iterator[Running]:
        with self.fresh_database() as influx, ExitStack() as stack:
            with closing(KafkaAdminClient(bootstrap_servers=self.kafka.address)) as admin:
                # Its records carry the readings' own times, so Kafka would expire a backlog.
                layout = {"num_partitions": PARTITIONS, "configs": {"retention.ms": "-1"}}
                admin.create_topics({influx.database: layout})
            for name, text in (("bridge", TELEGRAF_BRIDGE), ("ingest", TELEGRAF_INGEST)):
                config = self.directory / f"telegraf-{name}.conf"
                config.write_text(
                    TELEGRAF_AGENT
                    + text.format(
                        mqtt_port=self.mosquitto.port,
                        kafka=self.kafka.address,
                        influx=influx.url,
                        site=influx.database,
                        messages_in_flight=messages_in_flight,
                    )
                )
                process = Process([binary, "--config", config], config.with_suffix(".log"))
                stack.enter_context(process)
            yield from self._warmed_up(influx, "raw", lambda: _points_written(influx), process)

    def _warmed_up(
        self, influx: Influx, measurement: str, stored: Callable[[], float], ingest: Process
    ) -> Iterator[Running]:
        def passes_a_reading() -> bool:
            sender.publish("warm", message(wire_readings(weather(1))))
            return bool(influx.query(f"SELECT * FROM {measurement}"))

        def has_settled() -> bool:
            counts.append(stored())
            return counts[-3:] == [counts[-1]] * 3

        counts: list[float] = []
        with Sender(self.mosquitto.url, site=influx.database, reads_receipts=False) as sender:
            wait_until(passes_a_reading, "the first reading", every_s=0.5)
            wait_until(has_settled, every_s=0.3)
            yield Running(sender, influx, measurement, lambda: stored() - counts[-1], ingest)

    def _end_session(self, client_id: str) -> None:
        """Or the broker would queue the next contender's messages for a bridge that is gone."""
        client = new_client(parse_url(self.mosquitto.url), client_id)
        client.reconnect()
        client.loop()
        client.disconnect()


def _points_written(influx: Influx) -> float:
    return influx.query("SHOW STATS FOR 'httpd'")[0]["pointsWrittenOK"]
