"""The figures of `orchard model evaluate` and `cross-validate`."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import save_file
from scipy.spatial.distance import directed_hausdorff
from sklearn import metrics as reference

from orchard_app.cli import main
from orchard_fusion.drawn import draw_leaf
from orchard_fusion.evaluation.metrics import masks, naming, severity_ranking
from orchard_fusion.evaluation.outcomes import Outcome, Overlap, hausdorff_px
from orchard_fusion.evaluation.sensors import sensor_table, sensor_trials
from orchard_fusion.examiner import Examiner
from orchard_models.examples import Example
from orchard_models.networks import edit
from orchard_models.spec import WINDOW_HOURS, WINDOW_QUANTITIES, ModelSpec

quick = settings(derandomize=True, max_examples=20, deadline=None)


def outcome(truth, status, named="", sure=0.9, severity_pct=None, grade="", overlap=None):
    example = Example(np.zeros(1), "leaf", tuple(truth.split()), severity_label=grade)
    names = tuple(named.split())
    probabilities = {names[0] if names else "healthy": sure}
    return Outcome(example, status, names, severity_pct, probabilities, overlap, overlap)


def run(*arguments, exit_code=0):
    result = CliRunner().invoke(main, ["model", *map(str, arguments)])
    assert result.exit_code == exit_code, (result.output, result.exception)
    return result


@pytest.fixture
def labelled(tmp_path):
    rows = ["image,mask,diseases,organ,split,source"]
    for seed, condition in enumerate(["healthy", "rust"] * 2):
        picture, mask = draw_leaf(condition, seed, None if condition == "healthy" else 9, 256)
        Image.fromarray(picture).save(tmp_path / f"{seed}.png")
        Image.fromarray(mask).save(tmp_path / f"{seed}-mask.png")
        rows.append(f"{seed}.png,{seed}-mask.png,{condition},leaf,val,site-{seed // 2}")
    (tmp_path / "index.csv").write_text("\n".join(rows))
    return tmp_path


def test_naming_figures_of_a_worked_example():
    figures = naming(
        [
            outcome("scab", "diseased", "complex scab"),  # Right, but not the exact set.
            outcome("scab", "unsure", "scab"),
            outcome("rust", "healthy"),
            outcome("", "healthy"),
            outcome("rust scab", "diseased", "scab rust"),
        ]
    )
    expected = {"right": 0.5, "wrong": 0.25, "declined": 0.25, "called_healthy": 0.25}
    expected |= {"exact_set": 0.4, "calibration_error": 0.3, "specificity": (0.75 + 1 + 1) / 3}
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


@quick
@given(st.lists(st.tuples(*[st.sampled_from(["scab", "rust", "blotch"])] * 2), min_size=1))
def test_precision_recall_and_f1_agree_with_scikit_learn(pairs):
    figures = naming([outcome(truth, "diseased", named) for truth, named in pairs])
    truths, answers = zip(*pairs, strict=True)
    expected = reference.precision_recall_fscore_support(
        truths, answers, labels=sorted(set(truths)), average="macro", zero_division=0
    )
    assert [figures[name] for name in ("precision", "recall", "f1")] == pytest.approx(expected[:3])


def test_mask_figures_of_a_worked_example():
    truth, found = np.ones((2, 256, 256), np.uint8)
    truth[:, 128:] = found[:, 128:] = 0
    truth[:32, :128], found[16:48, :128] = 2, 3  # A second disease's value is lesion too.
    figures = masks([outcome("scab", "diseased", "scab", 1, 11, "", Overlap.of(found, truth))])
    expected = {"lesion_iou": 1 / 3, "dice": 0.5, "miou": (1 + 208 / 240 + 1 / 3) / 3}
    expected |= {"hausdorff_px": 16, "severity_error_points": 1.5, "grade_accuracy": 0}
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


@quick
@given(st.integers(0, 999))
def test_hausdorff_distance_agrees_with_scipy(seed):
    one, other = np.random.default_rng(seed).random((2, 256, 256)) < 0.0005
    points = np.argwhere(one), np.argwhere(other)
    expected = max(directed_hausdorff(*points)[0], directed_hausdorff(*points[::-1])[0])
    assert hausdorff_px(one, other) == pytest.approx(expected, abs=1e-3)
    assert hausdorff_px(one, other & False) is None


def test_severity_ranking_counts_a_tie_as_half():
    graded = [("serious", 20), ("serious", 5), ("general", 5), ("general", 9)]
    outcomes = [outcome("scab", "diseased", "scab", 1, pct, grade) for grade, pct in graded]
    assert severity_ranking(outcomes) == {"scab": {"photos": 4, "in_order": 2.5 / 4}}


def test_evaluate_measures_the_default_model_with_and_without_weather(labelled):
    times = pd.date_range("2024-05-01", "2024-06-10", freq="h", tz="UTC", name="time")
    swing = np.sin(np.arange(len(times)) * np.pi / 12) + np.sin(np.arange(len(times)) / 31) / 2
    weather = pd.DataFrame({"air_temp_c": 15 + 5 * swing, "humidity_pct": 75 - 14 * swing}, times)
    weather.round(2).to_csv(labelled / "weather.csv")
    options = "--weather", labelled / "weather.csv", "--plots", labelled / "plots", "--json"
    tables = json.loads(run("evaluate", labelled, *options).stdout)
    assert tables["naming"].keys() == {"site-0", "site-1", "all"}
    assert tables["masks"]["all"]["lesion_iou"] > 0.5
    pairings = tables["simulated_pairing"]
    assert len(pairings) == 8
    alone = tables["naming"]["all"] | tables["masks"]["all"]
    for name in "right", "precision", "recall", "f1", "calibration_error", "miou", "grade_accuracy":
        assert pairings["clear, photo alone"][name] == alone[name]
        assert name in pairings["clear, suited weather"]
    assert pairings["degraded, suited weather"]["probability_shift"] > 0
    plots = {path.stem for path in (labelled / "plots").iterdir()}
    assert plots == {
        "confusion",
        "calibration",
        "confusion-with-weather",
        "calibration-with-weather",
    }


def test_photos_with_their_own_weather_are_measured_with_it():
    window = np.full((WINDOW_HOURS, len(WINDOW_QUANTITIES)), 20, np.float32)
    picture = draw_leaf("rust", 1, size_px=256)[0]
    examples = [Example(picture, "leaf", ("rust",), window=own) for own in (window, None)]
    row = sensor_table(sensor_trials(Examiner(), examples, None, seed=0))["clear, own weather"]
    assert row["photos"] == 1 and row["probability_shift"] > 0


def test_an_unreadable_photo_is_named_and_the_rest_are_measured(labelled, caplog):
    (labelled / "1.png").write_bytes(b"")
    printed = run("evaluate", labelled, exit_code=1).stdout
    assert "1.png is empty" in caplog.text
    assert any(line.split()[:2] == ["all", "3"] for line in printed.splitlines())


def test_cross_validation_trains_without_each_site(labelled, monkeypatch):
    monkeypatch.setattr(edit, "DEPTH", 1)
    deit = edit.Edit(ModelSpec("edit", (), {}, options={"decoder": False})).encoder
    save_file(deit.state_dict(), labelled / "deit.safetensors")
    options = "--arch", "edit", "--weights", labelled / "deit.safetensors", "--split", "val"
    briefly = "--steps", 1, "--batch-size", 2
    result = run("cross-validate", labelled, "--by-site", *options, *briefly, "--json")
    table = json.loads(result.stdout)["naming"]
    assert list(table) == ["site-0", "site-1", "mean", "deviation"]
    assert table["site-0"]["photos"] == 2
    recalls = table["site-0"]["recall"], table["site-1"]["recall"]
    assert table["mean"]["recall"] == pytest.approx(np.mean(recalls))
