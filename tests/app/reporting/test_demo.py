import csv
import re
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pandas as pd
import pytest
from PIL import Image

from orchard_app.demo import orchard
from orchard_app.demo.weather import SPAN, ending_now, stretch_of
from orchard_app.records import Records
from orchard_app.reports.archive import list_reports
from orchard_core.errors import UsageError
from orchard_fusion.drawn import draw_leaf
from tests.app.reporting.parts import DAY, HOUR, NOW, weather

DEMO = [Path(sys.executable).with_name("orchard"), "demo", "--dir"]


def blocks_of(directory):
    (files,) = list_reports(directory)
    assert files.pdf.read_bytes().startswith(b"%PDF")
    with files.csv.open(encoding="utf-8-sig") as file:
        return {row["block"]: row for row in csv.DictReader(file)}


def test_the_demo_finds_what_it_planted_and_serves_the_page(tmp_path):
    command = [*DEMO, tmp_path, "--port", "0"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            url = next(
                found[0] for line in demo.stderr if (found := re.search(r"http://\S+", line))
            )
            assert "Riverside" in httpx.get(url, timeout=60).text
        finally:
            demo.terminate()
        assert "What needs action" in demo.stdout.read()
    assert demo.returncode == 0
    blocks = blocks_of(tmp_path)
    risks = [blocks[name]["weather_risk"] for name in ("North", "Old Orchard")]
    assert risks == ["infection", "unknown"]
    assert [blocks[name]["diseases"].split()[0] for name in ("North", "Riverside")] == [
        "scab",
        "rust",
    ]
    page = list_reports(tmp_path)[0].html.read_text("utf-8")
    assert "drawn leaf" in page and "spike" in page


def test_own_weather_and_photos_run_on_past_a_bad_file(tmp_path):
    wide = weather(days=4, rain_from=NOW - 60 * HOUR)
    wide.tz_localize(None).to_csv(tmp_path / "logger.csv", index_label="time")
    photos = tmp_path / "photos"
    photos.mkdir()
    for seed in range(4):
        Image.fromarray(draw_leaf("rust", seed, 8, 256)[0]).save(photos / f"{seed}.png")
    (photos / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    options = ["--exit", "--weather", tmp_path / "logger.csv", "--photos", photos]
    done = subprocess.run([*DEMO, tmp_path, *options], capture_output=True, text=True)
    assert done.returncode == 1 and "cut.jpg" in done.stderr and "Traceback" not in done.stderr
    assert blocks_of(tmp_path)["North"]["weather_risk"] == "infection"
    assert [each.source.used_weather for each in Records(tmp_path).diagnoses()] == [True] * 4


def test_an_earlier_demo_is_kept_aside_and_a_real_orchard_is_left_alone(tmp_path, records):
    with pytest.raises(UsageError, match="no demo wrote"):
        orchard.make_room(tmp_path)
    orchard.write_settings(tmp_path, "UTC", 'A "notice"', NOW.date())
    (tmp_path / "mine.csv").touch()
    earlier = orchard.make_room(tmp_path)
    assert (earlier / "records.sqlite3").exists()
    assert {path.name for path in tmp_path.iterdir()} == {"earlier", "mine.csv"}


def test_a_long_record_gives_its_wettest_weeks_with_their_hours_kept():
    rain = NOW - 60 * DAY
    stretch = stretch_of(weather(days=120, rain_from=rain))
    assert stretch.index[0] < rain < stretch.index[-1] == stretch.index[0] + SPAN
    now = datetime(2026, 1, 2, 3, 4, tzinfo=UTC)
    moved = ending_now(stretch, now)
    assert pd.Timedelta(0) <= now - moved.index[-1] < HOUR
    assert moved.index[0].time() == stretch.index[0].time()
