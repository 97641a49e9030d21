"""A Kafka record: one MessagePack document with the readings of many nodes.

A node id always maps to one partition, so one consumer at a time cleans that node.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator

import msgspec
import numpy as np

from orchard_core.errors import InputError
from orchard_core.wire import Health
from orchard_ingest.delivery import COLUMNS, Delivery, Parcel, Sender

VERSION = 1
FULL_BYTES = 400_000  # A record holds less than twice this; brokers take 1 MB.
ROW_BYTES = 8 * len(COLUMNS)
ENTRY_BYTES = 16


class _Versioned(msgspec.Struct):
    version: int


class _Record(_Versioned):
    readings: list[tuple[str, str, bytes]] = []  # Site, node, and rows of little-endian doubles.
    health: list[tuple[str, str, bytes]] = []  # As JSON, which holds any number that came.


def encode(delivery: Delivery, partitions: int) -> Iterator[tuple[int, bytes]]:
    """Each record with its partition."""
    records: dict[int, list[_Record]] = defaultdict(list)
    room: dict[int, int] = defaultdict(int)

    def record_for(sender: Sender, size_bytes: int) -> _Record:
        node_id = sender.node.encode()
        partition = zlib.crc32(node_id) % partitions
        if room[partition] <= 0:
            records[partition].append(_Record(VERSION))
            room[partition] = FULL_BYTES
        room[partition] -= size_bytes + len(node_id) + len(sender.site.encode()) + ENTRY_BYTES
        return records[partition][-1]

    for sender, table in delivery.parcels:
        for first in range(0, len(table), FULL_BYTES // ROW_BYTES):
            rows = (
                table[first : first + FULL_BYTES // ROW_BYTES].astype("<f8", copy=False).tobytes()
            )
            record_for(sender, len(rows)).readings.append((*sender, rows))
    for sender, health in delivery.health.items():
        message = msgspec.json.encode(health)
        record_for(sender, len(message)).health.append((*sender, message))
    for partition, filled in records.items():
        for record in filled:
            yield partition, msgspec.msgpack.encode(record)


def decode(value: bytes, into: Delivery) -> None:
    """Add all of a record to a delivery, or raise InputError and add nothing."""
    try:
        if msgspec.msgpack.decode(value, type=_Versioned).version > VERSION:
            raise InputError("written by a newer Orchardwatch; upgrade this one and replay it")
        record = msgspec.msgpack.decode(value, type=_Record)
        parcels = [
            Parcel(Sender(site, node), np.frombuffer(rows, "<f8").reshape(-1, len(COLUMNS)))
            for site, node, rows in record.readings
        ]
        health = {
            Sender(site, node): msgspec.json.decode(message, type=Health)
            for site, node, message in record.health
        }
    except (ValueError, RecursionError) as error:
        raise InputError(f"not a record of the bridge's: {error}") from None
    into.parcels += parcels
    into.health |= health
