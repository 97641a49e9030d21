"""`orchard diagnose` on photos, with the shipped model."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

from orchard_app.cli import main
from orchard_app.records import Records
from orchard_fusion.drawn import draw_leaf, save_drawn
from orchard_models.runtime import DEFAULT_MODEL
from tests.fusion.films import lesion_pct

TAKEN = datetime(2024, 6, 1, 9, 30, tzinfo=UTC)


def diagnose(*arguments, exit_code=0):
    result = CliRunner().invoke(main, ["diagnose", "--json", *map(str, arguments)])
    assert result.exit_code == exit_code, (result.output, result.exception)
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    save_drawn(folder / "healthy.jpg", draw_leaf("healthy", 1)[0], TAKEN)
    save_drawn(folder / "rust.jpg", draw_leaf("rust", 2, 8)[0], TAKEN, (46.0, 6.0))
    return folder


@pytest.fixture(scope="module")
def weather(tmp_path_factory):
    times = pd.date_range("2024-05-20", "2024-06-10", freq="h", tz=UTC, name="time")
    daily = np.sin(np.arange(len(times)) * np.pi / 12) + np.sin(np.arange(len(times)) / 31) / 2
    path = tmp_path_factory.mktemp("weather") / "weather.csv"
    readings = {"air_temp_c": 15 + 5 * daily, "humidity_pct": 75 - 14 * daily}
    pd.DataFrame(readings, times).round(2).to_csv(path)
    return path


def test_a_folder_gives_answers_that_agree_with_their_masks(photos, tmp_path):
    healthy, rust = diagnose(photos, "--masks", tmp_path, "--overlays", tmp_path)
    assert (healthy["status"], healthy["diseases"], healthy["grade"]) == ("healthy", [], 0)
    assert (rust["status"], rust["organ"], rust["drawn"]) == ("diseased", "leaf", True)
    assert rust["diseases"][0]["name"] == "rust"
    assert rust["severity_pct"] == pytest.approx(8, abs=3)
    mask = np.asarray(Image.open(tmp_path / "rust.png"))
    assert lesion_pct(mask) == pytest.approx(rust["severity_pct"], abs=0.01)
    assert Image.open(tmp_path / "rust.jpg").size == (512, 512)


def test_bad_files_keep_their_place_and_the_rest_go_on(photos, tmp_path):
    (tmp_path / "notes.jpg").write_text("Row 7 looks bad.")
    (tmp_path / "empty").mkdir()
    given = [
        tmp_path / "notes.jpg",
        f"{photos}/./rust.jpg",
        tmp_path / "gone.png",
        tmp_path / "empty",
    ]
    lines = diagnose(*given, exit_code=1)
    assert [line["file"] for line in lines] == list(map(str, given))
    assert [line["status"] for line in lines] == ["error", "diseased", "error", "error"]
    assert all(line["file"] in line["message"] for line in lines if line["status"] == "error")


def test_masks_overwrite_neither_a_photo_nor_each_other(photos, tmp_path):
    Image.open(photos / "healthy.jpg").save(tmp_path / "rust.png")
    original = (tmp_path / "rust.png").read_bytes()
    lines = diagnose(tmp_path / "rust.png", photos / "rust.jpg", "--masks", tmp_path)
    assert (tmp_path / "rust.png").read_bytes() == original
    assert [line["mask"] for line in lines] == [str(tmp_path / f"rust-{n}.png") for n in (2, 3)]


def test_a_partial_window_is_used_and_attention_is_shown(photos, weather):
    (line,) = diagnose(photos / "rust.jpg", "--weather", weather)
    assert line["used_weather"]
    assert set(line["attention"]["quantities"]) == {"air_temp_c", "humidity_pct"}
    shares = {day["days_before"]: day["share"] for day in line["attention"]["days"]}
    assert sum(shares[day] for day in range(1, 14)) == pytest.approx(1, abs=0.01)
    plain = CliRunner().invoke(main, ["diagnose", str(photos), "--weather", str(weather)])
    assert "Weather attended to: 2024-05" in plain.stdout


def test_weather_after_the_photo_is_not_used(photos, weather):
    (line,) = diagnose(photos / "rust.jpg", "--weather", weather, "--at", "2024-05-19T23:00Z")
    assert not line["used_weather"]
    assert "No usable readings" in line["message"]


def test_a_messengers_photo_is_not_dated_by_its_file(photos, weather, tmp_path):
    path = tmp_path / "IMG-20240601-WA0007.jpg"
    Image.open(photos / "rust.jpg").save(path)
    (line,) = diagnose(path, "--weather", weather)
    assert (line["captured_at"], line["used_weather"]) == (None, False)
    assert "no capture time" in line["message"]
    (line,) = diagnose(
        path, "--weather", weather, "--at", "2024-06-01 11:30", "--tz", "Europe/Rome"
    )
    assert (line["captured_at"], line["used_weather"]) == ("2024-06-01T09:30:00Z", True)


def test_photos_are_judged_though_the_weather_file_is_missing(photos):
    assert len(diagnose(photos, "--weather", photos / "none.csv", exit_code=1)) == 2


@pytest.mark.parametrize(
    "arguments",
    [[], ["a.jpg", "--at", "June"], ["a.jpg", "--block", "x"], ["a.jpg", "--camera", 0]],
)
def test_a_wrong_call_exits_with_2(arguments):
    assert diagnose(*arguments, exit_code=2) == []


def test_the_same_photo_twice_is_one_record_in_its_block(photos, tmp_path):
    (tmp_path / "orchard.toml").write_text(
        '[[blocks]]\nname = "Hill"\ncentre = [47.0, 6.0]\n'
        '[[blocks]]\nname = "Lake"\ncentre = [46.0, 6.0]\n'
    )
    copy = shutil.copy(photos / "rust.jpg", tmp_path / "copy.jpg")
    diagnose(photos / "rust.jpg", copy, "--dir", tmp_path)
    diagnose(photos / "healthy.jpg", "--dir", tmp_path, "--block", "Hill")
    diagnose(photos / "healthy.jpg", "--dir", tmp_path, "--block", "Hil", exit_code=2)
    assert sorted(record.block for record in Records(tmp_path).diagnoses()) == ["Hill", "Lake"]


@pytest.mark.parametrize("kept", [{"tissue"}, {"organ", "healthy", "diseases"}])
def test_a_model_with_only_a_mask_or_only_names(photos, tmp_path, kept):
    onnx = pytest.importorskip("onnx")
    model = onnx.load(DEFAULT_MODEL)
    for output in [output for output in model.graph.output if output.name not in kept]:
        model.graph.output.remove(output)
    onnx.save(model, tmp_path / "part.onnx")
    (line,) = diagnose(photos / "rust.jpg", "--model", tmp_path / "part.onnx")
    assert line["diseases"][0]["name"] == "rust"
    assert (line["severity_pct"] is not None) == ("tissue" in kept)


def test_one_photo_loads_no_heavy_library(photos):
    command = [sys.executable, "-X", "importtime", "-c", "import orchard_app.cli as c; c.main()"]
    run = subprocess.run([*command, "diagnose", photos], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "onnxruntime" in loaded
    assert not loaded & {"pandas", "polars", "scipy", "av", "torch", "pillow_heif"}
