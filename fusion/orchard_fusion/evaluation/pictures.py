"""Plots of an evaluation: confusion, calibration, routing and Grad-CAM."""

import importlib.util
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from orchard_fusion.arrays import Bytes, stretch
from orchard_fusion.datasets.decoding import read_picture
from orchard_fusion.evaluation.metrics import calibration, single_truths
from orchard_fusion.evaluation.outcomes import HEALTHY, Outcome
from orchard_fusion.examiner import Examiner
from orchard_fusion.overlay import overlay
from orchard_models.networks.sparse_moe_sam import EXPERT_NAMES
from orchard_models.runtime import Model

DECLINED = "declined"
MOST_SHOWN = 6


def write_pictures(
    folder: Path, examiner: Examiner, outcomes: Sequence[Outcome], with_weather: Sequence[Outcome]
) -> list[Path]:
    """Writes each picture that this model and these labels allow."""
    figures: dict[str, Figure] = {}
    shown = _one_of_each_disease(outcomes)
    for suffix, plotted in ("", outcomes), ("-with-weather", with_weather):
        if single_truths(plotted):
            figures[f"confusion{suffix}"] = _confusion(plotted)
            figures[f"calibration{suffix}"] = _calibration(plotted)
    if shown and outcomes[0].expert_use is not None:
        figures["routing"] = _routing(examiner, shown)
    if shown and examiner.model.spec.arch == "edit" and importlib.util.find_spec("torch"):
        figures["grad-cam"] = _grad_cam(examiner.model, shown)
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=110)
    return [folder / f"{name}.png" for name in figures]


def _one_of_each_disease(outcomes: Sequence[Outcome]) -> dict[str, Bytes]:
    """The first photo of each, whether or not the model got it right."""
    first = {truth: o for truth, o in reversed(single_truths(outcomes)) if truth != HEALTHY}
    return {name: read_picture(first[name].example) for name in sorted(first)[:MOST_SHOWN]}


def _confusion(outcomes: Sequence[Outcome]) -> Figure:
    counts = Counter((truth, o.answer or DECLINED) for truth, o in single_truths(outcomes))
    rows = sorted({truth for truth, _ in counts})
    columns = [*rows, *sorted({answer for _, answer in counts} - {*rows, DECLINED}), DECLINED]
    grid = np.array([[counts[row, column] for column in columns] for row in rows])
    shares = grid / grid.sum(1, keepdims=True)
    figure = Figure((3 + 0.5 * len(columns), 2.2 + 0.5 * len(rows)), layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(grid):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(grid[row, column]), ha="center", va="center", color=colour)
    axes.set_xticks(range(len(columns)), columns, rotation=45, ha="right")
    axes.set_yticks(range(len(rows)), rows)
    axes.set(xlabel="Answer", ylabel="Label", title="Healthy and single-disease photos")
    return figure


def _calibration(outcomes: Sequence[Outcome]) -> Figure:
    bins = calibration(outcomes)
    figure = Figure((5, 5), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot([b.confidence for b in bins], [b.right for b in bins], "o-")
    for photos, confidence, right in bins:
        axes.annotate(str(photos), (confidence, right), (4, -12), textcoords="offset points")
    axes.set(xlabel="Probability of the likeliest finding", ylabel="Share that is true")
    axes.set_title("Calibration, with the photos at each point")
    return figure


def _sheet(rows: int, columns: int, side_in: float) -> tuple[Figure, np.ndarray]:
    figure = Figure((side_in * columns, 0.4 + side_in * rows), layout="constrained")
    return figure, figure.subplots(
        rows, columns, squeeze=False, subplot_kw={"xticks": [], "yticks": []}
    )


def _routing(examiner: Examiner, shown: dict[str, Bytes]) -> Figure:
    figure, panels = _sheet(len(shown), 1 + len(EXPERT_NAMES), 1.3)
    for (first, *others), (disease, picture) in zip(panels, shown.items(), strict=True):
        prediction = examiner.predict(picture, None)
        assert prediction.routing is not None
        first.imshow(stretch(overlay(picture, examiner.conclude(picture, prediction).mask), 256))
        first.set_ylabel(disease)
        for panel, weights in zip(others, prediction.routing, strict=True):
            panel.imshow(weights, cmap="magma", vmin=0, vmax=1)
    for panel, title in zip(panels[0], ["mask", *EXPERT_NAMES], strict=True):
        panel.set_title(title.replace("/", "\n"), fontsize=9)
    figure.suptitle("Each expert's weight, from 0 (black) to 1")
    return figure


def _grad_cam(model: Model, shown: dict[str, Bytes]) -> Figure:
    from orchard_models.networks.edit import Edit
    from orchard_models.training.checkpoint import load_network
    from orchard_models.training.grad_cam import grad_cam

    network = load_network(model.path)
    assert isinstance(network, Edit)
    figure, panels = _sheet(2, len(shown), 2.4)
    for (above, below), (label, picture) in zip(panels.T, shown.items(), strict=True):
        square = stretch(picture, model.spec.image_px)
        disease, heat = grad_cam(network, square)
        above.imshow(square)
        above.set_title(f"labelled {label}", fontsize=10)
        below.imshow(square)
        below.imshow(heat, cmap="turbo", alpha=0.45, vmin=0, vmax=1)
        below.set_title(f"evidence for {disease}", fontsize=10)
    return figure
