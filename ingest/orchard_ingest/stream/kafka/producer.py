"""Kafka as the bridge's sink."""

from kafka import KafkaProducer

from orchard_ingest.delivery import Delivery
from orchard_ingest.stream.kafka.records import encode
from orchard_ingest.stream.kafka.topic import TIMEOUT_MS, Topic
from orchard_ingest.stream.set_aside import Unusable

DELIVERY_TIMEOUT_MS = 3 * TIMEOUT_MS


class KafkaSink:
    """One delivery is in flight at a time, so the producer's unbounded buffer never grows."""

    hop, name = "kafka", "Kafka"

    def __init__(self, servers: str) -> None:
        self._topic = Topic(servers)
        self._producer: KafkaProducer | None = None
        self._partitions = 0

    def close(self) -> None:
        self._topic.close()
        producer, self._producer = self._producer, None
        if producer:
            producer.close(timeout=1)

    def check(self) -> None:
        self._partitions = self._topic.ensure()
        self._connected()

    def deliver(self, delivery: Delivery) -> list[Unusable]:
        try:
            if not self._producer:
                self.check()
            with self._topic.explained():
                sent = [
                    self._connected().send(self._topic.name, record, partition=partition)
                    for partition, record in encode(delivery, self._partitions)
                ]
                for future in sent:  # flush() would return normally even if they failed.
                    future.get(timeout=(DELIVERY_TIMEOUT_MS + TIMEOUT_MS) / 1000)
        except Exception:
            self.close()  # An idempotent producer may never recover from a failed batch.
            raise
        return []

    def _connected(self) -> KafkaProducer:
        if not self._producer:
            with self._topic.explained():
                self._producer = KafkaProducer(
                    **self._topic.client_settings,
                    acks="all",
                    metrics_enabled=False,
                    enable_idempotence=True,
                    allow_auto_create_topics=False,
                    max_block_ms=TIMEOUT_MS,
                    request_timeout_ms=2 * TIMEOUT_MS,
                    delivery_timeout_ms=DELIVERY_TIMEOUT_MS,
                )
        return self._producer
