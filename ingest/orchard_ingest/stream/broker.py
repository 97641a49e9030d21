"""The embedded MQTT broker, for an orchard with no Mosquitto."""

import asyncio
import ipaddress
import logging
import os
import socket
import threading
from pathlib import Path
from typing import Any, Self

from amqtt.broker import Broker
from amqtt.errors import BrokerError

from orchard_core.errors import ServerError, UsageError
from orchard_core.mqtt import BrokerAddress, Login
from orchard_ingest.access.credentials import Credentials
from orchard_ingest.access.guard import GuardedBroker

CERT_FILE_VARIABLE = "ORCHARD_MQTT_CERT_FILE"
KEY_FILE_VARIABLE = "ORCHARD_MQTT_KEY_FILE"
URL_FILE_NAME = "embedded-broker.url"  # Tells `orchard doctor` where the broker is.
LOOPBACK = "127.0.0.1"
USUAL_PORT = 1883

log = logging.getLogger(__name__)


class EmbeddedBroker:
    """Runs in the background while entered. `listen` is HOST:PORT; port 0 takes any free one.

    The bridge has a listener of its own on loopback, whatever address and TLS the nodes use.
    """

    def __init__(self, directory: Path, listen: str | None = None) -> None:
        self._directory = directory
        self._tls = _tls_settings()
        self._host, port = _listen_address(listen)
        reachable_host = LOOPBACK if self._host == "0.0.0.0" else self._host
        self.address = BrokerAddress(reachable_host, port, tls=bool(self._tls))
        self.bridge_address = BrokerAddress(LOOPBACK, _free_port(LOOPBACK, 0))
        self.bridge_login = Login("bridge", None)  # Not whichever one the environment holds.
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="broker", daemon=True)

    def __enter__(self) -> Self:
        for name in ("amqtt", "transitions"):  # They print a traceback for each dropped client.
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._loop.set_exception_handler(lambda _loop, context: log.debug("Broker: %s", context))
        self._thread.start()
        try:
            self._broker = asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        except BaseException:
            self._end_loop()
            raise
        (self._directory / URL_FILE_NAME).write_text(f"{self.bridge_address}\n")
        return self

    def __exit__(self, *_error: object) -> None:
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._end_loop()
        (self._directory / URL_FILE_NAME).unlink(missing_ok=True)

    async def _start(self) -> Broker:
        config = {
            "listeners": {
                "default": {"bind": f"{LOOPBACK}:{self.bridge_address.port}"},
                "nodes": {"bind": f"{self._host}:{self.address.port}"} | self._tls,
            },
            "plugins": {
                "amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}
            },
            "session_expiry_interval": 3600,  # Nodes resend, so an old session is only a cost.
        }
        open_listeners = ("default", "nodes") if _is_loopback(self._host) else ("default",)
        broker = GuardedBroker(config, Credentials(self._directory), open_listeners)
        try:
            await broker.start()
        except BrokerError as error:
            raise ServerError(f"The embedded MQTT broker: {error}") from None
        return broker

    async def _stop(self) -> None:
        await asyncio.wait([asyncio.create_task(self._broker.shutdown())], timeout=5)
        if tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=1)

    def _end_loop(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def _listen_address(listen: str | None) -> tuple[str, int]:
    if not listen:
        try:
            return LOOPBACK, _free_port(LOOPBACK, USUAL_PORT)
        except OSError:
            port = _free_port(LOOPBACK, 0)
            log.warning("Port %d is taken, so the embedded MQTT broker uses %d.", USUAL_PORT, port)
            return LOOPBACK, port
    host, _, port_text = listen.rpartition(":")
    if not (host and ":" not in host and port_text.isdecimal() and int(port_text) < 2**16):
        raise UsageError(f"{listen!r} is no address to listen on. Use one such as 0.0.0.0:1883.")
    try:
        return host, _free_port(host, int(port_text))
    except OSError as error:
        raise ServerError(f"The embedded MQTT broker can't listen on {listen}: {error}") from None


def _free_port(host: str, port: int) -> int:
    with socket.create_server((host, port)) as probe:
        return probe.getsockname()[1]


def _is_loopback(host: str) -> bool:
    return ipaddress.ip_address(socket.gethostbyname(host)).is_loopback


def _tls_settings() -> dict[str, Any]:
    certificate, key = os.environ.get(CERT_FILE_VARIABLE), os.environ.get(KEY_FILE_VARIABLE)
    if not (certificate or key):
        return {}
    if not (certificate and key and Path(certificate).is_file() and Path(key).is_file()):
        raise UsageError(f"{CERT_FILE_VARIABLE} and {KEY_FILE_VARIABLE} must both name PEM files.")
    return {"ssl": True, "certfile": certificate, "keyfile": key}
