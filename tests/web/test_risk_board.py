from datetime import UTC, datetime, timedelta

import pytest

from orchard_app.risk import RiskBoard
from orchard_app.risk.board import MAX_STRAY_NODES
from orchard_app.settings import Block, Settings
from orchard_ingest.stores import open_store
from tests.web.parts import weather

NOW = datetime(2025, 5, 20, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)
SHOWER = range(20, 34)


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path) as store:
        yield store


def board_of(store, *nodes, **block):
    return RiskBoard(Settings(blocks=(Block("North", nodes=nodes, **block),)), store)


def risk_of(store, readings, now=NOW, **block):
    store.add_frame("a", readings)
    return board_of(store, "a", **block).assess(now)["North"]


@pytest.mark.parametrize(
    ("rain_hours_ago", "level", "reason"),
    [
        ((), "low", "No infection"),
        (SHOWER, "infection", "Scab infection"),
        (range(3), "watch", "of the way"),
        (range(120, 134), "low", "No infection"),
        (range(308, 322), "watch", "lesions are due"),
    ],
)
def test_levels(store, rain_hours_ago, level, reason):
    risk = risk_of(store, weather(NOW, 15, rain_hours_ago), NOW + timedelta(microseconds=1))
    assert (risk.level, risk.node) == (level, "a")
    assert reason in risk.reason


def test_a_silent_node_gives_unknown_but_keeps_what_it_saw(store):
    risk = risk_of(store, weather(NOW, rain_hours_ago=SHOWER), NOW + 3 * HOUR)
    assert (risk.level, risk.nodes[0].state) == ("unknown", "silent")
    assert [found.disease for found in risk.recent_infections(NOW + 3 * HOUR)] == ["scab"]


def test_a_humidity_that_reads_low_gives_unknown(store):
    readings = weather(NOW, days=20, rain_hours_ago=range(200, 230))
    risk = risk_of(store, readings.assign(humidity_pct=readings["humidity_pct"] - 12))
    assert (risk.level, risk.nodes[0].state) == ("unknown", "unfit")
    assert "humidity" in risk.reason


@pytest.mark.parametrize(
    ("rain_hours_ago", "level"), [(SHOWER, "unknown"), (range(120, 134), "low")]
)
def test_a_dead_rain_gauge_gives_unknown_while_it_hides_an_infection(store, rain_hours_ago, level):
    risk = risk_of(store, weather(NOW, rain_hours_ago=rain_hours_ago).assign(rain_mm=0.0))
    assert (risk.level, "gauge" in risk.reason) == (level, level == "unknown")


def test_a_node_that_lost_its_air_sensor_gives_unknown(store):
    readings = weather(NOW)
    readings.loc[NOW - 5 * HOUR :, ["air_temp_c", "humidity_pct"]] = float("nan")
    assert risk_of(store, readings).nodes[0].state == "unfit"


def test_a_gap_that_cleaning_filled_by_the_daily_cycle_is_not_taken_for_dry_weather(store):
    readings = weather(NOW)
    risk = risk_of(store, readings.drop(readings[NOW - 55 * HOUR : NOW - 48 * HOUR].index))
    assert store.read_cleaned("a")["humidity_pct"].count() == len(readings)
    assert (risk.level, risk.nodes[0].state) == ("unknown", "ok")


def test_readings_of_an_earlier_year_give_unknown(store):
    board = board_of(store, "a")
    for end in (NOW, NOW + HOUR):
        store.add_frame("a", weather(end))
        risk = board.assess(NOW + timedelta(days=900, microseconds=1))["North"]
        assert (risk.level, risk.season) == ("unknown", None)


def test_too_few_hours_give_unknown(store):
    assert risk_of(store, weather(NOW, days=1)).level == "unknown"


@pytest.mark.parametrize("nodes", [(), ("never-heard",)])
def test_a_block_without_readings_is_unknown(store, nodes):
    assert board_of(store, *nodes).assess(NOW)["North"].level == "unknown"


def test_a_second_node_stands_in_for_a_silent_one(store):
    store.add_frame("a", weather(NOW - 30 * HOUR))
    store.add_frame("b", weather(NOW, rain_hours_ago=SHOWER))
    risk = board_of(store, "a", "b").assess(NOW)["North"]
    assert (risk.level, risk.node) == ("infection", "b")


def test_frost_in_bloom_is_flagged(store):
    stages = {"full_bloom": (NOW - 72 * HOUR).date()}
    risk = risk_of(store, weather(NOW, temp_c=-1), stages=stages)
    assert risk.level == "watch"
    assert risk.recent_frosts(NOW)[-1].kill_pct == 10


def test_an_earlier_time_knows_nothing_of_later_weather(store):
    assert risk_of(store, weather(NOW, rain_hours_ago=SHOWER), NOW - 48 * HOUR).level == "low"


def test_following_the_stream_equals_reading_it_afresh(store):
    readings, following = weather(NOW, days=20, rain_hours_ago=SHOWER), board_of(store, "a")
    for end in (NOW - 200 * HOUR, NOW - 25.5 * HOUR, NOW):
        store.add_frame("a", readings[:end])
        followed = following.assess(end)
    afresh = board_of(store, "a")
    assert followed == afresh.assess(NOW)
    assert following.hourly("a", NOW).equals(afresh.hourly("a", NOW))
    assert followed["North"].level == "infection"


def test_influxdb_gives_the_same_risk(store, own_influx, tmp_path):
    readings = weather(NOW, rain_hours_ago=SHOWER)
    with open_store(tmp_path, own_influx) as remote:
        assert risk_of(remote, readings) == risk_of(store, readings)


def test_nodes_in_no_block_are_judged_up_to_a_limit(store):
    for number in range(MAX_STRAY_NODES + 2):
        store.add_frame(f"node-{number}", weather(NOW, days=0))
    board = RiskBoard(Settings(), store)
    assert (len(board.blocks()), board.unjudged_nodes) == (MAX_STRAY_NODES, 2)
