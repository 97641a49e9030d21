from datetime import timedelta

import pytest

from orchard_ingest.stores import open_store
from tests.web.parts import Served, this_hour, weather

SETTINGS = """
name = "Test orchard"
timezone = "Europe/Zurich"
blocks = [
    { name = "Dry", nodes = ["dry"] },
    { name = "Wet", cultivar = "Gala", nodes = ["wet"] },
    { name = "Quiet", nodes = ["quiet"] },
    { name = "=Row <b>7</b> & 8/9" },
    { name = "Counted" },
    { name = "Phone" },
    { name = "Desk" },
    { name = "Valley" },
    { name = "Hill" },
]
"""


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """Rain fell on Wet yesterday, and its thermometer spiked. Quiet's node stopped two days ago."""
    directory, now = tmp_path_factory.mktemp("served") / "orchard", this_hour()
    directory.mkdir()
    (directory / "orchard.toml").write_text(SETTINGS)
    wet = weather(now, rain_hours_ago=range(20, 34))
    wet.loc[wet.index[-300], "air_temp_c"] = 45.0
    with open_store(directory) as store:
        store.add_frame("wet", wet)
        store.add_frame("dry", weather(now))
        store.add_frame("quiet", weather(now - timedelta(days=2)))
    with Served(directory) as server:
        yield server
    assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="session")
def client(served):
    with served.client() as client:
        yield client


@pytest.fixture(scope="session")
def locked(tmp_path_factory):
    with Served(tmp_path_factory.mktemp("locked") / "orchard", password="pommes à cidre") as server:
        server.password = "pommes à cidre"
        yield server
