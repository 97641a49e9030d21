"""Node -> Mosquitto -> Kafka -> ingest -> InfluxDB -> diagnosis -> report, on the real servers."""

import csv
import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import pytest
from pypdf import PdfReader

from orchard_edge_node.replay import replay
from orchard_fusion.drawn import draw_leaf, save_drawn
from orchard_ingest.influx import Influx
from orchard_ingest.stores import open_store
from orchard_sensors.simulation.bench import Conditions
from tests.app.reporting.parts import HOUR, settings_in, weather
from tests.services import wait_until

ORCHARD = Path(sys.executable).with_name("orchard")


def test_from_sensors_to_report(tmp_path, mosquitto, own_kafka, own_influx):
    settings_in(
        tmp_path,
        f"""
        servers = {{mqtt = "{mosquitto}", kafka = "{own_kafka}", influx = "{own_influx}"}}
        blocks = [
            {{name = "North", centre = [46.40, 6.23], nodes = ["whole-path"]}},
            {{name = "South", centre = [46.30, 6.23]}},
        ]
        """,
    )
    now = datetime.now(UTC).replace(second=0, microsecond=0)
    wide = weather(now, days=8, rain_from=now - 30 * HOUR)
    spike = wide.index[-400]
    wide.loc[spike, "air_temp_c"] += 15
    series = [(time.timestamp(), Conditions(**row)) for time, row in wide.iterrows()]

    with ExitStack() as running, open_store(tmp_path, own_influx) as store:
        for stage in ("bridge", "ingest"):
            process = running.enter_context(subprocess.Popen([ORCHARD, stage, "--dir", tmp_path]))
            running.callback(process.terminate)
        sent = replay(mosquitto, "farm", "whole-path", tmp_path / "node", series, patience_s=120)
        assert (sent.sampled, sent.undelivered) == (len(wide), 0)
        wait_until(lambda: len(store.read_cleaned("whole-path")) == len(wide), timeout_s=120)
        cleaned_c = store.read_cleaned("whole-path")["air_temp_c"]
    assert cleaned_c[spike] == pytest.approx(wide.loc[spike, "air_temp_c"] - 15, abs=0.5)
    assert cleaned_c.iloc[-1] == pytest.approx(wide["air_temp_c"].iloc[-1], abs=0.02)

    save_drawn(tmp_path / "leaf.jpg", draw_leaf("scab", 1, 15)[0], now, (46.4001, 6.2301))
    subprocess.run([ORCHARD, "diagnose", tmp_path / "leaf.jpg", "--dir", tmp_path], check=True)
    (point,) = Influx(own_influx).query("SELECT * FROM diagnosis")
    assert (point["block"], point["diseases"], point["used_weather"]) == ("North", "scab", True)

    printed = subprocess.check_output([ORCHARD, "report", "--dir", tmp_path], text=True)
    page, pdf, table = map(Path, printed.splitlines())
    with table.open(encoding="utf-8-sig") as file:
        north, south = csv.DictReader(file)
    assert (north["weather_risk"], south["weather_risk"]) == ("infection", "unknown")
    assert float(north["mean_severity_pct"]) == pytest.approx(point["severity_pct"], abs=0.01)
    assert "1 (spike)" in page.read_text("utf-8")
    assert any(sheet.images for sheet in PdfReader(pdf).pages)
    assert not (tmp_path / "readings.sqlite3").exists()
