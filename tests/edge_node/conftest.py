import os

import pytest

from tests.services import Mosquitto, free_port


@pytest.fixture(autouse=True)
def no_credentials(monkeypatch):
    for name in [name for name in os.environ if name.startswith("ORCHARD_MQTT_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def broker(tmp_path):
    """A Mosquitto of this test's own, with its default limits."""
    with Mosquitto(tmp_path / "broker") as server:
        yield server


@pytest.fixture
def dead_url():
    return f"mqtt://127.0.0.1:{free_port()}"
