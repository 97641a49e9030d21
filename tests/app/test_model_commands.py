import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from orchard_app.cli import main
from orchard_app.recording import Recorder
from orchard_app.reviewed import reviewed_examples
from orchard_app.settings import load_settings
from orchard_core.errors import InputError
from orchard_fusion.drawn import CONDITIONS, draw_leaf, save_drawn
from orchard_ingest.stores import open_store
from orchard_models.networks import edit
from orchard_models.runtime import Model
from orchard_models.spec import ModelSpec
from orchard_models.training.checkpoint import load_network, save_network

TAKEN_AT = datetime(2025, 6, 1, tzinfo=UTC)


def orchard(*arguments):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments])
    assert result.exit_code == 0, (result.output, result.exception)
    return result.stdout


def draw(folder, condition, seeds):
    """`blue_spot` is a made-up disease that no model has seen."""
    (folder / condition).mkdir(parents=True)
    for seed in seeds:
        picture, mask = draw_leaf(condition.replace("blue_spot", "rust"), seed, size_px=256)
        if condition == "blue_spot":
            picture[mask > 1] = (70, 110, 235)
        save_drawn(folder / condition / f"{seed}.jpg", picture)


def answers(folder, *options):
    lines = map(json.loads, orchard("diagnose", "--json", folder, *options).splitlines())
    return [line["diseases"][0]["name"] if line["diseases"] else "healthy" for line in lines]


def test_a_new_disease_is_learnt_from_its_own_photos_and_the_old_ones_stay(tmp_path):
    draw(tmp_path / "photos/train/leaf", "blue_spot", range(12))
    draw(tmp_path / "new", "blue_spot", range(100, 108))
    for condition in CONDITIONS:
        draw(tmp_path / "old", condition, range(100, 104))
    own = tmp_path / "own.onnx"
    plan = "--steps", 60, "--batch-size", 8, "--learning-rate", 6e-3
    orchard("model", "train", tmp_path / "photos", "--from", "bundled", "--out", own, *plan)

    assert Model(own).spec.diseases == (*Model().spec.diseases, "blue_spot")
    assert answers(tmp_path / "new", "--model", own).count("blue_spot") >= 7
    before, after = answers(tmp_path / "old"), answers(tmp_path / "old", "--model", own)
    assert np.equal(before, after).mean() >= 0.9
    assert load_network(own).memory["findings"][:, -1].max() > 0.9  # Ready to rehearse it too.

    (tmp_path / "orchard.toml").write_text('model = "own.onnx"')
    assert answers(tmp_path / "new", "--dir", tmp_path).count("blue_spot") >= 7


def test_going_on_from_a_model_writes_under_its_own_architecture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(edit, "DEPTH", 1)
    spec = ModelSpec("edit", ("rust",), {"rust": ("leaf",)}, options={"decoder": False})
    save_network(edit.Edit(spec), tmp_path / "earlier.onnx")
    draw(tmp_path / "photos/train/leaf", "rust", range(2))
    plan = "--steps", 1, "--batch-size", 2, "--no-export"
    orchard("model", "train", "photos", "--from", "earlier.safetensors", *plan)
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["edit.safetensors"]

    first = (tmp_path / "runs/edit.safetensors").read_bytes()
    orchard("model", "train", "photos", "--from", "runs/edit.safetensors", *plan)
    assert (tmp_path / "runs/edit-previous.safetensors").read_bytes() == first
    assert (tmp_path / "runs/edit.safetensors").read_bytes() != first


def test_compression_gives_smaller_models_that_run(tmp_path):
    for split, seeds in ("train", range(4)), ("val", range(4, 7)):
        for condition in "healthy", "rust":
            draw(tmp_path / "photos" / split / "leaf", condition, seeds)
    plan = "--steps", 2, "--batch-size", 4, "--json"
    printed = orchard("model", "compress", tmp_path / "photos", "--out", tmp_path, *plan)
    forms = json.loads(printed)["compression"]
    original = forms.pop("original")
    assert set(forms) == {"int8", "pruned", "distilled"}
    assert all(form["size_mb"] < 0.95 * original["size_mb"] for form in forms.values())
    assert forms["int8"]["right"] == original["right"]
    assert load_network(tmp_path / "fusion-pruned.onnx").spec.options == {"kept_share": 0.75}


def test_reviewed_diagnoses_become_examples_with_their_own_weather(tmp_path):
    draw(tmp_path, "rust", range(3))
    times = pd.date_range(TAKEN_AT - timedelta(days=30), periods=40 * 24, freq="h")
    rising_c = 10 + np.arange(len(times)) / 100
    weather = tmp_path / "weather.csv"
    pd.DataFrame({"time": times, "air_temp_c": rising_c}).to_csv(weather, index=False)
    orchard("import", weather, "--dir", tmp_path, "--node", "north")
    with open_store(tmp_path) as store:
        recorder = Recorder(tmp_path, load_settings(tmp_path), store)
        photos = sorted(tmp_path.glob("rust/*.jpg"))
        first, second, _ = (recorder.record(photo, at=TAKEN_AT)[0] for photo in photos)
    with pytest.raises(InputError, match="Nobody has confirmed"):
        reviewed_examples(tmp_path)
    recorder.records.confirm(first.id)
    recorder.records.correct(second.id, ["gray_mould"], 12.0)

    confirmed, corrected = reviewed_examples(tmp_path)
    assert (confirmed.diseases, corrected.diseases) == (("rust",), ("gray_mould",))
    assert confirmed.mask.is_file() and corrected.mask is None
    assert confirmed.source == "north"
    assert confirmed.window[-1, 0] == pytest.approx(rising_c[30 * 24])
