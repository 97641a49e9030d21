"""The node against a real Mosquitto that loses messages, dies and goes away."""

import json
from contextlib import closing

import pytest

from orchard_core import mqtt
from orchard_core.errors import ServerError
from orchard_edge_node import publisher as publishing
from orchard_edge_node.publisher import Publisher
from orchard_edge_node.replay import replay
from orchard_edge_node.spool import Spool
from orchard_sensors.simulation.bench import Conditions, Fault
from tests.edge_node.parts import START_S, WEATHER, Receiver, fill
from tests.services import wait_until


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(publishing, "RESEND_AFTER_S", (0.05, 0.1, 0.3))


@pytest.fixture
def spool(tmp_path):
    with closing(Spool(tmp_path, "kernel", 10_000)) as spool:
        yield spool


@pytest.fixture
def publisher(broker, spool):
    with closing(Publisher(mqtt.parse_url(broker.url), "orchard", "row7", spool)) as publisher:
        yield publisher


def pump_until(publisher, condition):
    wait_until(lambda: publisher.pump(0.01) or condition(), every_s=0)


def test_the_brokers_acknowledgement_deletes_nothing(broker, spool, publisher):
    fill(spool, 3000)
    pump_until(publisher, lambda: publisher.fault)
    assert "no receipt comes" in publisher.fault and spool.depth == 3000
    with Receiver(broker.url) as bridge:
        pump_until(publisher, lambda: spool.depth == 0)
    assert sorted(seq for _, seq in bridge.readings) == list(range(1, 3001))
    assert max(len(message["readings"]) for message in bridge.messages) == 500
    assert publisher.fault is None


def test_what_a_killed_broker_took_is_sent_again(broker, spool, publisher):
    fill(spool, 100)
    pump_until(publisher, lambda: publisher.awaits_receipts)
    broker.kill()
    pump_until(publisher, lambda: not publisher.connected)
    assert broker.url in publisher.fault
    broker.start()
    with Receiver(broker.url) as bridge:
        pump_until(publisher, lambda: spool.depth == 0)
    assert len(bridge.readings) == 100


def test_only_what_a_receipt_covers_is_deleted(broker, spool, publisher):
    fill(spool, 6)
    with Receiver(broker.url, answers=False) as bridge:
        pump_until(publisher, lambda: bridge.messages)
        for nonsense in (b"\xff\xfe", b"", b"[" * 100_000, b'{"boot": 1}', b'{"boot": "\xff"}'):
            bridge.send_receipt(nonsense)
        bridge.send_receipt(json.dumps({"boot": "another", "seqs": [[1, 6]]}))
        bridge.send_receipt(json.dumps({"boot": spool.boot, "seqs": [[6, 1], [1, 2], [2, 2]]}))
        bridge.send_receipt(json.dumps({"boot": spool.boot, "seqs": [[5, 2**62]]}))
        pump_until(publisher, lambda: len(bridge.messages[-1]["readings"]) == 2)
        assert [reading["seq"] for reading in bridge.messages[-1]["readings"]] == [3, 4]
        fill(spool, 1)  # That last range gave no leave to delete readings not yet sent.
        pump_until(publisher, lambda: (spool.boot, 7) in bridge.readings)
    assert spool.depth == 3


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_network_thread_that_an_exception_ended_is_replaced(broker, spool, publisher):
    fill(spool, 1)
    publisher._client.on_message = lambda *_: 1 / 0
    with Receiver(broker.url):
        pump_until(publisher, lambda: spool.depth == 0)
    assert publisher.connections == 2


def test_a_replay_sends_the_series_and_nothing_made_up(broker, tmp_path):
    series = [
        WEATHER,
        WEATHER._replace(rain_mm=1.2, leaf_wet_pct=70, humidity_pct=100),
        WEATHER._replace(faults=(Fault.SOIL_RESET,)),
        Conditions(air_temp_c=-3.5, pressure_hpa=float("nan")),
    ]
    timed = [(START_S + 600 * index, conditions) for index, conditions in enumerate(series)]
    with Receiver(broker.url) as bridge:
        result = replay(broker.url, "orchard", "row7", tmp_path / "node", timed)
        wait_until(lambda: bridge.health)
    sound, wet, faulty, sparse = bridge.readings.values()
    assert {name: sound[name] for name in WEATHER.known()} == pytest.approx(WEATHER.known(), 2e-3)
    assert (wet["rain_mm"], wet["leaf_wet_pct"], repr(wet["humidity_pct"])) == (1.2, 70, "100.0")
    assert "soil_temp_c" not in faulty and any("85 °C" in fault for fault in result.faults)
    assert sparse == {"seq": 4, "time": START_S + 1800, "air_temp_c": -3.5}
    assert (result.sampled, result.undelivered, bridge.health[0]["online"]) == (4, 0, True)


def test_a_replay_names_the_broker_that_it_cannot_reach(dead_url, tmp_path):
    with pytest.raises(ServerError, match=dead_url):
        replay(dead_url, "orchard", "row7", tmp_path, [(START_S, WEATHER)], patience_s=0.2)
