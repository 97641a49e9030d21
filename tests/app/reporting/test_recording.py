import pytest

from orchard_app.exporting import export_records
from orchard_app.recording import Recorder
from orchard_app.records import NO_BLOCK, Sample
from orchard_core.errors import InputError, ServerError
from orchard_fusion.drawn import draw_leaf, save_drawn
from orchard_ingest.influx import Influx
from orchard_ingest.stores import open_store
from tests.app.reporting.parts import HEALTHY, NOW, add, diseased, settings_in, weather
from tests.services import InfluxServer
from tests.services.process import free_port

TWO_BLOCKS = """
blocks = [
    {name = "North", centre = [46.40, 6.23], nodes = ["dead", "n1"]},
    {name = "South", centre = [46.30, 6.23]},
]
"""


def photo(tmp_path, seed, place=None):
    path = tmp_path / f"{seed}.jpg"
    save_drawn(path, draw_leaf("scab", seed, 12, 256)[0], NOW, place)
    return path


def test_a_photos_place_and_time_select_its_block_and_weather(tmp_path, store):
    store.add_frame("n1", weather())
    recorder = Recorder(tmp_path, settings_in(tmp_path, TWO_BLOCKS), store)
    places = [(46.4001, 6.2301), (46.3001, 6.23), (50, 8), None]
    found = [recorder.record(photo(tmp_path, *pair))[0] for pair in enumerate(places)]
    assert [(record.block, record.source.used_weather) for record in found] == [
        ("North", True),
        ("South", False),
        (NO_BLOCK, False),
        (NO_BLOCK, False),
    ]
    assert (found[0].time, found[0].source.drawn) == (NOW, True)
    assert all(recorder.records.files.picture(found[0], kind) for kind in ("overlay", "thumbnail"))


def test_a_photo_given_again_can_be_placed_but_stays_in_its_first_sample(tmp_path, store):
    recorder = Recorder(tmp_path, settings_in(tmp_path, TWO_BLOCKS), store)
    path = photo(tmp_path, 0)
    recorder.record(path)
    assert recorder.record(path, block="South")[0].block == "South"
    for name in ("first", "second"):
        recorder.record(path, sample=Sample(name, "North", NOW, 5))
    assert [(each.block, each.sample_id) for each in recorder.records.diagnoses()] == [
        ("North", "first")
    ]


def test_an_unreadable_upload_is_named_as_its_sender_knows_it(tmp_path, store):
    (tmp_path / "upload").write_bytes(photo(tmp_path, 0).read_bytes()[:2000])
    recorder = Recorder(tmp_path, settings_in(tmp_path, ""), store)
    with pytest.raises(InputError, match=r"^IMG_7\.jpg"):
        recorder.record(tmp_path / "upload", file_name="IMG_7.jpg")
    assert not recorder.records.diagnoses()


def test_a_photo_is_recorded_while_influxdb_is_away(tmp_path):
    with open_store(tmp_path, f"http://127.0.0.1:{free_port()}") as store:
        recorder = Recorder(tmp_path, settings_in(tmp_path, TWO_BLOCKS), store)
        (record,) = recorder.record(photo(tmp_path, 0), block="North")
    assert not record.source.used_weather


def test_what_was_recorded_during_an_outage_reaches_influxdb_once(tmp_path, records):
    server = InfluxServer(tmp_path / "influx")
    sample = Sample("s", 'Côte "A", b=1', NOW, 10)
    records.save_sample(sample)
    add(records, "clip", diseased(5), diseased(7), HEALTHY, sample=sample)
    with pytest.raises(ServerError, match="Diagnoses are kept"):
        export_records(records, server.url)
    with server:
        for _ in range(2):
            export_records(records, server.url)
        rows = Influx(server.url).query("SELECT * FROM diagnosis")
    assert [(row["block"], row["severity_pct"]) for row in rows] == [
        (sample.block, pct) for pct in (5, 7, 0)
    ]


def test_a_correction_replaces_its_points(records, own_influx):
    sample = Sample("s", "North", NOW, 10)
    records.save_sample(sample)
    first, second = add(records, "clip", diseased(5), diseased(7), sample=sample)
    export_records(records, own_influx)
    records.correct(first.id, [])
    records.correct(second.id, ["rust"])
    export_records(records, own_influx)
    query = Influx(own_influx).query
    assert [row["status"] for row in query("SELECT * FROM diagnosis")] == ["healthy", "diseased"]
    assert [row["disease"] for row in query("SELECT * FROM disease")] == ["rust"]
    assert [row["incidence_pct"] for row in query("SELECT * FROM scouting")] == [10]
