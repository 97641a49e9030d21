"""Turn MQTT messages into readings to store, messages to set aside, and receipts."""

import json
import math
import struct
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import starmap
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from orchard_core.errors import InputError
from orchard_core.quantities import QUANTITIES
from orchard_core.wire import TOPIC_ROOT, Health, Reading, topic
from orchard_ingest.delivery import COLUMNS, Delivery, Parcel, Sender, is_storable_name
from orchard_ingest.stream.set_aside import Unusable

MESSAGE_LIMIT_BYTES = 8 * 2**20
HEALTH_LIMIT_BYTES = 16 * 2**10
EARLIEST_S = 946_684_800  # 2000-01-01
AHEAD_LIMIT_S = 86_400

# A `Reading` with NaN for what is left out, so that it packs straight into a row of doubles.
_PlainReading = msgspec.defstruct(
    "_PlainReading",
    [
        ("seq", int),
        ("time", float),
        *((name, float, math.nan) for name in QUANTITIES),
        ("time_uncertain", bool, False),
    ],
    gc=False,
)
_decode_plain: Callable[[bytes], Any] = msgspec.json.Decoder(
    msgspec.defstruct("_Plain", [("boot", str), ("readings", list[_PlainReading])])  # type: ignore[valid-type]
).decode
_SEQ, _TIME, _UNCERTAIN = map(attrgetter, ("seq", "time", "time_uncertain"))
_CELLS, _ROW = attrgetter(*COLUMNS), struct.Struct(f"{len(COLUMNS)}d")


class Message(NamedTuple):
    topic: str
    payload: bytes


@dataclass
class Sorted:
    """Send the receipts only once the delivery and the unusable messages are safe."""

    delivery: Delivery = field(default_factory=Delivery)
    unusable: list[Unusable] = field(default_factory=list)
    receipts: list[Message] = field(default_factory=list)


