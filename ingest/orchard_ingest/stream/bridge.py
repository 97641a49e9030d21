"""From MQTT to a sink, and receipts back once the readings are safe."""

import threading
import time
from typing import Self

from orchard_core.errors import OrchardError
from orchard_ingest.stream.inbox import Inbox
from orchard_ingest.stream.messages import Message, Sorted, sort_messages
from orchard_ingest.stream.progress import RETRY_AFTER_S, Progress
from orchard_ingest.stream.set_aside import SetAside, Unusable
from orchard_ingest.stream.sinks import Sink
from orchard_ingest.stream.subscriber import Connection, Subscriber

ROUND_S = 0.1  # Messages that come within this time of the last hand-over share the next.
FULL_INBOX_WAIT_S = 10.0
LAST_RECEIPTS_WAIT_S = 5.0


class Bridge:
    """Runs in the background while entered. It outlasts any outage, in bounded memory."""

    def __init__(self, connection: Connection, sink: Sink, set_aside: SetAside) -> None:
        self.inbox = Inbox()
        self.subscriber = Subscriber(connection, self._receive)
        self.progress = Progress(sink.name)
        self.messages = self.readings = 0
        self.sink = sink
        self._set_aside = set_aside
        self._stopping = threading.Event()
        self._worker = threading.Thread(target=self._run, name="bridge", daemon=True)

    def __enter__(self) -> Self:
        self.subscriber.start()
        self._worker.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._stopping.set()
        self._worker.join()

    def _receive(self, message: Message) -> None:
        """Waiting slows the broker down; during an outage it would only fill the broker up."""
        self.inbox.put(message, 0 if self.progress.problem else FULL_INBOX_WAIT_S)

    def _run(self) -> None:
        while not self._stopping.is_set():
            self.subscriber.tend()
            messages = self.inbox.take(wait_s=ROUND_S)
            next_round_at = time.monotonic() + ROUND_S
            if messages or self.progress.needs_check:
                self._carry(messages)
                self._stopping.wait(next_round_at - time.monotonic())
        self._drain(until=time.monotonic() + LAST_RECEIPTS_WAIT_S)
        self.subscriber.stop()
        self._drain(until=float("inf"))

    def _drain(self, until: float) -> None:
        while self.inbox and not self.progress.problem and time.monotonic() < until:
            self._carry(self.inbox.take(wait_s=0))

    def _carry(self, messages: list[Message]) -> None:
        batches = _sorted(messages)
        while not self._hand_over(batches):
            self.subscriber.tend()
            if self._stopping.wait(RETRY_AFTER_S):
                return
        self.messages += len(messages)
        for batch in batches:
            self.readings += batch.delivery.reading_count
            for receipt in batch.receipts:
                self.subscriber.publish(receipt)

    def _hand_over(self, batches: list[Sorted]) -> bool:
        try:
            for batch in batches:
                if batch.delivery.parcels or batch.delivery.health:
                    self._set_aside.keep(self.sink.deliver(batch.delivery))
                elif self.progress.needs_check:
                    self.sink.check()
                self._set_aside.keep(batch.unusable)
        except Exception as error:  # The thread must outlive whatever a client library raises.
            self.progress.failed(error if isinstance(error, OrchardError) else f"{error!r}.")
            return False
        self.progress.succeeded()
        return True


def _sorted(messages: list[Message]) -> list[Sorted]:
    """Should a message break the parser itself, find it and set it aside."""
    try:
        return [sort_messages(messages)]
    except Exception as error:
        if len(messages) == 1:
            return [Sorted(unusable=[Unusable(*messages[0], f"unreadable: {error!r}")])]
    middle = len(messages) // 2
    return _sorted(messages[:middle]) + _sorted(messages[middle:])
