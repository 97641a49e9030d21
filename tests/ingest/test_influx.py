"""The InfluxDB client, and what happens to points that the server refuses."""

import time
from datetime import UTC, datetime

import pytest

from orchard_core.errors import ServerError, UsageError
from orchard_ingest.influx import Influx, line, node_filter
from orchard_ingest.stores import open_store
from orchard_ingest.stream.messages import Message, sort_messages
from orchard_ingest.stream.sinks import StoreSink
from tests.services import InfluxServer, free_port
from tests.stream_data import START_S, assert_holds, message, weather

NOON = datetime(2024, 6, 1, 12, tzinfo=UTC)


def deliver(directory, url, readings_by_node):
    messages = [
        Message(f"orchard/v1/farm/{node}/readings", message(readings))
        for node, readings in readings_by_node.items()
    ]
    with open_store(directory, url) as store:
        return StoreSink(store).deliver(sort_messages(messages).delivery)


def test_a_whole_number_is_stored_as_a_float(tmp_path, own_influx):
    for seq, humidity_pct in enumerate([55.1, 100]):
        reading = {"seq": seq, "time": START_S + seq * 86_400, "humidity_pct": humidity_pct}
        assert deliver(tmp_path, own_influx, {"n1": [reading]}) == []
    influx = Influx(own_influx)
    assert [row["humidity_pct"] for row in influx.query("SELECT * FROM cleaned")] == [55.1, 100]
    assert {row["fieldType"] for row in influx.query("SHOW FIELD KEYS FROM raw")} == {"float"}


def test_text_in_tags_and_fields_stays_text(own_influx):
    influx, text = Influx(own_influx), "a\"b'c, d=e"
    influx.write(
        [line("m", {"site": text, "none": ""}, {"note": text + "\\", "n": 1, "x": None}, NOON)]
    )
    assert influx.query("SELECT * FROM m WHERE site = $site", site=text) == [
        {"time": NOON.timestamp() * 1000, "site": text, "note": text + "\\", "n": 1}
    ]
    assert influx.query("SELECT * FROM m WHERE site = $site", site="a") == []


@pytest.mark.parametrize("count", [1, 2, 7, 1000])
def test_a_node_filter_matches_its_nodes_and_no_others(own_influx, count):
    influx, nodes = Influx(own_influx), [f"row {number}'s" for number in range(count + 2)]
    influx.write(line("m", {"node": node}, {"x": 1}, NOON) for node in nodes)
    condition, params = node_filter(nodes[1:-1])
    found = influx.query(f"SELECT * FROM m WHERE {condition}", **params)
    assert sorted(row["node"] for row in found) == sorted(nodes[1:-1])


def test_one_refused_point_among_a_hundred_is_set_aside(tmp_path, own_influx):
    influx = Influx(own_influx)
    influx.write([f'raw,node=other rain_mm="text" {START_S}000'])
    readings = {f"n{n}": [{"seq": 1, "time": START_S, "air_temp_c": 18.4}] for n in range(100)}
    readings["n42"] = [{"seq": 1, "time": START_S, "rain_mm": 0.2}]
    (refused,) = deliver(tmp_path, own_influx, readings)
    assert refused.topic == "orchard/v1/farm/n42/readings"
    assert "field type conflict" in refused.reason
    assert influx.query("SELECT count(air_temp_c) FROM cleaned")[0]["count"] == 99


def test_a_reading_older_than_the_retention_leaves_newer_ones_stored(tmp_path, own_influx):
    influx = Influx(own_influx)
    influx.query(f"CREATE DATABASE {influx.database} WITH DURATION 30d")
    readings = [{"seq": 1, "time": at, "air_temp_c": 18.4} for at in (START_S, int(time.time()))]
    (refused,) = deliver(tmp_path, own_influx, {"n1": readings})
    assert "beyond retention" in refused.reason
    assert len(influx.query("SELECT * FROM cleaned")) == 1


def test_a_server_s_limits_on_writes_and_rows_lose_nothing(tmp_path):
    wide = weather(12_000)
    with (
        InfluxServer(tmp_path, ["max-body-size = 200000", "max-row-limit = 100"]) as server,
        open_store(tmp_path, server.url) as store,
    ):
        store.add_frame("n1", wide)
        assert_holds(store, "n1", wide)


def test_an_unreachable_server_is_named_in_one_line():
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(ServerError, match=rf"^InfluxDB at {url} can't be reached: .*refused\.$"):
        Influx(url).query("SHOW DATABASES")


@pytest.mark.parametrize(
    "url", ["127.0.0.1:8086", "http://127.0.0.1:port", "http://me:hunter2@127.0.0.1:8086"]
)
def test_a_wrong_address_is_refused_without_repeating_a_secret(url):
    with pytest.raises(UsageError, match="InfluxDB address") as refusal:
        Influx(url)
    assert "hunter2" not in str(refusal.value)
