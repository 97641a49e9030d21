"""The bounded queue between the MQTT thread and the bridge's worker."""

import threading
from collections import deque

from orchard_ingest.stream.messages import Message

LIMIT_BYTES = 64 * 2**20
TAKE_BYTES = 8 * 2**20
MESSAGE_OVERHEAD_BYTES = 400


class Inbox:
    def __init__(self) -> None:
        self.dropped = 0
        self._messages: deque[Message] = deque()
        self._bytes = 0
        self._changed = threading.Condition(threading.Lock())

    def __len__(self) -> int:
        return len(self._messages)

    def put(self, message: Message, wait_s: float) -> None:
        """If there is still no room after `wait_s`, drop it: with no receipt, it comes again."""
        with self._changed:
            if self._bytes >= LIMIT_BYTES and not self._changed.wait(wait_s):
                self.dropped += 1
                return
            self._messages.append(message)
            self._bytes += len(message.payload) + MESSAGE_OVERHEAD_BYTES
            self._changed.notify()

    def take(self, wait_s: float) -> list[Message]:
        with self._changed:
            if not self._messages:
                self._changed.wait(wait_s)
            taken, least_bytes = [], self._bytes - TAKE_BYTES
            while self._messages and self._bytes > least_bytes:
                taken.append(self._messages.popleft())
                self._bytes -= len(taken[-1].payload) + MESSAGE_OVERHEAD_BYTES
            self._changed.notify()
            return taken
