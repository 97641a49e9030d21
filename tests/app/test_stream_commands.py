"""`orchard bridge`, `ingest`, `doctor` and `set-aside`, as a user calls them."""

import json
import time

import pytest
from click.testing import CliRunner

from orchard_app.cli import main
from orchard_ingest.pipeline import Pipeline
from orchard_ingest.stores import open_store
from orchard_ingest.stream import doctor
from orchard_ingest.stream.kafka import topic
from tests.services import Mosquitto, free_port, wait_until
from tests.services.sender import Sender
from tests.services.stage import Stage
from tests.stream_data import START_S, assert_holds, weather, wire_readings


def orchard(*arguments):
    return CliRunner().invoke(
        main, [str(argument) for argument in arguments], catch_exceptions=False
    )


def broken_hops(directory, *options):
    result = orchard("doctor", "--dir", directory, *options)
    hops = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("BROKEN")]
    assert result.exit_code == bool(hops)
    return hops


def test_bridge_and_ingest_run_apart_and_doctor_names_what_is_missing(
    tmp_path, own_kafka, own_influx, monkeypatch
):
    wide = weather(300)
    with Mosquitto(tmp_path) as broker, Sender(broker.url) as sender:
        mqtt, kafka, influx = (
            ["--mqtt", broker.url],
            ["--kafka", own_kafka],
            ["--influx", own_influx],
        )
        with Stage("bridge", tmp_path, *mqtt, *kafka) as bridge:
            sender.deliver("n1", wire_readings(wide))
            assert bridge.hops() == {"mqtt": "ok", "kafka": "ok"}
            assert broken_hops(tmp_path, *mqtt, *kafka, *influx) == ["ingest"]
            with Stage("ingest", tmp_path, *kafka, *influx) as ingest:
                wait_until(lambda: ingest.metric("orchard_ingest_readings_total") >= len(wide))
                assert_holds(open_store(tmp_path, own_influx), "n1", wide)
                assert broken_hops(tmp_path, *mqtt, *kafka, *influx) == []
                assert (ingest.get("/health")[0], ingest.get("/other")[0]) == (200, 404)
                assert ingest.stop() == 0
            broker.kill()
            wait_until(lambda: bridge.get("/health")[0] == 503)
            assert bridge.stop() == 0
            assert "Traceback" not in bridge.log.read_text() + ingest.log.read_text()


def test_doctor_names_each_server_that_is_away(tmp_path, monkeypatch):
    monkeypatch.setattr(topic, "TIMEOUT_MS", 300)
    away = f"127.0.0.1:{free_port()}"
    options = ["--mqtt", f"mqtt://{away}", "--kafka", away, "--influx", f"http://{away}"]
    assert broken_hops(tmp_path, *options) == ["mqtt", "kafka", "store"]


def test_doctor_names_a_missing_bridge(tmp_path, mosquitto, monkeypatch):
    monkeypatch.setattr(doctor, "PATIENCE_S", 2)
    assert broken_hops(tmp_path, "--mqtt", mosquitto) == ["bridge"]


def test_doctor_finds_the_embedded_broker_and_a_node_s_faults(tmp_path):
    assert broken_hops(tmp_path) == ["mqtt"]
    with Pipeline(tmp_path, listen="127.0.0.1:0") as pipeline, Sender(pipeline.mqtt_url) as sender:
        sender.publish("n1", '{"online": true, "faults": {"soil": "Unplugged."}}', "health")
        sender.deliver("n1", wire_readings(weather(3)))
        sender.deliver("n2", wire_readings(weather(3, start_s=int(time.time()) - 1800)))
        result = orchard("doctor", "--dir", tmp_path)
        assert [node.name for node in pipeline.store.nodes()] == ["n1", "n2"]
    assert result.exit_code == 0
    assert "n1: No reading since 2024-06-01T00:20:00Z. Unplugged." in result.stdout
    assert "n2" not in result.stdout


def test_set_aside_messages_are_listed_shown_replayed_and_dropped(tmp_path):
    wide = weather(5)
    unset = [r | {"time": r["time"] - START_S, "time_uncertain": True} for r in wire_readings(wide)]
    with Pipeline(tmp_path, listen="127.0.0.1:0") as pipeline, Sender(pipeline.mqtt_url) as sender:
        sender.deliver("n1", unset)
        sender.publish("n2", b"\x1b[2J garbage")
        wait_until(lambda: len(pipeline.monitor.set_aside) == 2)

        def set_aside(*arguments):
            return orchard("set-aside", *arguments, "--dir", tmp_path)

        first, second = (line.split("\t") for line in set_aside("list").stdout.splitlines())
        assert first[2] == "orchard/v1/farm/n1/readings" and "clock was not set" in first[4]
        assert json.loads(set_aside("show", first[0]).stdout)["readings"] == unset

        assert set_aside("replay").exit_code == 1
        assert set_aside("replay", "--shift", START_S).exit_code == 2
        assert pipeline.store.nodes() == []
        assert set_aside("replay", "--shift", START_S, first[0]).stdout.endswith(": 5 readings\n")
        assert_holds(pipeline.store, "n1", wide)

        assert set_aside("drop", second[0], 99).exit_code == 2
        assert set_aside("drop", second[0]).exit_code == 0
        assert set_aside("list").stdout == ""


@pytest.mark.parametrize(
    "arguments", [["ingest"], ["bridge", "--mqtt", "127.0.0.1"], ["ingest", "--kafka", "nowhere"]]
)
def test_a_wrong_call_exits_with_2_and_one_line(tmp_path, arguments):
    result = orchard(*arguments, "--dir", tmp_path)
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
