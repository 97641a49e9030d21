"""The node's peak memory, and how fast a backlog leaves its spool."""

import json
import os
import tempfile
import time
from contextlib import closing
from pathlib import Path

import paho.mqtt.publish
import trustme

from benchmarks.measure import show
from orchard_edge_node.settings import Settings
from orchard_edge_node.spool import Spool
from tests.edge_node.parts import WEATHER, Receiver, fill, node_process, peak_mb
from tests.services import Mosquitto, free_port, wait_until

YEAR = 52_560
FULL = Settings().spool_readings
PEER_MESSAGES = 5_000


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        with _tls_broker(root / "broker") as broker:
            url = broker.url.replace("mqtt:", "mqtts:")
            peer = ("paho, a message a reading", _plain_paho_rate(broker.port))
            for name, count in (("a year", YEAR), ("a full spool", FULL)):
                directory = _filled(root / str(count), count)
                _broker_away(directory, name)
                _backlog(directory, name, count, url, peer)


def _tls_broker(directory: Path) -> Mosquitto:
    directory.mkdir()
    authority, pem = trustme.CA(), directory / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(directory / "ca.pem")
    os.environ["ORCHARD_MQTT_CA_FILE"] = str(directory / "ca.pem")
    return Mosquitto(directory, ["allow_anonymous true", f"certfile {pem}", f"keyfile {pem}"])


def _filled(directory: Path, count: int) -> Path:
    directory.mkdir()
    (directory / "node.toml").write_text("[rain]\nenabled = true\n[leaf]\nenabled = true\n")
    with closing(Spool(directory, "kernel", FULL)) as spool:
        fill(spool, count)
    size_mb = sum(path.stat().st_size for path in directory.iterdir()) / 1e6
    show(f"Spool of {count:,} readings", size_mb, "MB on disk")
    return directory


def _broker_away(directory: Path, name: str) -> None:
    away = f"mqtts://127.0.0.1:{free_port()}"
    with node_process(directory, away, "--node", "row7", "--interval", "0.01") as node:
        wait_until(lambda: "Can't reach" in node.log.read_text())
        time.sleep(5)
        show(f"Broker away, {name}, 100 samples a second", peak_mb(node), "MB at peak")
        node.stop()


def _backlog(directory: Path, name: str, count: int, url: str, peer: tuple[str, float]) -> None:
    with Receiver(url) as bridge, node_process(directory, url, "--node", "row7") as node:
        wait_until(lambda: bridge.messages, every_s=0.001)
        started = time.perf_counter()
        wait_until(lambda: bridge.health and bridge.health[-1].get("spool_depth") == 0)
        rate = count / (time.perf_counter() - started)
        show(f"Sending {name} over TLS, with receipts", rate, "readings/s", peer=peer)
        show(f"Sending {name}", peak_mb(node), "MB at peak")


def _plain_paho_rate(port: int) -> float:
    """With no spool and no receipts."""
    messages = [("peer", json.dumps(WEATHER.known()), 1, False)] * PEER_MESSAGES
    started = time.perf_counter()
    paho.mqtt.publish.multiple(
        messages, "127.0.0.1", port, tls={"ca_certs": os.environ["ORCHARD_MQTT_CA_FILE"]}
    )
    return PEER_MESSAGES / (time.perf_counter() - started)


if __name__ == "__main__":
    main()
