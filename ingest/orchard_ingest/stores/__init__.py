"""Raw and cleaned readings, in SQLite or InfluxDB."""

from pathlib import Path

from orchard_ingest.cleaning import Rule
from orchard_ingest.influx import Influx
from orchard_ingest.stores.influxdb import InfluxBackend
from orchard_ingest.stores.sqlite import SqliteBackend
from orchard_ingest.stores.store import NodeSpan, Store

__all__ = ["NodeSpan", "Store", "open_store"]


def open_store(directory: Path, influx_url: str | None = None, rule: Rule = "robust") -> Store:
    """InfluxDB if there is an address, else a file in `directory`. Nothing connects until used."""
    backend = InfluxBackend(Influx(influx_url)) if influx_url else SqliteBackend(directory)
    return Store(backend, rule)
