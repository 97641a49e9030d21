import json
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from orchard_app.cli import main
from tests.web.parts import weather

END = datetime(2025, 5, 20, 12, tzinfo=UTC)
RAINY = weather(END, rain_hours_ago=range(20, 34))


@pytest.fixture
def risk(tmp_path):
    def run(readings, *options):
        readings.rename_axis("time").to_csv(tmp_path / "weather.csv")
        return CliRunner().invoke(main, ["risk", str(tmp_path / "weather.csv"), *options])

    return run


def test_a_json_line_for_each_event(risk):
    """Fourteen hours of rain, which six of dew prolong."""
    result = risk(RAINY, "--json")
    (event,) = map(json.loads, result.stdout.splitlines())
    assert (event["disease"], event["wetness"], event["wet_hours"]) == ("scab", "estimated", 20)
    assert (event["start"], event["end"]) == ("2025-05-19T03:00:00Z", "2025-05-20T02:00:00Z")
    assert event["mean_temp_c"] == pytest.approx(12, abs=0.3)
    assert "Fire blight needs" in result.stderr


def test_a_cell_that_cant_be_read_gives_the_events_and_exit_1(risk):
    readings = RAINY.astype(object)
    readings.iloc[5, 0] = "1x.2y"
    result = risk(readings)
    assert (result.exit_code, result.stdout.split()[0]) == (1, "scab")


def test_stage_dates_bring_in_their_models(risk):
    result = risk(weather(END, temp_c=-1), "--stage", "full_bloom=2025-05-19")
    assert result.stdout.startswith("frost")
    assert "Frost damage needs" not in result.stderr


def test_a_humidity_that_reads_low_is_never_silence(risk):
    readings = weather(END, days=35).drop(columns="rain_mm")
    result = risk(readings.assign(humidity_pct=readings["humidity_pct"] - 15))
    assert not result.stdout
    assert "the risk is unknown from" in result.stderr


def test_events_from_a_pinned_humidity_are_marked(risk):
    readings = weather(END, days=5).drop(columns="rain_mm")
    result = risk(readings.assign(humidity_pct=(readings["humidity_pct"] / 50 + 98.1).round(2)))
    assert "doubtful: humidity stayed pinned" in result.stdout


def test_a_file_without_humidity_is_refused(risk):
    result = risk(RAINY[["air_temp_c"]])
    assert result.exit_code == 1
    assert "humidity or leaf wetness" in result.stderr


@pytest.mark.parametrize(
    "stages",
    [["bud=2025-04-01"], ["green_tip=April"], ["green_tip=2025-05-01", "petal_fall=2025-04-01"]],
)
def test_wrong_stages_are_a_wrong_call(risk, stages):
    assert risk(RAINY, *(f"--stage={stage}" for stage in stages)).exit_code == 2
