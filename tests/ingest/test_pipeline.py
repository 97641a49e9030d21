"""The whole stream in one process, with each server embedded or real."""

import pytest

from orchard_core.wire import Health
from orchard_ingest.pipeline import Pipeline
from tests.services import wait_until
from tests.services.sender import Sender
from tests.stream_data import holds, weather, wire_readings

FIXTURES = {"mqtt": "mosquitto", "kafka": "own_kafka", "influx": "own_influx"}


@pytest.mark.parametrize("servers", ["", "mqtt", "kafka", "influx", "mqtt kafka influx"])
def test_readings_and_health_reach_the_store(request, tmp_path, servers):
    addresses = {name: request.getfixturevalue(FIXTURES[name]) for name in servers.split()}
    frames = {f"n{number}": weather(700, number) for number in range(3)}
    with (
        Pipeline(tmp_path, **addresses, listen="127.0.0.1:0") as pipeline,
        Sender(pipeline.mqtt_url) as sender,
    ):
        sender.publish("n0", '{"online": true, "spool_depth": 7}', "health")
        for node, wide in frames.items():
            sender.deliver(node, wire_readings(wide))
        wait_until(lambda: all(holds(pipeline.store, *pair) for pair in frames.items()))
        assert pipeline.store.health()["n0"] == Health(True, spool_depth=7)
        wait_until(lambda: pipeline.health()["ok"])
        assert b'orchard_hop_up{hop="store"} 1.0' in pipeline.metrics()
