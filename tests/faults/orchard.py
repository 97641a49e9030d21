"""The processes of one fault run, and what can be done to them."""

import signal
import sys
import time
from contextlib import ExitStack
from functools import partial

from tests.services import InfluxServer, KafkaCluster, Mosquitto, Process, free_port
from tests.services.proxy import Proxy
from tests.services.stage import Stage

SETUPS = ("kafka", "cluster", "embedded")
FROZEN_S = 12  # Longer than a consumer's session, so that it loses its partitions unawares.


class Orchard(ExitStack):
    """`faults` maps each kind of fault to a function that causes it and starts the recovery."""

    def __init__(self, directory, setup, node_names, rng):
        super().__init__()
        self.directory, self.store_options, self.influx_url = directory, [], None
        self._setup, self._node_names, self._rng = setup, node_names, rng
        self.faults, self.cleaners = {}, []

    def start(self):
        broker_port = self._start_embedded() if self._setup == "embedded" else self._start_servers()
        node_link = self.enter_context(Proxy(broker_port))
        command = [sys.executable, "-m", "tests.faults.node"]
        url = f"mqtt://127.0.0.1:{node_link.port}"
        self.nodes = [
            self.enter_context(Process([*command, folder, url], folder / "node.log"))
            for folder in (self.directory / name for name in self._node_names)
        ]
        self.faults["kill node"] = partial(self._kill_one, self.nodes)
        self.faults["cut nodes from broker"] = node_link.cut

    def readings_cleaned(self):
        """Counted by each process since it last started."""
        name = "bridge" if self._setup == "embedded" else "ingest"
        return [stage.metric(f"orchard_{name}_readings_total") for stage in self.cleaners]

    def _start_embedded(self):
        port = free_port()
        (self.directory / "orchard.toml").write_text(f'[servers]\nmqtt_listen = "127.0.0.1:{port}"')
        self.cleaners = [self.enter_context(Stage("bridge", self.directory))]
        self.faults["kill broker, bridge and store"] = partial(self._kill_one, self.cleaners)
        return port

    def _start_servers(self):
        size = 3 if self._setup == "cluster" else 1
        self.kafka = self.enter_context(KafkaCluster(self.directory, size))
        mosquitto = self.enter_context(Mosquitto(self.directory))
        influx = self.enter_context(InfluxServer(self.directory))
        bridge_link, store_link = (self.enter_context(Proxy(s.port)) for s in (mosquitto, influx))
        self.influx_url, self.store_options = influx.url, ["--influx", influx.url]
        kafka = ["--kafka", self.kafka.address]
        mqtt = ["--mqtt", f"mqtt://127.0.0.1:{bridge_link.port}"]
        store = ["--influx", f"http://127.0.0.1:{store_link.port}"]
        bridge = self.enter_context(Stage("bridge", self.directory, *mqtt, *kafka))
        self.cleaners = [Stage("ingest", self.directory, *kafka, *store) for _ in range(2)]
        self.enter_context(self.cleaners[0])
        self.callback(self.cleaners[1].kill)
        self.faults |= {
            "kill Mosquitto": partial(self._kill_one, [mosquitto]),
            "kill bridge": partial(self._kill_one, [bridge]),
            "kill Kafka": self._swap_dead_broker if size > 1 else self._kill_lone_broker,
            "kill ingest": partial(self._kill_one, self.cleaners[:1]),
            "kill InfluxDB": partial(self._kill_one, [influx]),
            "cut bridge from broker": bridge_link.cut,
            "cut ingest from InfluxDB": store_link.cut,
            "second consumer joins or leaves": self._toggle_second_consumer,
        }
        return mosquitto.port

    def freeze_ingest(self):
        """It wakes, perhaps in a write, with its partitions gone to the second consumer."""
        first, second = self.cleaners
        if not second.running:
            second.start(wait=False)
        first.child.send_signal(signal.SIGSTOP)
        time.sleep(FROZEN_S)
        first.child.send_signal(signal.SIGCONT)

    def _kill_one(self, processes):
        process = self._rng.choice(processes)
        process.kill()
        time.sleep(self._rng.uniform(0, 0.5))
        process.start(wait=False)

    def _kill_lone_broker(self):
        self._kill_one(self.kafka.brokers)

    def _swap_dead_broker(self):
        """One of the three stays dead until the next time, and through the end of the run."""
        victim = self._rng.choice([broker for broker in self.kafka.brokers if broker.running])
        for broker in self.kafka.brokers:
            if not broker.running:
                broker.start()
        victim.kill()

    def _toggle_second_consumer(self):
        second = self.cleaners[1]
        second.stop() if second.running else second.start(wait=False)
