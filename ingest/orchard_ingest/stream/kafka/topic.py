"""The readings topic: how to reach it, make it and measure its lag."""

import logging
import os
import re
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    KafkaError,
    NotCoordinatorError,
    TopicAlreadyExistsError,
)

from orchard_core.errors import ServerError, UsageError

TOPIC_VARIABLE = "ORCHARD_KAFKA_TOPIC"
USERNAME_VARIABLE = "ORCHARD_KAFKA_USERNAME"
PASSWORD_VARIABLE = "ORCHARD_KAFKA_PASSWORD"
MECHANISM_VARIABLE = "ORCHARD_KAFKA_MECHANISM"
PROTOCOL_VARIABLE = "ORCHARD_KAFKA_PROTOCOL"
CA_FILE_VARIABLE = "ORCHARD_KAFKA_CA_FILE"

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN")
PARTITIONS = 8
RETENTION_MS = 30 * 86_400_000
TIMEOUT_MS = 5_000


class Offsets(NamedTuple):
    committed: int
    end: int

    @property
    def lag(self) -> int:
        return max(self.end - self.committed, 0)


class Topic:
    """For one thread. Nothing connects until it is used."""

    def __init__(self, servers: str) -> None:
        addresses = [address.strip() for address in servers.split(",")]
        if not all(re.fullmatch(r"[^\s/@]+:\d{1,5}", address) for address in addresses):
            raise UsageError("A Kafka address is HOST:PORT, or several joined by commas.")
        self.servers = ",".join(addresses)
        self.name = os.environ.get(TOPIC_VARIABLE) or "orchard-readings"
        self.group = f"{self.name}-ingest"
        self.client_settings = _security_settings() | {
            "bootstrap_servers": addresses,
            "bootstrap_timeout_ms": TIMEOUT_MS,
            "reconnect_backoff_max_ms": 1000,
        }
        self._admin_client: KafkaAdminClient | None = None
        logging.getLogger("kafka").setLevel(logging.CRITICAL)  # It logs every reconnection.

    def close(self) -> None:
        admin, self._admin_client = self._admin_client, None
        if admin:
            admin.close()

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the client library's errors into one line that names the servers."""
        try:
            yield
        except (KafkaError, OSError) as error:
            self.close()
            protocol = self.client_settings["security_protocol"]
            advice = "" if protocol == "PLAINTEXT" else " Check the login and certificate too."
            raise ServerError(
                f"Kafka at {self.servers} can't be used over {protocol}: "
                f"{type(error).__name__}.{advice}"
            ) from error

    def partition_count(self) -> int:
        """0 if the topic does not exist."""
        with self.explained():
            if self.name not in self._admin.list_topics():
                return 0
            return len(self._admin.describe_topics([self.name])[0]["partitions"])

    def ensure(self) -> int:
        """Make the topic if there is none, so that a receipt outlasts the loss of one broker."""
        if count := self.partition_count():
            return count
        with self.explained(), suppress(TopicAlreadyExistsError):
            copies = min(len(self._admin.describe_cluster()["brokers"]), 3)
            safety = {"min.insync.replicas": "2"} if copies == 3 else {"flush.messages": "1"}
            layout = {
                "num_partitions": PARTITIONS,
                "replication_factor": copies,
                "configs": safety | {"retention.ms": str(RETENTION_MS)},
            }
            self._admin.create_topics({self.name: layout}, wait_for_metadata=True)
        return PARTITIONS

    def offsets(self) -> dict[int, Offsets]:
        """For each partition, how far the consumer group has come and how far it has to go."""
        partitions = [TopicPartition(self.name, n) for n in range(self.partition_count())]
        if not partitions:
            return {}
        with self.explained():
            committed = self._ask_coordinator(self._admin.list_group_offsets)
            starts, ends = (
                self._admin.list_partition_offsets(dict.fromkeys(partitions, spec))
                for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
            )
        return {
            p.partition: Offsets(max(committed.get(p, [0])[0], starts[p].offset), ends[p].offset)
            for p in partitions
        }

    def member_count(self) -> int:
        with self.explained():
            return len(self._ask_coordinator(self._admin.describe_groups)["members"])

    def _ask_coordinator(self, request: Callable[[list[str]], dict[str, Any]]) -> Any:
        """A new or restarted cluster takes a moment to choose one."""
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while time.monotonic() < deadline:
            with suppress(
                CoordinatorNotAvailableError, CoordinatorLoadInProgressError, NotCoordinatorError
            ):
                return request([self.group])[self.group]
            time.sleep(0.1)
        raise CoordinatorNotAvailableError

    @property
    def _admin(self) -> KafkaAdminClient:
        if not self._admin_client:
            self._admin_client = KafkaAdminClient(
                **self.client_settings, request_timeout_ms=TIMEOUT_MS
            )
        return self._admin_client


def _security_settings() -> dict[str, Any]:
    """A login travels over TLS unless the protocol is named."""
    username, ca_file = os.environ.get(USERNAME_VARIABLE), os.environ.get(CA_FILE_VARIABLE)
    usual = "SASL_SSL" if username else "SSL" if ca_file else "PLAINTEXT"
    protocol = _choice(PROTOCOL_VARIABLE, PROTOCOLS, usual)
    settings: dict[str, Any] = {"security_protocol": protocol}
    if protocol.endswith("SSL"):
        try:
            settings["ssl_context"] = ssl.create_default_context(cafile=ca_file or None)
        except OSError as error:
            raise UsageError(f"{CA_FILE_VARIABLE} names no PEM certificate: {error}") from None
    if protocol.startswith("SASL"):
        if not (username and os.environ.get(PASSWORD_VARIABLE)):
            raise UsageError(f"{protocol} needs {USERNAME_VARIABLE} and {PASSWORD_VARIABLE}.")
        settings |= {
            "sasl_mechanism": _choice(MECHANISM_VARIABLE, MECHANISMS, MECHANISMS[0]),
            "sasl_plain_username": username,
            "sasl_plain_password": os.environ[PASSWORD_VARIABLE],
        }
    return settings


def _choice(variable: str, choices: tuple[str, ...], default: str) -> str:
    chosen = os.environ.get(variable, "").upper() or default
    if chosen not in choices:
        raise UsageError(f"{variable} must be one of {', '.join(choices)}.")
    return chosen
