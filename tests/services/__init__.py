"""Real Mosquitto, Kafka and InfluxDB servers on loopback, which a test can kill and restart."""

from tests.services.influx import InfluxServer
from tests.services.kafka import KafkaCluster
from tests.services.mosquitto import Mosquitto
from tests.services.process import MissingService, Process, free_port, wait_until

__all__ = [
    "InfluxServer",
    "KafkaCluster",
    "MissingService",
    "Mosquitto",
    "Process",
    "free_port",
    "wait_until",
]
