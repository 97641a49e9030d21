"""Real servers for every test package. Each starts once, when a test first asks for it."""

import os
import uuid

import pytest

from tests.services import InfluxServer, KafkaCluster, MissingService, Mosquitto


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    """A missing server skips its tests and says how to get it. Under CI=true they fail."""
    if call.excinfo and call.excinfo.errisinstance(MissingService) and os.getenv("CI") != "true":
        reason = str(call.excinfo.value)
        call.excinfo = pytest.CallInfo.from_call(lambda: pytest.skip(reason), call.when).excinfo
    return (yield)


@pytest.fixture(scope="session")
def mosquitto(tmp_path_factory):
    """mqtt://HOST:PORT"""
    with Mosquitto(tmp_path_factory.mktemp("mosquitto")) as server:
        yield server.url


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """HOST:PORT"""
    with KafkaCluster(tmp_path_factory.mktemp("kafka")) as cluster:
        yield cluster.address


@pytest.fixture(scope="session")
def influx(tmp_path_factory):
    """http://HOST:PORT"""
    with InfluxServer(tmp_path_factory.mktemp("influx")) as server:
        yield server.url


@pytest.fixture
def own_influx(influx, monkeypatch):
    """`influx`, with an empty database for this test and the commands that it runs."""
    monkeypatch.setenv("ORCHARD_INFLUX_DATABASE", f"test_{uuid.uuid4().hex}")
    return influx


@pytest.fixture
def own_kafka(kafka, monkeypatch):
    """`kafka`, with a topic and a consumer group for this test and the commands that it runs."""
    monkeypatch.setenv("ORCHARD_KAFKA_TOPIC", f"test-{uuid.uuid4().hex}")
    return kafka
