from zoneinfo import ZoneInfo

import pytest

from orchard_ingest.files.hints import Hints
from orchard_ingest.files.reader import read_weather


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it."""

    def read(content, zone="UTC", encoding="utf-8", **hints):
        path = tmp_path / "station.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return read_weather(path, zone and ZoneInfo(zone), Hints(**hints))

    return read
