"""The bridge's MQTT connection. It counts as working only while messages really arrive."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from orchard_core.mqtt import PASSWORD_VARIABLE, USERNAME_VARIABLE, BrokerAddress, Login, new_client
from orchard_core.wire import TOPIC_ROOT, topic
from orchard_ingest.stream import progress
from orchard_ingest.stream.messages import Message

PROBE_EVERY_S = 1.0


class Connection(NamedTuple):
    address: BrokerAddress
    client_id: str
    login: Login | None = None  # The environment's, if None.
    clean_session: bool = False


class Subscriber:
    """A broker may grant a subscription and deliver nothing, so a quiet one is sent a probe."""

    def __init__(self, connection: Connection, receive: Callable[[Message], None]) -> None:
        self.progress = progress.Progress("MQTT")
        self._connection = connection
        self._receive = receive
        self._broker = f"The MQTT broker at {connection.address}"
        self._probe_topic = f"{TOPIC_ROOT}/_bridge/{connection.client_id}/probe"
        self._probed_at = 0.0
        self._client = self._new_client()

    def start(self) -> None:
        self._started_at = time.monotonic()
        self._client.loop_start()

    def stop(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def publish(self, message: Message) -> None:
        """At QoS 0, which never queues. A lost receipt only costs a resend."""
        self._client.publish(*message)

    def tend(self) -> None:
        """Call often. A silent client is replaced, which also cures a dead network thread."""
        now = time.monotonic()
        if min(self.progress.idle_s, now - self._started_at) > progress.STALLED_AFTER_S:
            if self._client.is_connected():
                self.progress.failed(
                    f"{self._broker} delivers nothing. Check its queue limits, and that the "
                    f"bridge may read and write {TOPIC_ROOT}/#."
                )
            self.stop()
            self._client = self._new_client()
            self.start()
        elif self.progress.needs_check and now - self._probed_at > PROBE_EVERY_S:
            self._probe(self._client)

    def _new_client(self) -> Client:
        address, client_id, login, clean_session = self._connection
        client = new_client(address, client_id, login=login, clean_session=clean_session)
        client.suppress_exceptions = True
        client.on_connect = self._on_connect
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = self._on_disconnect
        client.on_subscribe = self._probe
        client.on_message = self._on_message
        return client

    def _probe(self, client: Client, *_details: object) -> None:
        if client.is_connected():
            self._probed_at = time.monotonic()
            client.publish(self._probe_topic, qos=1)

    def _on_connect(
        self, client: Client, _data: Any, _flags: Any, code: ReasonCode, _: Any
    ) -> None:
        if code.is_failure:
            self.progress.failed(
                f"{self._broker} refuses us ({code}). Check {USERNAME_VARIABLE} and "
                f"{PASSWORD_VARIABLE}."
            )
            return
        filters = [topic("+", "+", "readings"), topic("+", "+", "health"), self._probe_topic]
        client.subscribe([(topic_filter, 1) for topic_filter in filters])

    def _on_connect_fail(self, *_details: object) -> None:
        trust = ", or its certificate is not trusted" if self._connection.address.tls else ""
        self.progress.failed(f"{self._broker} can't be reached{trust}.")

    def _on_disconnect(
        self, _client: Any, _data: Any, _flags: Any, code: ReasonCode, _: Any
    ) -> None:
        if code.is_failure and (self.progress.starting or not self.progress.problem):
            self.progress.failed(f"{self._broker} closed the connection.")

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        self.progress.succeeded()
        if (message_topic := message.topic) != self._probe_topic:
            self._receive(Message(message_topic, bytes(message.payload)))
