"""`orchard model evaluate`."""

import random
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from orchard_app.commands.model.options import (
    choose_examples,
    data_argument,
    model_option,
    read_records,
    seed_option,
    source_option,
    split_option,
    weather_option,
)
from orchard_app.commands.model.tables import json_option, print_tables
from orchard_app.commands.options import zone_option
from orchard_core.errors import UsageError


@click.command()
@data_argument
@model_option
@split_option("val")
@source_option
@click.option("--limit", type=click.IntRange(1), help="Take a random sample of this many photos.")
@weather_option
@zone_option
@click.option("--plots", type=click.Path(file_okay=False, path_type=Path),
              help="Write confusion, calibration, routing and Grad-CAM pictures here.")  # fmt: skip
@json_option
@seed_option
def evaluate(
    data: tuple[Path, ...],
    model: Path | None,
    splits: tuple[str, ...],
    sources: tuple[str, ...],
    limit: int | None,
    weather: tuple[Path, ...],
    zone: ZoneInfo | None,
    plots: Path | None,
    as_json: bool,
    seed: int,
) -> None:
    """Measure a model on labelled photos, from the photo alone and with weather."""
    from orchard_fusion.evaluation.metrics import tables
    from orchard_fusion.evaluation.outcomes import examine_all
    from orchard_fusion.evaluation.sensors import sensor_table, sensor_trials, with_weather
    from orchard_fusion.examiner import Examiner
    from orchard_fusion.pairing import weather_pool

    examiner = Examiner(model, threads=1)
    if weather and not examiner.model.takes_window:
        raise UsageError(f"{model} takes no weather. Leave out --weather.")
    diseases = examiner.model.spec.diseases
    pool = weather_pool(read_records(weather, zone), diseases) if weather else None
    examples = choose_examples(data, splits, sources)
    if limit and limit < len(examples):
        examples = random.Random(seed).sample(examples, limit)
    outcomes = examine_all(examiner, examples)
    figures, read = tables(outcomes), [outcome.example for outcome in outcomes]
    trials = sensor_trials(examiner, read, pool, seed) if examiner.model.takes_window else {}
    if trials:
        figures["simulated_pairing" if pool else "real_pairing"] = sensor_table(trials)
    print_tables(figures, as_json)
    if plots:
        from orchard_fusion.evaluation.pictures import write_pictures

        for picture in write_pictures(plots, examiner, outcomes, with_weather(trials)):
            click.echo(f"Wrote {picture}", err=True)
    if len(outcomes) < len(examples):
        raise SystemExit(1)
