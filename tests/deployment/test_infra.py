"""The files in infra/, as far as they can be run without Docker, systemd or a Pi."""

import configparser
import os
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from orchard_app.settings import load_settings
from orchard_core.errors import ServerError
from orchard_ingest.stream.kafka import topic
from tests.services import KafkaCluster, free_port
from tests.services.process import find_program

PROJECT = Path(__file__).parents[2]
INFRA = PROJECT / "infra"
COMPOSE = (INFRA / "compose.yaml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]


def test_every_service_is_pinned_watched_and_has_no_default_password():
    for name, service in SERVICES.items():
        assert "build" in service or re.search(r":\d+\.\d+\.\d+$", service["image"]), name
        assert "healthcheck" in service or "restart" not in service, name
        for variable, value in service.get("environment", {}).items():
            assert "PASSWORD" not in variable or re.fullmatch(r"\$\{\w+:\?.*\}", value), variable
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert [port for port in ports if ":-127.0.0.1}" not in port] == ["8883:8883"]


def test_setup_makes_all_that_compose_needs_and_keeps_it(tmp_path):
    find_program("openssl", "apt install openssl")
    infra = shutil.copytree(
        INFRA, tmp_path / "infra", ignore=shutil.ignore_patterns(".env", "orchard", "backups")
    )
    kept = []
    for _ in range(2):
        subprocess.run(["sh", infra / "setup.sh", "orchard.local", "10.0.0.2"], check=True)
        kept.append([(infra / name).read_text() for name in (".env", "orchard/mqtt/ca.crt")])
    assert kept[0] == kept[1]
    made = dict(line.split("=") for line in kept[0][0].splitlines())
    assert made.keys() == set(re.findall(r"\$\{(\w+):\?", COMPOSE))
    assert len(set(made.values())) == len(made)
    assert (infra / ".env").stat().st_mode & 0o077 == 0
    assert load_settings(infra / "orchard").servers.kafka == "kafka:9092"


def test_the_shipped_kafka_takes_our_login_and_no_other(tmp_path, monkeypatch):
    text = (INFRA / "kafka/server.properties").read_text()
    port = free_port()
    for shipped, here in {
        "0.0.0.0:9092": f"127.0.0.1:{port}",
        "kafka:9092": f"127.0.0.1:{port}",
        ":9093": f":{free_port()}",
        ":9094": f":{free_port()}",
        "/var/lib/kafka/data": str(tmp_path / "data"),
    }.items():
        text = text.replace(shipped, here)
    for variable, value in SERVICES["server"]["environment"].items():
        monkeypatch.setenv(variable, value)
    monkeypatch.setenv("KAFKA_PASSWORD", "0f3a9c51")
    cluster = KafkaCluster(tmp_path)
    (tmp_path / "kafka-0.properties").write_text(text)

    def partitions(password):
        monkeypatch.setenv("ORCHARD_KAFKA_PASSWORD", password)
        with closing(topic.Topic(f"127.0.0.1:{port}")) as readings:
            return readings.ensure()

    with cluster:
        assert partitions("0f3a9c51") > 0
        monkeypatch.setattr(topic, "TIMEOUT_MS", 1000)
        with pytest.raises(ServerError):
            partitions("${env:KAFKA_PASSWORD}")
    assert "0f3a9c51" not in cluster.brokers[0].log.read_text()


def test_the_nodes_distribution_asks_for_the_same_versions():
    node, whole = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"]
        for folder in (INFRA / "node", PROJECT)
    )
    assert set(node) < set(whole)


def test_the_installer_lays_out_a_working_node_with_no_server_package(tmp_path, mosquitto):
    login = tmp_path / "row7.env"
    login.write_bytes(b"ORCHARD_MQTT_USERNAME=home/row7\r\nORCHARD_MQTT_PASSWORD=0f3a\r\n")
    state = tmp_path / "var/lib/orchard-node"
    state.mkdir(parents=True)
    (state / "node.toml").write_text('mqtt = "mqtt://127.0.0.1:1"\n[rain]\nenabled = true\n')
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["sh", INFRA / "node/install.sh", mosquitto, login],
        env=os.environ | {"DESTDIR": str(tmp_path), "PATH": path},
        check=True,
    )
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(tmp_path / "etc/systemd/system/orchard-node.service")
    service = unit["Service"]
    assert (service["Type"], service["Restart"], service["WatchdogSec"]) == (
        "notify",
        "always",
        "120",
    )

    secrets = tmp_path / service["EnvironmentFile"].lstrip("-/")
    assert secrets.stat().st_mode & 0o077 == 0
    program = tmp_path / service["ExecStart"].split()[0].lstrip("/")
    environment = dict(line.split("=") for line in secrets.read_text().splitlines())
    found = subprocess.check_output(
        [program, "check", "--dir", state, "--simulate"], env=environment, cwd=tmp_path, text=True
    )
    assert "carries messages of home/row7" in found and "tipping bucket" in found
    installed = {entry.name for entry in tmp_path.glob("opt/*/lib/*/site-packages/*")}
    assert not installed & {"numpy", "pandas", "amqtt", "kafka", "orchard_app", "orchard_ingest"}
