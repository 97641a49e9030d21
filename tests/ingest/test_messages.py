"""What the bridge makes of a message, and what Kafka carries."""

import json
import time

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchard_core.errors import InputError
from orchard_core.wire import Health
from orchard_ingest.delivery import COLUMNS, Delivery, Parcel, Sender
from orchard_ingest.stream.kafka import records
from orchard_ingest.stream.messages import Message, sort_messages
from tests.stream_data import START_S, message

TOPIC = "orchard/v1/farm/n1/readings"
quick = settings(max_examples=150, derandomize=True, deadline=None)


def reading(seq, **changes):
    return {"seq": seq, "time": START_S + 600 * seq, "air_temp_c": 18.4} | changes


def receipted(result):
    (receipt,) = result.receipts
    assert receipt.topic == "orchard/v1/farm/n1/receipt"
    return json.loads(receipt.payload)["seqs"]


def test_the_documented_message_gets_the_documented_receipt():
    payload = b'{"boot": "9f2c", "readings": [{"seq": 1, "time": 1717243200, "air_temp_c": 18.4}]}'
    result = sort_messages([Message(TOPIC, payload)])
    assert json.loads(result.receipts[0].payload) == {"boot": "9f2c", "seqs": [[1, 1]]}
    ((sender, table),) = result.delivery.parcels
    assert sender == ("farm", "n1")
    np.testing.assert_equal(table, [[1717243200, 18.4] + [np.nan] * 6])


@quick
@given(st.lists(st.integers(1, 60)))
def test_a_receipt_covers_exactly_what_was_sent(seqs):
    ranges = receipted(sort_messages([Message(TOPIC, message(list(map(reading, seqs))))]))
    assert [seq for first, last in ranges for seq in range(first, last + 1)] == sorted(set(seqs))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"time": 86_400}, "from 2000 to a day ahead"),
        ({"time": time.time() + 3 * 86_400}, "from 2000 to a day ahead"),
        ({"time": START_S * 1000}, "Unix seconds"),
        ({"time": float("nan")}, "Unix seconds"),
        ({"time": "2024-06-01"}, "$.time"),
        ({"time_uncertain": True}, "clock was not set"),
        ({"air_temp_c": "warm"}, "$.air_temp_c"),
        ({"air_temp_c": 10**400}, "$.air_temp_c"),
    ],
)
def test_a_bad_reading_is_set_aside_alone_and_still_receipted(changes, reason):
    result = sort_messages(
        [Message(TOPIC, message([reading(1), reading(2, **changes), reading(3)]))]
    )
    assert result.delivery.reading_count == 2
    assert receipted(result) == [[1, 3]]
    (unusable,) = result.unusable
    assert reason in unusable.reason
    assert [each["seq"] for each in json.loads(unusable.payload)["readings"]] == [2]


@pytest.mark.parametrize("value", [None, float("nan"), float("inf")])
def test_a_failed_sensor_s_value_counts_as_left_out(value):
    result = sort_messages([Message(TOPIC, message([reading(1, humidity_pct=value, other=1)]))])
    assert not result.unusable
    np.testing.assert_equal(result.delivery.parcels[0].table[0, 1:3], [18.4, np.nan])


@pytest.mark.parametrize(
    "payload", [b"", b"\xff\xfe\x00", b'{"boot": "b1", "readings": [{"se', b"[]", b"[" * 100_000]
)
def test_an_unreadable_message_leaves_its_neighbours_alone(payload):
    result = sort_messages([Message(TOPIC, payload), Message(TOPIC, message([reading(1)]))])
    assert [unusable.payload for unusable in result.unusable] == [payload]
    assert (result.delivery.reading_count, receipted(result)) == (1, [[1, 1]])


def test_a_message_past_the_limit_is_set_aside_whole_and_receipted():
    payload = message([reading(seq) for seq in range(1, 30)])
    result = sort_messages([Message(TOPIC, payload)], limit_bytes=1000)
    assert result.unusable == [(TOPIC, payload, result.unusable[0].reason)]
    assert "limit of 1,000 bytes" in result.unusable[0].reason
    assert (result.delivery.parcels, receipted(result)) == ([], [[1, 29]])


def test_a_name_that_no_store_can_hold_is_set_aside_and_receipted():
    result = sort_messages([Message("orchard/v1/farm/n1\\/readings", message([reading(1)]))])
    assert (len(result.unusable), len(result.receipts), result.delivery.parcels) == (1, 1, [])


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=3,
)
odd_readings = st.builds(
    lambda changes: reading(1) | changes,
    st.dictionaries(st.sampled_from(["seq", "time_uncertain", *COLUMNS]), json_values, max_size=2),
)


@quick
@given(st.lists(odd_readings | json_values, max_size=4))
def test_every_reading_is_either_delivered_or_set_aside(items):
    result = sort_messages([Message(TOPIC, message(items))])
    set_aside = sum(len(json.loads(each.payload)["readings"]) for each in result.unusable)
    assert result.delivery.reading_count + set_aside == len(items)
    assert len(result.receipts) == 1


@quick
@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("uvwxyz"), st.integers(1, 15_000)))
)
def test_records_fit_a_broker_and_keep_a_node_id_in_one_partition(shapes):
    parcels = [
        Parcel(Sender(s, n), np.full((rows, len(COLUMNS)), rows / 7)) for s, n, rows in shapes
    ]
    sent = Delivery(
        parcels, {parcel.sender: Health(True, spool_depth=10**30) for parcel in parcels}
    )
    received, places = Delivery(), set()
    for partition, value in records.encode(sent, 4):
        assert len(value) < 1_000_000
        first = len(received.parcels)
        records.decode(value, received)
        places |= {(parcel.sender.node, partition) for parcel in received.parcels[first:]}
    assert len(places) == len({node for _, node, _ in shapes})
    assert (received.reading_count, received.health) == (sent.reading_count, sent.health)


def test_a_newer_record_is_refused():
    with pytest.raises(InputError, match="newer Orchardwatch"):
        records.decode(msgspec.msgpack.encode({"version": 2, "readings": "new"}), Delivery())
