"""Try a set-aside message again."""

from orchard_core.errors import InputError
from orchard_ingest.stream.kafka.records import decode
from orchard_ingest.stream.messages import Message, Sorted, sort_messages, with_times_shifted
from orchard_ingest.stream.set_aside import KAFKA_PREFIX, SetAside
from orchard_ingest.stream.sinks import Sink


def replay(set_aside: SetAside, entry_id: int, sink: Sink, shift_s: float | None = None) -> int:
    """Return how many readings went through. What is still unusable stays, or raises InputError.

    The limit on size does not apply. With `shift_s`, times are moved and taken as certain.
    """
    topic, payload, _ = set_aside.get(entry_id)
    message = Message(topic, payload)
    if topic.startswith(KAFKA_PREFIX):
        result = Sorted()
        decode(payload, result.delivery)
    else:
        shifted = message if shift_s is None else with_times_shifted(message, shift_s)
        result = sort_messages([shifted], limit_bytes=float("inf"))
    if result.unusable and not result.delivery.parcels:
        raise InputError(result.unusable[0].reason)
    if refused := sink.deliver(result.delivery):
        raise InputError(refused[0].reason)
    set_aside.keep(result.unusable)
    set_aside.drop(entry_id)
    return result.delivery.reading_count
