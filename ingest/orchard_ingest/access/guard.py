"""amqtt's broker, with the credentials and topic rules that Mosquitto is given.

A plugin can't do this. amqtt takes over the session of a client id before it asks for the
password, never checks a last will's topic, and shows every retained message to every client.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from amqtt.adapters import BufferReader, ReaderAdapter, WriterAdapter
from amqtt.broker import Broker
from amqtt.contexts import Action
from amqtt.mqtt.connack import NOT_AUTHORIZED, ConnackPacket
from amqtt.mqtt.connect import ConnectPacket
from amqtt.mqtt.packet import MQTTFixedHeader
from amqtt.session import Session
from paho.mqtt.client import topic_matches_sub

from orchard_core.mqtt import Login
from orchard_ingest.access.credentials import Credentials, topics

CONNECT_WAIT_S = 20
LARGEST_CONNECT_BYTES = 16_384


class GuardedBroker(Broker):
    """Clients of `open_listeners`, which must be on loopback, need no credentials."""

    def __init__(
        self, config: dict[str, Any], credentials: Credentials, open_listeners: Collection[str]
    ) -> None:
        super().__init__(config)
        self._credentials = credentials
        self._open_listeners = open_listeners

    async def _client_connected(
        self, listener_name: str, reader: ReaderAdapter, writer: WriterAdapter
    ) -> None:
        try:
            connect = await asyncio.wait_for(_read_connect(reader), CONNECT_WAIT_S)
            if self._admit(connect, listener_name):
                await self._end_earlier_connection(connect)
                reader = _Rewound(bytes(connect.to_bytes()), reader)
                await super()._client_connected(listener_name, reader, writer)
            else:
                await ConnackPacket.build(0, NOT_AUTHORIZED).to_stream(writer)
        finally:
            with suppress(OSError):
                await writer.close()

    def _admit(self, connect: ConnectPacket, listener_name: str) -> bool:
        """Edits the packet, so that a session has a username only if it proved it."""
        username = connect.username
        if not username or username not in self._credentials:
            connect.username_flag = connect.password_flag = False
            return listener_name in self._open_listeners
        connect.client_id = f"{username}/{connect.client_id}"  # Never another user's session.
        login = Login(username, connect.password)
        if connect.will_flag:
            return self._allows(login, connect.will_topic, writing=True)
        return self._credentials.verify(login)

    async def _end_earlier_connection(self, connect: ConnectPacket) -> None:
        """Left to time out after a Wi-Fi drop, its will would call a working node offline."""
        if connect.clean_session_flag and connect.client_id in self._sessions:
            session, handler = self._sessions[connect.client_id]
            if session.transitions.is_connected():
                session.will_flag = False
                await handler.handle_connection_closed()

    def _allows(self, login: Login, topic: str, *, writing: bool) -> bool:
        """Checks the password each time, so that revoking it silences a connected node."""
        return self._credentials.verify(login) and any(
            topic_matches_sub(allowed, topic) for allowed in topics(login.username, writing=writing)
        )

    async def _topic_filtering(self, session: Session, topic: str, action: Action) -> bool:
        if session.username is None:
            return True
        login = Login(session.username, session.password)
        return self._allows(login, topic, writing=action == Action.PUBLISH)

    async def _publish_retained_messages_for_subscription(
        self, subscription: tuple[str, int], session: Session
    ) -> None:
        if any(known is session for known, _ in self._subscriptions.get(subscription[0], ())):
            await super()._publish_retained_messages_for_subscription(subscription, session)


async def _read_connect(reader: ReaderAdapter) -> ConnectPacket:
    header = await MQTTFixedHeader.from_stream(reader)
    if header is None or header.remaining_length > LARGEST_CONNECT_BYTES:
        raise ConnectionError("The client did not begin with a CONNECT packet.")
    body = BufferReader(await reader.read(header.remaining_length))
    return await ConnectPacket.from_stream(body, header)


class _Rewound(ReaderAdapter):
    """Gives `start` back to a stream that it was read from."""

    def __init__(self, start: bytes, rest: ReaderAdapter) -> None:
        self._start = start
        self._rest = rest

    async def read(self, n: int = -1) -> bytes:
        if not self._start:
            return await self._rest.read(n)
        data, self._start = self._start[:n], self._start[n:]
        return data

    def feed_eof(self) -> None:
        self._rest.feed_eof()
