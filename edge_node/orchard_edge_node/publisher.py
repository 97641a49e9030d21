"""Sends the spool over MQTT, again and again, until the bridge's receipts have emptied it."""

import queue
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.reasoncodes import ReasonCode

from orchard_core import mqtt, wire
from orchard_edge_node.spool import Batch, Spool

if TYPE_CHECKING:
    from collections.abc import Callable

READINGS_PER_MESSAGE = 500
MESSAGES_IN_FLIGHT = 4
RESEND_AFTER_S = (5, 10, 20, 40, 60)
MOST_QUEUED_IN_PAHO = 2 * MESSAGES_IN_FLIGHT  # It would keep 65,535 messages in memory.
GOODBYE_S = 2.0
LAST_WILL = b'{"online":false}'


@dataclass
class _InFlight:
    batch: Batch
    send_at_s: float = 0.0
    sendings: int = 0


class Publisher:
    """paho's thread only queues events; all the work is done by the thread that calls `pump`."""

    def __init__(self, address: mqtt.BrokerAddress, site: str, node: str, spool: Spool) -> None:
        self.fault: str | None = None
        self.connections = 0
        self.connected = False  # And subscribed to receipts.
        self._address = address
        self._client_id = f"{site}/{node}"
        self._topic = partial(wire.topic, site, node)
        self._spool = spool
        self._in_flight: list[_InFlight] = []
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._last_report: MQTTMessageInfo | None = None
        self._client = self._start_client()

    @property
    def awaits_receipts(self) -> bool:
        return bool(self._in_flight)

    def pump(self, wait_s: float) -> None:
        """Send what is due, wait up to `wait_s` for an event, and handle all that have come."""
        if self._client._thread is None:  # An exception ended it, which paho tells nobody.
            self._on_down(f"The connection to {self._address} broke down, and is made anew.")
            self._client = self._start_client()
        self._send_due()
        with suppress(queue.Empty):
            self._events.get(timeout=max(wait_s, 0))()
        for _ in range(self._events.qsize()):
            self._events.get()()
        self._send_due()

    def report(self, health: wire.Health) -> None:
        if self.connected:
            payload = msgspec.json.encode(health)
            self._last_report = self._client.publish(self._topic("health"), payload, 1, retain=True)

    def close(self) -> None:
        if self.connected and self._last_report:
            with suppress(RuntimeError, ValueError):  # It could not be sent.
                self._last_report.wait_for_publish(GOODBYE_S)
        self._client.disconnect()
        self._client.loop_stop()

    def _start_client(self) -> Client:
        client = mqtt.new_client(self._address, self._client_id, most_queued=MOST_QUEUED_IN_PAHO)
        client.will_set(self._topic("health"), LAST_WILL, 1, retain=True)
        put, address = self._events.put, self._address
        unreachable = partial(self._on_down, f"Can't reach the broker at {address}.")
        client.on_connect = lambda _c, _u, _f, reason, _p: put(partial(self._on_answer, reason))
        client.on_connect_fail = lambda *_: put(unreachable)
        client.on_disconnect = lambda *_: put(self._on_disconnect)
        client.on_subscribe = lambda *_: put(self._on_subscribed)
        client.on_message = lambda _c, _u, message: put(partial(self._on_receipt, message))
        client.loop_start()
        return client

    def _on_answer(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._on_down(
                f"The broker at {self._address} refuses this node: {reason}. "
                f"Check {mqtt.USERNAME_VARIABLE} and {mqtt.PASSWORD_VARIABLE}."
            )
        else:
            self._client.subscribe(self._topic("receipt"), 1)

    def _on_subscribed(self) -> None:
        self.connected, self.fault = True, None
        self.connections += 1
        self._in_flight = [_InFlight(message.batch) for message in self._in_flight]

    def _on_disconnect(self) -> None:
        earlier_fault = None if self.connected else self.fault  # A refusal says more.
        self._on_down(earlier_fault or f"Lost the connection to {self._address}.")

    def _on_down(self, fault: str) -> None:
        self.connected, self.fault = False, fault

    def _on_receipt(self, message: MQTTMessage) -> None:
        try:
            receipt = msgspec.json.decode(message.payload, type=wire.Receipt)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return  # What it was meant to cover is sent again.
        for sent in self._in_flight:
            boot, bodies = sent.batch
            if boot != receipt.boot:
                continue
            for first, last in receipt.seqs:
                covered = [seq for seq in bodies if first <= seq <= last]
                self._spool.remove(boot, covered)
                for seq in covered:
                    del bodies[seq]
                    self.fault = None
        self._in_flight = [sent for sent in self._in_flight if sent.batch.bodies]

    def _send_due(self) -> None:
        if not self.connected:
            return
        while len(self._in_flight) < MESSAGES_IN_FLIGHT and (
            batch := self._spool.take(READINGS_PER_MESSAGE)
        ):
            self._in_flight.append(_InFlight(batch))
        now_s = time.monotonic()
        for message in self._in_flight:
            if message.send_at_s > now_s:
                continue
            if message.sendings >= 2:
                self.fault = (
                    f"The broker at {self._address} takes readings, but no receipt comes. "
                    "Run `orchard doctor` on the server."
                )
            self._client.publish(self._topic("readings"), _payload(message.batch), 1)
            pause_s = RESEND_AFTER_S[min(message.sendings, len(RESEND_AFTER_S) - 1)]
            message.send_at_s = now_s + pause_s
            message.sendings += 1


def _payload(batch: Batch) -> bytes:
    return msgspec.json.encode({"boot": batch.boot, "readings": list(batch.bodies.values())})
