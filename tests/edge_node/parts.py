"""The far end of the wire, and ways to fill and empty a spool."""

import json
import sys
import threading
from pathlib import Path

from orchard_core import mqtt
from orchard_sensors.simulation.bench import Conditions
from tests.services import Process

START_S = 1_717_243_200
WEATHER = Conditions(18.4, 61.0, 1008.0, 14.0625, 420.0, 0.0, 0.0)
ORCHARD_NODE = Path(sys.executable).with_name("orchard-node")


class Receiver:
    """Plays the bridge for one node, from the documented JSON alone."""

    def __init__(self, url, node="row7", *, login=None, answers=True):
        self.answers = answers
        self.readings = {}  # By boot and seq.
        self.messages = []
        self.health = []
        self.root = f"orchard/v1/orchard/{node}"
        self.subscribed = threading.Event()
        self.client = mqtt.new_client(mqtt.parse_url(url), login=login)
        topics = [(f"{self.root}/{kind}", 1) for kind in ("readings", "health")]
        self.client.on_connect = lambda client, *_: client.subscribe(topics)
        self.client.on_subscribe = lambda *_: self.subscribed.set()
        self.client.on_message = self._on_message

    def __enter__(self):
        self.client.loop_start()
        assert self.subscribed.wait(60)
        return self

    def __exit__(self, *_error):
        self.client.disconnect()

    def send_receipt(self, payload):
        self.client.publish(f"{self.root}/receipt", payload, 1)

    def _on_message(self, _client, _userdata, message):
        body = json.loads(message.payload)
        if message.topic.endswith("/health"):
            self.health.append(body)
            return
        self.readings |= {(body["boot"], each["seq"]): each for each in body["readings"]}
        self.messages.append(body)
        if self.answers:
            seqs = [[body["readings"][0]["seq"], body["readings"][-1]["seq"]]]
            self.send_receipt(json.dumps({"boot": body["boot"], "seqs": seqs}))


def node_process(directory, url, *options, environment=None):
    command = [ORCHARD_NODE, "run", "--dir", directory, "--simulate", "--mqtt", url, *options]
    return Process(command, directory / "node.log", environment=environment)


def peak_mb(process):
    status = Path(f"/proc/{process.child.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def fill(spool, count):
    for index in range(count):
        values = WEATHER.known() | {"gas_volts": 0.1644, "gas_rs_ohm": 28396.0}
        spool.append(values, START_S + 600 * index)
        if index % 2000 == 1999:
            spool.flush()
    spool.flush()


def take_all(spool):
    readings = []
    while batch := spool.take(500):
        readings += [
            json.loads(bytes(body)) | {"boot": batch.boot} for body in batch.bodies.values()
        ]
    return readings
