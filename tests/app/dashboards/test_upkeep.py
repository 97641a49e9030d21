"""The summaries and the block map follow the readings and the settings."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from orchard_app.dashboards.mirror import Scope, key, mirror, read
from orchard_app.dashboards.upkeep import update_block_map, update_summaries
from orchard_app.settings import load_settings
from orchard_core.errors import ServerError
from orchard_ingest.influx import Influx
from orchard_ingest.revisions import open_marks
from orchard_ingest.stores import open_store
from tests.stream_data import weather

PERIODS = {"daily": "D", "weekly": "W", "monthly": "M"}
OCTOBER_S = 1_729_300_000  # Three weeks from here hold a month's end and a clock change.


@pytest.fixture
def database(own_influx):
    with closing(Influx(own_influx)) as influx:
        yield influx


@pytest.fixture
def store(own_influx, tmp_path):
    with open_store(tmp_path, own_influx) as opened:
        yield opened


@pytest.fixture
def update(database, store, tmp_path):
    def update(toml='timezone = "Europe/Zurich"', now=None):
        (tmp_path / "orchard.toml").write_text(toml)
        for step in (update_block_map, update_summaries):
            step(database, store, load_settings(tmp_path), now or datetime.now(UTC))

    return update


def readings(days, start_s=OCTOBER_S):
    return weather(days * 144, faulty=False, start_s=start_s).assign(rain_mm=0.0)


def assert_summarised(database, wide, zone="Europe/Zurich"):
    local = wide.tz_convert(zone).tz_localize(None)
    for measurement, period in PERIODS.items():
        expected = local.groupby(local.index.to_period(period).start_time).agg(
            air_temp_c_mean=("air_temp_c", "mean"),
            air_temp_c_min=("air_temp_c", "min"),
            humidity_pct_max=("humidity_pct", "max"),
            air_temp_c_count=("air_temp_c", "count"),
            rain_mm_sum=("rain_mm", "sum"),
        )
        found = pd.DataFrame(database.query(f"SELECT * FROM {measurement} WHERE node = 'a'"))
        starts = pd.to_datetime(found["time"], unit="ms", utc=True)
        assert list(starts) == list(expected.index.tz_localize(zone))
        assert found[expected.columns].to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-3)


@pytest.mark.parametrize("zone", ["Europe/Zurich", "America/St_Johns"])
def test_summaries_follow_late_readings(database, store, update, zone):
    wide = readings(21)
    wide.iloc[1500:1503, -1] = [0.2, 1.4, 0.6]
    late = wide.iloc[1000:2000]
    store.add_frame("a", wide.drop(late.index))
    update(f'timezone = "{zone}"')
    assert_summarised(database, wide.drop(late.index), zone)
    store.add_frame("a", late)
    update(f'timezone = "{zone}"')
    assert_summarised(database, wide, zone)
    assert not open_marks(database)


def test_summaries_leave_out_a_fault_that_takes_days_to_see(database, store, update):
    wide = readings(8)
    highest_c = wide["air_temp_c"].max()
    wide.iloc[500:680, wide.columns.get_loc("air_temp_c")] += 15
    store.add_frame("a", wide)
    update()
    assert database.query("SELECT max(air_temp_c) FROM cleaned")[0]["max"] > highest_c + 5
    assert database.query("SELECT max(air_temp_c_max) FROM daily")[0]["max"] < highest_c + 1
    assert_summarised(database, store.read_cleaned("a"))


def test_live_readings_need_no_mark_even_if_nothing_ran_for_days(database, store, update):
    now = datetime.now(UTC)
    update(now=now - timedelta(days=1))
    wide = readings(1, int(now.timestamp()) - 86_400)
    store.add_frame("a", wide)
    assert not open_marks(database)
    update(now=now + timedelta(days=20))
    assert_summarised(database, wide)


def test_a_new_zone_starts_the_summaries_again(database, store, update):
    store.add_frame("a", readings(3))
    update()
    update('timezone = "Asia/Tokyo"')
    update("")  # An import from a folder without settings keeps the zone.
    assert_summarised(database, readings(3), "Asia/Tokyo")


def test_a_node_that_moves_leaves_its_old_block(database, store, update):
    store.add_frame("a", readings(1))
    store.add_frame("stray", readings(1))
    for block in ("Old", "New"):
        update(f'[[blocks]]\nname = "{block}"\nnodes = ["a"]')
    blocks = database.query("SHOW TAG VALUES FROM block_node WITH KEY = block")
    assert [row["value"] for row in blocks] == ["New", "stray"]


def test_mirror_withdraws_points_and_fields_within_its_scope_only(database):
    kept, changed, gone = (key(ms, block="a \"b\" 'c', d=\\") for ms in (1, 10, 11))
    mirror(database, "m", Scope(0, 20), {at: {"x": 1, "y": "z"} for at in (kept, changed, gone)})
    mirror(database, "m", Scope(10, 20), {changed: {"x": 2}})
    assert read(database, "m", Scope(0, 20)) == {kept: {"x": 1, "y": "z"}, changed: {"x": 2}}


def test_summaries_of_a_newer_version_are_left_alone(database, update):
    database.write(["summaries version=2 1"])
    with pytest.raises(ServerError, match="newer Orchardwatch"):
        update()
