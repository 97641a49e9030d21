"""Cross-validation: a model for each fold, measured on what it never saw. It needs torch."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from orchard_fusion.datasets.splits import Fold
from orchard_fusion.evaluation.metrics import Table, masks, measured, naming, not_apple
from orchard_fusion.evaluation.outcomes import examine_all
from orchard_fusion.examiner import Examiner
from orchard_fusion.lessons import Lesson, train_model
from orchard_models.training.loop import OnProgress, Plan

MEASURES = {"naming": naming, "masks": masks, "not_apple": not_apple}


def measure_fold(fold: Fold, lesson: Lesson, plan: Plan, on_progress: OnProgress) -> Table:
    with TemporaryDirectory() as folder:
        model = train_model(fold.train, lesson, plan, Path(folder, "fold.onnx"), on_progress)
        outcomes = examine_all(Examiner(model, threads=1), fold.held_out)
    return {title: measure(outcomes) for title, measure in MEASURES.items()}


def summarise_folds(results: dict[str, Table]) -> dict[str, Table]:
    """A table for each measure: a row for each fold, then their mean and deviation."""
    tables = {}
    for title in MEASURES:
        if rows := {fold: result[title] for fold, result in results.items() if result[title]}:
            frame = pd.DataFrame(list(rows.values())).drop(columns="photos")
            summary = {"mean": frame.mean(), "deviation": frame.std()}
            tables[title] = rows | {
                name: measured({str(figure): value for figure, value in column.items()})
                for name, column in summary.items()
            }
    return tables