def sort_messages(messages: Iterable[Message], limit_bytes: float = MESSAGE_LIMIT_BYTES) -> Sorted:
    """One bad message, or one bad reading in a message, never affects the others."""
    result = Sorted()
    latest_s = time.time() + AHEAD_LIMIT_S
    senders, counts, rows = [], [], bytearray()
    for message in messages:
        try:
            if message.topic.endswith("/health"):
                _take_health(message, result)
            elif usable := _take_readings(message, result, latest_s, limit_bytes):
                senders.append(_sender(message.topic))
                counts.append(len(usable) // _ROW.size)
                rows += usable
        except InputError as error:
            result.unusable.append(Unusable(*message, str(error)))
    table = np.frombuffer(rows).reshape(-1, len(COLUMNS))
    table[np.isinf(table)] = np.nan
    for sender, count, stop in zip(senders, counts, np.cumsum(counts).tolist(), strict=True):
        result.delivery.parcels.append(Parcel(sender, table[stop - count : stop]))
    return result


def as_messages(delivery: Delivery) -> list[Message]:
    """The reverse of `sort_messages`, for what a store refuses."""
    messages = [
        Message(topic(*sender, "health"), msgspec.json.encode(health))
        for sender, health in delivery.health.items()
    ]
    for sender, table in delivery.parcels:
        readings = [
            {"seq": seq} | {k: v for k, v in zip(COLUMNS, row, strict=True) if not math.isnan(v)}
            for seq, row in enumerate(table.tolist(), 1)
        ]
        payload = msgspec.json.encode({"boot": "", "readings": readings})
        messages.append(Message(topic(*sender, "readings"), payload))
    return messages


def with_times_shifted(message: Message, shift_s: float) -> Message:
    """The same readings with their times moved and taken as certain."""
    envelope = _envelope(message.payload)
    for reading in envelope["readings"]:
        if isinstance(reading, dict) and isinstance(reading.get("time"), int | float):
            reading.update(time=reading["time"] + shift_s, time_uncertain=False)
    return Message(message.topic, json.dumps(envelope).encode())


def _take_health(message: Message, result: Sorted) -> None:
    if len(message.payload) > HEALTH_LIMIT_BYTES:
        raise InputError(f"a health message may hold {HEALTH_LIMIT_BYTES:,} bytes at most")
    if message.payload:  # An empty one only clears the retained message.
        try:
            health = msgspec.json.decode(message.payload, type=Health)
        except (ValueError, RecursionError) as error:
            raise InputError(f"not a health message: {error}") from None
        result.delivery.health[_sender(message.topic)] = health


def _take_readings(message: Message, result: Sorted, latest_s: float, limit_bytes: float) -> bytes:
    """The usable readings, as rows of COLUMNS."""
    fits = len(message.payload) <= limit_bytes
    if fits and (sound := _sound_message(message.payload, latest_s)):
        result.receipts.append(_receipt(message, sound.boot, list(map(_SEQ, sound.readings))))
        return b"".join(starmap(_ROW.pack, map(_CELLS, sound.readings)))

    too_big = InputError(f"larger than the limit of {limit_bytes:,} bytes; send fewer readings")
    if len(message.payload) > 4 * limit_bytes:
        raise too_big  # Parsing it for a receipt could exhaust memory.
    envelope = _envelope(message.payload)
    seqs = [item.get("seq") for item in envelope["readings"] if isinstance(item, dict)]
    result.receipts.append(_receipt(message, envelope["boot"], [s for s in seqs if type(s) is int]))
    if not fits:
        raise too_big
    usable, rejected, reason = [], [], ""
    for item in envelope["readings"]:
        try:
            usable.append(_CELLS(_checked(item, latest_s)))
        except (InputError, ValueError) as error:
            rejected.append(item)
            reason = reason or str(error)
    if rejected:
        rest = json.dumps(envelope | {"readings": rejected}).encode() if usable else message.payload
        result.unusable.append(Unusable(message.topic, rest, reason))
    return np.array(usable, float).tobytes()


def _sound_message(payload: bytes, latest_s: float) -> Any:
    """The quick way, for a message in which all is well and nothing is null; otherwise None."""
    try:
        decoded = _decode_plain(payload)
    except (ValueError, RecursionError):
        return None
    times_s = list(map(_TIME, decoded.readings))
    if times_s and (min(times_s) < EARLIEST_S or max(times_s) > latest_s):
        return None
    return None if any(map(_UNCERTAIN, decoded.readings)) else decoded


def _envelope(payload: bytes) -> dict[str, Any]:
    """The standard library's parser takes the NaN that firmware prints for a failed sensor."""
    try:
        envelope = json.loads(payload)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not JSON: {error}") from None
    match envelope:
        case {"boot": str() | int(), "readings": list()}:
            return envelope
    raise InputError('not of the form {"boot": "...", "readings": [...]}')


def _checked(item: object, latest_s: float) -> Reading:
    reading = msgspec.convert(item, Reading)
    if reading.time_uncertain:
        raise InputError("the node's clock was not set, so the time is uncertain")
    if not EARLIEST_S <= reading.time <= latest_s:
        raise InputError(
            f"time {reading.time:.0f} is not in Unix seconds from 2000 to a day ahead; "
            "check the node's clock"
        )
    return reading


def _receipt(message: Message, boot: str | int, seqs: list[int]) -> Message:
    ranges: list[list[int]] = []
    if seqs and seqs == list(range(seqs[0], seqs[0] + len(seqs))):
        ranges.append([seqs[0], seqs[-1]])
    else:
        for seq in sorted(set(seqs)):
            if ranges and ranges[-1][1] == seq - 1:
                ranges[-1][1] = seq
            else:
                ranges.append([seq, seq])
    receipt = json.dumps({"boot": boot, "seqs": ranges}).encode()
    return Message(message.topic.removesuffix("readings") + "receipt", receipt)


@lru_cache(maxsize=2**16)
def _sender(message_topic: str) -> Sender:
    names = message_topic.removeprefix(f"{TOPIC_ROOT}/").split("/")[:-1]
    if len(names) != 2 or not all(map(is_storable_name, names)):
        raise InputError("the site or node name is empty, too long, or holds a backslash")
    return Sender(*names)
