"""Broker addresses, and paho clients with credentials and TLS from the environment."""

import os
import ssl
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from orchard_core.errors import UsageError

USERNAME_VARIABLE = "ORCHARD_MQTT_USERNAME"
PASSWORD_VARIABLE = "ORCHARD_MQTT_PASSWORD"
CA_FILE_VARIABLE = "ORCHARD_MQTT_CA_FILE"

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
KEEPALIVE_S = 60
LONGEST_RECONNECT_DELAY_S = 10


@dataclass(frozen=True)
class Login:
    username: str
    password: str | None = field(repr=False)


@dataclass(frozen=True)
class BrokerAddress:
    """Holds no secret, so it is safe to print."""

    host: str
    port: int
    tls: bool = False

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


def parse_url(url: str) -> BrokerAddress:
    if "@" in url:
        raise UsageError(
            "The MQTT address holds credentials, which would show in logs and process lists. "
            f"Put them in {USERNAME_VARIABLE} and {PASSWORD_VARIABLE}."
        )
    wrong = UsageError(f"{url!r} is no MQTT address. Use mqtt://HOST:PORT or mqtts://HOST:PORT.")
    try:
        parts = urlsplit(url.strip())
        host, port = parts.hostname or "", parts.port
        host.encode("idna")  # The resolver would raise this in paho's thread, and end it.
    except ValueError:
        raise wrong from None
    if parts.scheme not in DEFAULT_PORTS or not host or port == 0 or parts.path.strip("/"):
        raise wrong
    return BrokerAddress(host, port or DEFAULT_PORTS[parts.scheme], tls=parts.scheme == "mqtts")


def login_from_environment() -> Login | None:
    username = os.environ.get(USERNAME_VARIABLE)
    return Login(username, os.environ.get(PASSWORD_VARIABLE)) if username else None


def new_client(
    address: BrokerAddress,
    client_id: str = "",
    *,
    login: Login | None = None,
    clean_session: bool = True,
    manual_ack: bool = False,
    most_queued: int = 0,
) -> Client:
    """An MQTT 3.1.1 client aimed at `address`, with version 2 callbacks, not yet connected.

    `loop_start()` connects in the background and keeps reconnecting. `reconnect()` connects at
    once, or raises OSError. Without `login`, the environment's is used. `most_queued` bounds
    the unacknowledged messages that paho keeps in memory.
    """
    client = Client(
        CallbackAPIVersion.VERSION2, client_id, clean_session=clean_session, manual_ack=manual_ack
    )
    if login := login or login_from_environment():
        client.username_pw_set(login.username, login.password)
    if address.tls:
        client.tls_set_context(_tls_context())
    client.max_queued_messages_set(most_queued)
    client.reconnect_delay_set(max_delay=LONGEST_RECONNECT_DELAY_S)
    client.connect_async(address.host, address.port, KEEPALIVE_S)
    return client


def _tls_context() -> ssl.SSLContext:
    ca_file = os.environ.get(CA_FILE_VARIABLE) or None
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise UsageError(
            f"{CA_FILE_VARIABLE} names {ca_file}, which is no readable PEM certificate: {error}"
        ) from None
