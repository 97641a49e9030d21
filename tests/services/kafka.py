import subprocess
from pathlib import Path

from tests.services.process import MissingService, Process, find_program, free_port

JARS = Path(__file__).parents[2] / ".tools" / "kafka"
CLUSTER_ID = "b3JjaGFyZHdhdGNoLXRlcw"
PLAIN_LISTENERS = "BROKER:PLAINTEXT,CONTROLLER:PLAINTEXT"


class KafkaBroker(Process):
    def start(self, wait=True):
        self._log_start = self.log.stat().st_size if self.log.exists() else 0
        super().start(wait)

    def is_ready(self):
        return b"Kafka Server started" in self.log.read_bytes()[self._log_start :]


class KafkaCluster:
    """Apache Kafka in KRaft mode; every broker is a controller too.

    Clients use the listener CLIENT, which speaks `protocol`. `settings` override any property.
    """

    java_options = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")  # For a quick start.

    def __init__(self, directory, size=1, protocol="PLAINTEXT", settings=None, format_options=()):
        program = find_program("java", "apt install default-jre-headless maven")
        if not any(JARS.glob("kafka_*.jar")):
            raise MissingService("Kafka's jars are missing: mvn -q -f tests/services/pom.xml")
        java = [program, "-Xmx512m", *self.java_options, "-cp", f"{JARS}/*"]
        controllers = [f"127.0.0.1:{free_port()}" for _ in range(size)]
        self.brokers, self._formats = [], []
        for number, controller in enumerate(controllers):
            config, port = directory / f"kafka-{number}.properties", free_port()
            listeners = f"CLIENT://127.0.0.1:{port},BROKER://127.0.0.1:{free_port()}"
            properties = _shared_properties(controllers, protocol) | {
                "node.id": number,
                "listeners": f"{listeners},CONTROLLER://{controller}",
                "advertised.listeners": listeners,
                "log.dirs": directory / f"kafka-{number}",
            }
            self.brokers.append(
                KafkaBroker([*java, "kafka.Kafka", config], config.with_suffix(".log"), port)
            )
            properties |= settings or {}
            config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
            tool = [*java, "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", config]
            self._formats.append([*tool, *format_options])
        self.address = ",".join(f"127.0.0.1:{broker.port}" for broker in self.brokers)

    def __enter__(self):
        try:
            for broker, command in zip(self.brokers, self._formats, strict=True):
                subprocess.run(command, check=True, capture_output=True)
                broker.start(wait=False)
            for broker in self.brokers:
                broker.wait_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_error):
        for broker in self.brokers:
            broker.kill()


def _shared_properties(controllers, protocol):
    return {
        "process.roles": "broker,controller",
        "controller.quorum.voters": ",".join(f"{i}@{at}" for i, at in enumerate(controllers)),
        "controller.listener.names": "CONTROLLER",
        "inter.broker.listener.name": "BROKER",
        "listener.security.protocol.map": f"CLIENT:{protocol},{PLAIN_LISTENERS}",
        "offsets.topic.replication.factor": len(controllers),
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 1,
        "group.initial.rebalance.delay.ms": 0,
        "log.cleaner.dedupe.buffer.size": 2**22,
        # A killed broker may return only once its session has run out.
        "broker.session.timeout.ms": 4000,
        "broker.heartbeat.interval.ms": 500,
    }
