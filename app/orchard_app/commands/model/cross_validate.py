"""`orchard model cross-validate`."""

from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import click

from orchard_app.commands.model.options import (
    choose_examples,
    read_records,
    require_torch,
    split_option,
    training_progress,
)
from orchard_app.commands.model.tables import json_option, print_tables
from orchard_app.commands.model.train import train

SHARED_WITH_TRAIN = {
    *("data", "sources", "arch", "settings", "weights", "earlier", "weather", "zone"),
    *("steps", "seconds", "batch_size", "learning_rate", "altered_share", "seed"),
}


@click.command(params=[option for option in train.params if option.name in SHARED_WITH_TRAIN])
@click.option("--folds", type=click.IntRange(2, 100), default=5, show_default=True)
@click.option("--by-site", is_flag=True, help="Leave out one site or data set at a time instead.")
@split_option("train")
@json_option
def cross_validate(
    data: tuple[Path, ...],
    sources: tuple[str, ...],
    splits: tuple[str, ...],
    folds: int,
    by_site: bool,
    as_json: bool,
    arch: str | None,
    settings: dict[str, Any],
    weights: Path | None,
    earlier: Path | None,
    weather: tuple[Path, ...],
    zone: ZoneInfo | None,
    **schedule: Any,
) -> None:
    """Train once for each fold or site, and measure on the photos that were left out."""
    require_torch()
    from orchard_fusion.datasets.splits import k_folds, site_folds
    from orchard_fusion.evaluation.folds import measure_fold, summarise_folds
    from orchard_fusion.lessons import Lesson
    from orchard_models.training.loop import Plan

    examples = choose_examples(data, splits, sources)
    records = read_records(weather, zone)
    lesson = Lesson(arch, settings, weights=weights, earlier=earlier, weather=records)
    results = {}
    for fold in site_folds(examples) if by_site else k_folds(examples, folds):
        click.echo(f"Leaving out {fold.name}: {len(fold.held_out):,} photos.", err=True)
        with training_progress() as on_progress:
            results[fold.name] = measure_fold(fold, lesson, Plan(**schedule), on_progress)
    print_tables(summarise_folds(results), as_json)
