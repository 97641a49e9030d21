"""Every query of every dashboard, and of the manual, against real InfluxDB."""

import json
import re
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from orchard_app.dashboards.publisher import publish_all
from orchard_app.exporting import export_records
from orchard_app.records import Assessment, Disease, Pictures, Records, Sample, Source
from orchard_app.risk import RiskBoard
from orchard_app.settings import load_settings
from orchard_core.wire import Health
from orchard_ingest.delivery import Delivery, Sender
from orchard_ingest.influx import Influx
from orchard_ingest.stores import open_store
from tests.stream_data import weather

ROOT = Path(__file__).parents[3]
DASHBOARDS = [json.loads(path.read_text()) for path in ROOT.glob("infra/grafana/dashboards/*.json")]
PANELS = {panel["title"]: panel for board in DASHBOARDS for panel in board["panels"]}
EXAMPLES = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/grafana.md").read_text(), re.DOTALL)
NOW = datetime.now(UTC).replace(microsecond=0)
DAYS = 45


def season():
    """Simulated weather up to now, with a frost, a long rain, and a fault in each sensor."""
    wide = weather(DAYS * 144, faulty=False, start_s=int(NOW.timestamp()) - DAYS * 86_400 + 600)
    days_ago = (NOW - wide.index) / timedelta(days=1)
    wide["air_temp_c"] -= 19 * np.exp(-((days_ago - 20) ** 2) / 4)
    wide["humidity_pct"] += 9
    wide["leaf_wet_pct"] = np.where((days_ago > 1) & (days_ago < 2.5), 100.0, 0.0)
    wide["rain_mm"] = wide["leaf_wet_pct"] / 100 * np.resize([0, 0.2, 0.4, 0], len(wide))
    wide.iloc[-900, :5] = -127
    return wide


def write_settings(directory):
    def ago(days):
        return (NOW - timedelta(days=days)).date()

    (directory / "orchard.toml").write_text(f"""
        timezone = "Europe/Zurich"
        [[blocks]]
        name = "North"
        nodes = ["north-1"]
        stages = {{green_tip = {ago(40)}, first_bloom = {ago(24)}, petal_fall = {ago(15)}}}
        [[blocks]]
        name = "Côte d'Or, 2"
        nodes = ["slope-1", "never-heard"]
        stages = {{green_tip = {ago(30)}, first_bloom = {ago(4)}}}
    """)


def scout(directory, url):
    photo = directory / "leaf.jpg"
    photo.write_bytes(b"leaf")
    sample = Sample("s1", "North", NOW - timedelta(days=1), examined=50)
    finding = Assessment("diseased", "leaf", (Disease("scab", 0.9, 7.0),), 7.0)
    with closing(Records(directory)) as records:
        records.save_sample(sample)
        source = Source("ab" * 32, photo.name, sample.time)
        records.add(photo, source, [(finding, Pictures(b"a", b"b"))], sample=sample)
        export_records(records, url)


@pytest.fixture(scope="module")
def orchard(influx, tmp_path_factory):
    directory = tmp_path_factory.mktemp("orchard")
    write_settings(directory)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORCHARD_INFLUX_DATABASE", "panels")
        with open_store(directory, influx) as store, closing(Influx(influx)) as database:
            for node in ("north-1", "slope-1"):
                store.add_frame(node, season())
            health = Health(True, version="1", spool_depth=3, dropped_readings=0)
            store.absorb(Delivery(health={Sender("orchard", "north-1"): health}))
            scout(directory, influx)
            publish_all(RiskBoard(load_settings(directory).overridden(influx=influx), store), NOW)
            yield database


def as_grafana_sends(query, **variables):
    for name, values in variables.items():
        escaped = [re.sub(r"[\\^$*+?.()|\[\]{}/]", r"\\\g<0>", value) for value in values]
        query = query.replace(f"${name}", f"({'|'.join(escaped)})")
    during = f"time >= now() - {DAYS + 31}d AND time <= now()"
    return query.replace("$timeFilter", during).replace("$__interval", "6h")


def choices(orchard, dashboard, **chosen):
    """Each variable's values with All selected, but for those that are chosen."""
    values = {}
    for variable in dashboard["templating"]["list"]:
        rows = orchard.query(as_grafana_sends(variable["query"], **values))
        values[variable["name"]] = chosen.get(variable["name"]) or [row["value"] for row in rows]
    return values


def rows_of(orchard, title, **chosen):
    query = PANELS[title]["targets"][0]["query"]
    return orchard.query(as_grafana_sends(query, **choices(orchard, DASHBOARDS[0], **chosen)))


@pytest.mark.parametrize("dashboard", DASHBOARDS, ids=lambda dashboard: dashboard["uid"])
def test_every_column_of_every_panel_gets_values(orchard, dashboard):
    variables = choices(orchard, dashboard)
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            rows = orchard.query(as_grafana_sends(target["query"], **variables))
            assert rows, panel["title"]
            empty = [name for name in rows[0] if all(row[name] is None for row in rows)]
            assert not empty, panel["title"]
        for step in panel.get("transformations", []):
            assert set(step["options"]["renameByName"]) <= {"Time", *rows[0]}, panel["title"]


@pytest.mark.parametrize("query", EXAMPLES)
def test_the_manuals_queries_get_rows(orchard, query):
    assert orchard.query(query)


def test_panels_name_the_provisioned_data_source():
    provisioned = (ROOT / "infra/grafana/provisioning/datasources/influxdb.yaml").read_text()
    assert {panel["datasource"]["uid"] for panel in PANELS.values()} == {"orchardwatch"}
    assert "uid: orchardwatch\n" in provisioned


def test_choosing_a_block_narrows_nodes_and_panels(orchard):
    block = ["Côte d'Or, 2"]
    states = {row["node"]: row["state_code"] for row in rows_of(orchard, "Nodes now", block=block)}
    assert states == {"slope-1": 0, "never-heard": 2}
    assert {row["block"] for row in rows_of(orchard, "Infection periods", block=block)} == {*block}


def test_panels_show_the_right_numbers(orchard):
    assert [row["level_code"] for row in rows_of(orchard, "Risk now")] == [3, 3]
    assert [row["mean"] for row in rows_of(orchard, "Mean severity")] == [7]
    assert [row["sum_sum"] for row in rows_of(orchard, "Incidence")] == [2]
    rain_mm = sum(row["rain_mm_sum"] for row in rows_of(orchard, "Months", block=["North"]))
    assert rain_mm == pytest.approx(season()["rain_mm"].sum())
