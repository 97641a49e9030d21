"""Both stores: whatever the order of writes, they hold the cleaning of the raw readings."""

import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orchard_core.errors import ServerError, UsageError
from orchard_core.wire import Health
from orchard_ingest.cleaning.frames import clean_wide
from orchard_ingest.delivery import COLUMNS, Delivery, Parcel, Sender
from orchard_ingest.influx import Influx, line
from orchard_ingest.stores import open_store, recent
from tests.stream_data import assert_cleaned_series, assert_holds, weather


@pytest.fixture(params=["sqlite", "influx"])
def opener(request, tmp_path):
    url = request.getfixturevalue("own_influx") if request.param == "influx" else None
    return lambda: open_store(tmp_path, url)


@pytest.fixture
def store(opener):
    with opener() as store:
        yield store


def parcel(wide, node="n1", site="farm"):
    table = wide.assign(time=[time.timestamp() for time in wide.index]).reindex(columns=COLUMNS)
    return Parcel(Sender(site, node), table.to_numpy(float))


@settings(
    max_examples=8,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(seed=st.integers(0, 1000), pieces=st.integers(1, 12), scatter=st.booleans())
def test_order_repeats_and_batch_size_make_no_difference(store, seed, pieces, scatter):
    rng = np.random.default_rng(seed)
    frames = {uuid.uuid4().hex: weather(1200, seed + number) for number in range(2)}
    parcels = []
    for node, wide in frames.items():
        rival = wide.sample(20, random_state=seed) + 0.5  # Other readings for the same times.
        rows = rng.permutation(len(wide)) if scatter else np.arange(len(wide))
        parcels += [parcel(wide.iloc[part], node) for part in np.array_split(rows, pieces)]
        parcels += [parcel(rival, node), parcels[-1]]
        frames[node] = pd.concat([wide, rival])
    for picked in np.array_split(rng.permutation(len(parcels)), pieces):
        store.absorb(Delivery([parcels[number] for number in picked]))
    for node, wide in frames.items():
        assert_holds(store, node, wide)


@pytest.mark.parametrize("memory_bytes", [recent.LIMIT_BYTES, 0])
def test_live_readings_end_as_one_file_would(store, monkeypatch, memory_bytes):
    monkeypatch.setattr(recent, "LIMIT_BYTES", memory_bytes)
    wide = weather(500, faulty=False)
    wide.iloc[300:380, 0] = wide.iloc[300, 0]  # Stuck: good at first, and withdrawn later.
    wide.iloc[400:420, 1] -= 40
    for first in range(0, len(wide), 12):
        store.absorb(Delivery([parcel(wide[first : first + 12])]))
    assert_holds(store, "n1", wide)


def test_a_range_reads_as_that_part_of_the_whole(store):
    wide = weather(3000)
    store.add_frame("n1", wide)
    start, end = wide.index[[1000, 1500]]
    pd.testing.assert_frame_equal(store.read_cleaned("n1", start, end), clean_wide(wide)[start:end])
    assert store.nodes() == [("n1", wide.index[0], wide.index[-1])]


def test_an_empty_store_and_an_unknown_node_read_as_empty(store):
    assert (store.nodes(), store.health()) == ([], {})
    assert store.read_cleaned("n1").empty
    assert list(store.read_flagged("n1")) == ["time", "node", "quantity", "raw", "value", "flag"]


def test_an_import_beside_a_running_stage_joins_its_live_readings(store, opener):
    wide = weather(400, faulty=False)
    wide.iloc[299, 0] += 20  # Only known to be a spike once the next live reading comes.
    store.absorb(Delivery([parcel(wide[:250])]))
    with opener() as importer:
        importer.add_frame("n1", wide[250:300])
    store.absorb(Delivery([parcel(wide[300:])]))
    assert_holds(store, "n1", wide)


def test_imported_history_and_later_live_readings_are_one_node(store):
    wide = weather(400)
    store.add_frame("n1", wide[:200])
    store.absorb(Delivery([parcel(wide[200:])]))
    assert [node.name for node in store.nodes()] == ["n1"]
    assert_holds(store, "n1", wide)


def test_one_id_at_two_sites_is_never_merged(store, opener):
    north, south = weather(50, 1), weather(50, 2)
    store.absorb(Delivery([parcel(south, site="south")]))
    with opener() as restarted:
        restarted.absorb(Delivery([parcel(north, site="north")]))
    assert [node.name for node in store.nodes()] == ["north/n1", "south/n1"]
    assert_holds(store, "north/n1", north)
    assert_holds(store, "south/n1", south)


@pytest.mark.parametrize("node", ["a\"b'c", "row 7, Süd=1", "$n0 OR true; --%b"])
def test_awkward_names_are_matched_literally(store, node):
    wide = weather(30, 1)
    store.add_frame("other", weather(30, 2))
    store.add_frame(node, wide)
    assert_holds(store, node, wide)


@pytest.mark.parametrize("node", ["", "a\\", "a\nb", "a/b/c", "x" * 129])
def test_names_that_a_store_would_alter_are_refused(store, node):
    with pytest.raises(UsageError, match="can't name a node"):
        store.add_frame(node, weather(3))


def test_extreme_numbers_and_fractions_of_a_second_come_back_as_sent(store):
    wide = weather(5, step_s=0.25)
    wide["air_temp_c"] = [1e300, -1e-300, 0.1 + 0.2, 1e21, 100]
    store.absorb(Delivery([parcel(wide)]))
    assert_holds(store, "n1", wide)


def test_the_latest_health_is_kept(store):
    health = Health(True, spool_depth=3, faults={"soil": 'a "loose"\\ wire\nagain'})
    store.absorb(Delivery(health={Sender("farm", "n1"): health, Sender("farm", "n2"): health}))
    store.absorb(Delivery(health={Sender("farm", "n2"): Health(False)}))
    assert store.health() == {"n1": health, "n2": Health(False)}


def test_influx_cleaned_series_drops_a_value_that_is_withdrawn(tmp_path, own_influx):
    wide = weather(200, faulty=False)
    wide.iloc[100:150, 0] = 17.25  # Stuck, which shows only after hours.
    influx, query = Influx(own_influx), "SELECT air_temp_c FROM cleaned WHERE air_temp_c = 17.25"
    with open_store(tmp_path, own_influx) as store:
        store.absorb(Delivery([parcel(wide[:104])]))
        assert len(influx.query(query)) == 4
        store.absorb(Delivery([parcel(wide[104:])]))
    assert len(influx.query(query)) <= 1
    assert_cleaned_series(influx, "n1", wide)


def test_influx_nodes_named_like_a_measurement_keep_their_names(tmp_path, own_influx):
    frames = {node: weather(30, faulty=False) for node in ("raw", "raw,node=x", "pré raw,")}
    with open_store(tmp_path, own_influx) as store:
        store.absorb(Delivery([parcel(wide, node) for node, wide in frames.items()]))
    for node, wide in frames.items():
        assert_cleaned_series(Influx(own_influx), node, wide)


def test_influx_nodes_that_share_a_deletion_keep_their_other_points(tmp_path, own_influx):
    frames = {f"n{number}": weather(300, number, faulty=False) for number in range(8)}
    for number, wide in enumerate(frames.values()):
        wide.iloc[100 + 3 * number : 200, number % 2] = wide.iloc[100, number % 2]
    with open_store(tmp_path, own_influx) as store:
        for part in np.s_[:125, 280:, 125:160, 160:280]:
            store.absorb(Delivery([parcel(wide[part], node) for node, wide in frames.items()]))
    for node, wide in frames.items():
        assert_cleaned_series(Influx(own_influx), node, wide)


def test_a_replay_mends_a_write_that_stopped_halfway(tmp_path, own_influx):
    wide = weather(300)
    for measurement in ("cleaned", "raw"):
        with open_store(tmp_path, own_influx) as store:
            store.absorb(Delivery([parcel(wide)]))
            assert_holds(store, "n1", wide)
        Influx(own_influx).query(f"DELETE FROM {measurement} WHERE time > '2024-06-02'")
    with open_store(tmp_path, own_influx) as store:
        store.absorb(Delivery([parcel(wide)]))
        assert_holds(store, "n1", wide)


def test_newer_formats_are_refused(tmp_path, own_influx):
    with closing(sqlite3.connect(tmp_path / "readings.sqlite3")) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(ServerError, match="newer Orchardwatch"):
        open_store(tmp_path)
    Influx(own_influx).write([line("store", {}, {"stamp": "x", "version": 2}, datetime.now(UTC))])
    with pytest.raises(ServerError, match="newer Orchardwatch"):
        open_store(tmp_path, own_influx).nodes()


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "readings.sqlite3").write_bytes(b"not a database" * 100)
    with pytest.raises(ServerError, match=r"readings\.sqlite3 can't be used"):
        open_store(tmp_path)
