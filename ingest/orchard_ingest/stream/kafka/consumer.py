"""From Kafka to the store: write first, commit after."""

import threading
import time
from contextlib import closing
from typing import Any, Self

from kafka import ConsumerRebalanceListener, KafkaConsumer
from kafka.errors import KafkaError

from orchard_core.errors import InputError, OrchardError, ServerError
from orchard_ingest.delivery import Delivery
from orchard_ingest.stores import Store
from orchard_ingest.stream import progress
from orchard_ingest.stream.kafka.records import decode
from orchard_ingest.stream.kafka.topic import TIMEOUT_MS, Offsets, Topic
from orchard_ingest.stream.set_aside import KAFKA_PREFIX, SetAside, Unusable
from orchard_ingest.stream.sinks import StoreSink

POLL_MS = 200
ROUND_S = 0.2  # Records that come within this time of the last poll share the next.
SESSION_TIMEOUT_MS = 10_000  # How long a killed consumer's partitions wait for another.
FETCH_BYTES = 8 * 2**20


class _Rebalances(ConsumerRebalanceListener):
    happened = False

    def on_partitions_revoked(self, revoked: object) -> None:
        self.happened = True

    def on_partitions_assigned(self, assigned: object) -> None:
        self.happened = True


class Consumer:
    """One member of the group. Runs in the background while entered, and outlasts any outage."""

    def __init__(self, servers: str, store: Store, set_aside: SetAside) -> None:
        self.kafka_progress = progress.Progress("Reading from Kafka")
        self.store_progress = progress.Progress(StoreSink.name)
        self.offsets: dict[int, Offsets] = {}
        self.readings = 0
        self._topic = Topic(servers)
        self._store = store
        self._set_aside = set_aside
        self._rebalances = _Rebalances()
        self._unconfirmed: Delivery | None = None
        self._stopping = threading.Event()
        self._worker = threading.Thread(target=self._run, name="ingest", daemon=True)

    def __enter__(self) -> Self:
        self._worker.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._stopping.set()
        self._worker.join()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                with closing(self._topic), self._topic.explained():
                    self._topic.ensure()
                    consumer = self._join()
                    try:
                        self._consume(consumer)
                    finally:
                        consumer.close(autocommit=False, timeout_ms=TIMEOUT_MS)
            except Exception as error:  # Start afresh from the committed offsets.
                known = isinstance(error, OrchardError)
                self.kafka_progress.failed(error if known else f"{error!r}.")
                self._stopping.wait(progress.RETRY_AFTER_S)

    def _join(self) -> KafkaConsumer:
        consumer = KafkaConsumer(
            **self._topic.client_settings,
            group_id=self._topic.group,
            metrics_enabled=False,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            allow_auto_create_topics=False,
            session_timeout_ms=SESSION_TIMEOUT_MS,
            heartbeat_interval_ms=1000,
            fetch_max_bytes=FETCH_BYTES,
        )
        consumer.subscribe([self._topic.name], listener=self._rebalances)
        # Joining before it knows the partitions, kafka-python 3.0.13 has to join again, and never
        # applies that assignment if it arrives between two polls.
        consumer.partitions_for_topic(self._topic.name)
        return consumer

    def _consume(self, consumer: KafkaConsumer) -> None:
        self._moved_at = time.monotonic()
        measured_at = float("-inf")
        while not self._stopping.is_set():
            polled = consumer.poll(POLL_MS)
            polled_at = time.monotonic()
            if self._rebalances.happened:  # Another member may have written to our nodes.
                self._rebalances.happened = False
                self._store.forget()
            if not self._store_records(polled):
                for partition, records in polled.items():
                    consumer.seek(partition, records[0].offset)
                self._stopping.wait(progress.RETRY_AFTER_S)
            elif polled:
                self._commit(consumer)
                if not _has_more(consumer, polled):
                    self._stopping.wait(polled_at + ROUND_S - time.monotonic())
            if polled:
                self._moved_at = time.monotonic()
            if polled_at - measured_at > progress.CHECK_EVERY_S:
                self._measure(consumer)
                measured_at = time.monotonic()

    def _store_records(self, polled: dict[Any, list[Any]]) -> bool:
        delivery, unusable = Delivery(), []
        for record in (record for records in polled.values() for record in records):
            try:
                decode(record.value or b"", delivery)
            except InputError as error:
                topic = KAFKA_PREFIX + record.topic
                unusable.append(Unusable(topic, record.value or b"", str(error)))
        try:
            if self._unconfirmed:
                StoreSink(self._store, alongside=True).deliver(self._unconfirmed)
                self._unconfirmed = None
            if polled:
                self._set_aside.keep(unusable + StoreSink(self._store).deliver(delivery))
                self._unconfirmed = delivery
                self.readings += delivery.reading_count
            elif self.store_progress.needs_check:
                self._store.check()
            else:
                return True
        except ServerError as error:
            self.store_progress.failed(error)
            return False
        self.store_progress.succeeded()
        return True

    def _commit(self, consumer: KafkaConsumer) -> None:
        """If this fails, the partitions may have had a new owner while we wrote, whose cleaning we
        may have written over. The delivery then stays unconfirmed, and is judged once more.
        """
        try:
            consumer.commit(timeout_ms=TIMEOUT_MS)
        except KafkaError as error:
            self.kafka_progress.failed(
                f"Kafka at {self._topic.servers} took no commit: {type(error).__name__}."
            )
        else:
            self._unconfirmed = None
            self.kafka_progress.succeeded()

    def _measure(self, consumer: KafkaConsumer) -> None:
        """Records that wait while nothing moves mean a stuck client, connected or not."""
        before, self.offsets = self.offsets, self._topic.offsets()
        ours = {partition.partition for partition in consumer.assignment()} or set(self.offsets)
        waiting = [number for number in ours if self.offsets[number].lag]
        moved = any(n in before and before[n].committed != self.offsets[n].committed for n in ours)
        if moved or not waiting:
            self._moved_at = time.monotonic()
            self.kafka_progress.succeeded()
        elif time.monotonic() - self._moved_at > progress.STALLED_AFTER_S:
            raise ServerError(f"Kafka at {self._topic.servers} holds records that do not arrive.")
        elif consumer.assignment() and not self._unconfirmed:
            self._commit(consumer)  # Moves past a transaction's closing marker.


def _has_more(consumer: KafkaConsumer, polled: dict[Any, list[Any]]) -> bool:
    return any(
        (consumer.highwater(partition) or 0) > records[-1].offset + 1
        for partition, records in polled.items()
        if partition in consumer.assignment()
    )
