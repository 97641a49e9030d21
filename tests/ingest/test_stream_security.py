"""TLS and logins on real servers. A secret never shows in an error or a log."""

import logging
from contextlib import closing

import pytest
import trustme
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from orchard_core.errors import ServerError, UsageError
from orchard_ingest.influx import Influx
from orchard_ingest.pipeline import Pipeline
from orchard_ingest.stream.kafka import topic
from tests.services import InfluxServer, KafkaCluster, wait_until
from tests.services.sender import Sender
from tests.stream_data import holds, weather, wire_readings

PASSWORD = "correct-horse-42"
SCRAM_LOGIN = "org.apache.kafka.common.security.scram.ScramLoginModule required;"


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("pem"), trustme.CA()
    server = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    authority.cert_pem.write_to_path(folder / "ca")
    server.cert_chain_pems[0].write_to_path(folder / "certificate")
    server.private_key_pem.write_to_path(folder / "key")
    key = load_pem_private_key(server.private_key_pem.bytes(), None)
    pkcs8 = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())  # For Java.
    (folder / "both").write_bytes(pkcs8 + server.cert_chain_pems[0].bytes())
    return folder


@pytest.fixture(scope="module")
def secure_influx(pem):
    settings = [
        "auth-enabled = true",
        "https-enabled = true",
        f'https-certificate = "{pem / "certificate"}"',
        f'https-private-key = "{pem / "key"}"',
    ]
    with InfluxServer(pem, settings) as server, pytest.MonkeyPatch.context() as patch:
        url = server.url.replace("http", "https")
        patch.setenv("ORCHARD_INFLUX_CA_FILE", str(pem / "ca"))
        Influx(url).query(f"CREATE USER orchard WITH PASSWORD '{PASSWORD}' WITH ALL PRIVILEGES")
        patch.undo()
        yield url


@pytest.fixture(scope="module")
def secure_kafka(pem):
    settings = {
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.client.scram-sha-512.sasl.jaas.config": SCRAM_LOGIN,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pem / "both",
    }
    user = ["--add-scram", f"SCRAM-SHA-512=[name=orchard,password={PASSWORD}]"]
    with KafkaCluster(pem, protocol="SASL_SSL", settings=settings, format_options=user) as cluster:
        yield cluster.address


@pytest.fixture(autouse=True)
def logins(monkeypatch, pem):
    for server in ("INFLUX", "KAFKA"):
        monkeypatch.setenv(f"ORCHARD_{server}_USERNAME", "orchard")
        monkeypatch.setenv(f"ORCHARD_{server}_PASSWORD", PASSWORD)
        monkeypatch.setenv(f"ORCHARD_{server}_CA_FILE", str(pem / "ca"))


def test_readings_pass_with_tls_on_every_hop(
    tmp_path, pem, secure_kafka, secure_influx, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG)
    for name, file in {"CA": "ca", "CERT": "certificate", "KEY": "key"}.items():
        monkeypatch.setenv(f"ORCHARD_MQTT_{name}_FILE", str(pem / file))
    wide = weather(300)
    with (
        Pipeline(tmp_path, None, secure_kafka, secure_influx, listen="127.0.0.1:0") as pipeline,
        Sender(pipeline.mqtt_url) as sender,
    ):
        assert pipeline.mqtt_url.startswith("mqtts://")
        sender.deliver("n1", wire_readings(wide))
        wait_until(lambda: holds(pipeline.store, "n1", wide))
    assert PASSWORD not in caplog.text


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [("PASSWORD", "wrong-horse", "refuses us"), ("CA_FILE", "", "certificate verify failed")],
)
def test_influxdb_s_refusals_name_the_cause(secure_influx, monkeypatch, variable, value, cause):
    monkeypatch.setenv(f"ORCHARD_INFLUX_{variable}", value)
    with pytest.raises(ServerError, match=cause) as refusal:
        Influx(secure_influx).write(["m value=1"])
    assert "horse" not in str(refusal.value)


@pytest.mark.parametrize(("variable", "value"), [("PASSWORD", "wrong-horse"), ("CA_FILE", "")])
def test_kafka_is_not_used_with_a_wrong_login_or_certificate(
    secure_kafka, monkeypatch, variable, value
):
    monkeypatch.setattr(topic, "TIMEOUT_MS", 1000)
    monkeypatch.setenv(f"ORCHARD_KAFKA_{variable}", value)
    with (
        closing(topic.Topic(secure_kafka)) as readings,
        pytest.raises(ServerError, match="login and certificate") as refusal,
    ):
        readings.ensure()
    assert "horse" not in str(refusal.value)


def test_half_a_kafka_login_is_a_wrong_call(monkeypatch):
    monkeypatch.delenv("ORCHARD_KAFKA_PASSWORD")
    with pytest.raises(UsageError, match="ORCHARD_KAFKA_PASSWORD"):
        topic.Topic("127.0.0.1:9092")
