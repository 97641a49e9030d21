"""`orchard model compress`."""

from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import click

from orchard_app.commands.model.options import (
    choose_examples,
    data_argument,
    model_option,
    read_records,
    require_torch,
    seed_option,
    source_option,
    training_progress,
    weather_option,
)
from orchard_app.commands.model.tables import json_option, print_tables
from orchard_app.commands.options import zone_option

METHODS = ("int8", "pruned", "distilled")
RECOVERY_RATE = 4e-4


@click.command()
@data_argument
@model_option
@source_option
@click.option("--method", "methods", type=click.Choice(METHODS), multiple=True, default=METHODS,
              help="Repeatable. [default: all three]")  # fmt: skip
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="runs",
              show_default=True, help="The folder for the model files.")  # fmt: skip
@click.option("--kept-share", type=click.FloatRange(0.1, 1), default=0.75, show_default=True,
              help="The share of hidden channels that pruning keeps.")  # fmt: skip
@click.option("--steps", type=click.IntRange(1), default=500, show_default=True,
              help="Training steps for the pruned model, and for the distilled.")  # fmt: skip
@click.option("--batch-size", type=click.IntRange(2), default=32, show_default=True)
@weather_option
@zone_option
@json_option
@seed_option
def compress(
    data: tuple[Path, ...],
    model: Path | None,
    sources: tuple[str, ...],
    methods: tuple[str, ...],
    out: Path,
    kept_share: float,
    weather: tuple[Path, ...],
    zone: ZoneInfo | None,
    as_json: bool,
    **schedule: Any,
) -> None:
    """Quantise, prune and distil a model on the train split; measure each form on val."""
    require_torch()
    from orchard_fusion import compression
    from orchard_fusion.pairing import weather_pool
    from orchard_models.runtime import Model
    from orchard_models.training.loop import Plan

    original = Model(model)
    train, val = (choose_examples(data, [split], sources) for split in ("train", "val"))
    pool = weather_pool(read_records(weather, zone), original.spec.diseases) if weather else None
    plan = Plan(learning_rate=RECOVERY_RATE, **schedule)
    files = {method: out / f"{original.path.stem}-{method}.onnx" for method in methods}
    for method, file in files.items():
        click.echo(f"Making {file}", err=True)
        if method == "int8":
            compression.write_int8(original.path, train, file, plan.seed)
            continue
        if method == "pruned":
            network = compression.pruned(original.path, kept_share)
        else:
            network = compression.student(original.path, plan.seed)
        with training_progress() as on_progress:
            compression.teach(network, original.path, train, pool, plan, file, on_progress)
    forms = {"original": original.path, **files}
    measured = {name: compression.measure(file, val) for name, file in forms.items()}
    print_tables({"compression": measured}, as_json)
