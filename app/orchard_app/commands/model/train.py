"""`orchard model train`."""

import math
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import click
import msgspec

from orchard_app.commands.model.options import (
    EXISTING_FILE,
    choose_examples,
    data_argument,
    read_records,
    require_torch,
    seed_option,
    source_option,
    training_progress,
    weather_option,
)
from orchard_app.commands.options import zone_option
from orchard_models.spec import ARCHITECTURES

POSITIVE = click.FloatRange(0, min_open=True)


def _parse_settings(
    _ctx: click.Context, _param: click.Parameter, pairs: tuple[str]
) -> dict[str, Any]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write NAME=VALUE.")
    return {name: _typed(text) for name, text in (pair.split("=", 1) for pair in pairs)}


def _parse_model(ctx: click.Context, param: click.Parameter, text: str | None) -> object:
    from orchard_models.runtime import DEFAULT_MODEL

    return DEFAULT_MODEL if text == "bundled" else text and EXISTING_FILE.convert(text, param, ctx)


def _typed(text: str) -> object:
    try:
        return msgspec.json.decode(text, type=bool | int | float)
    except msgspec.DecodeError:
        return text


@click.command()
@data_argument
@source_option
@click.option("--arch", type=click.Choice(list(ARCHITECTURES)), help="[default: fusion]")
@click.option("--set", "settings", metavar="NAME=VALUE", multiple=True, callback=_parse_settings,
              help="A setting of the architecture. Repeatable.")  # fmt: skip
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path),
              help="The model file to write. [default: runs/ARCH.onnx]")  # fmt: skip
@click.option("--weights", type=EXISTING_FILE, help="The encoder's starting weights (safetensors).")
@click.option("--from", "earlier", metavar="FILE", callback=_parse_model,
              help="Go on from this model file, or from the `bundled` one.")  # fmt: skip
@click.option("--whole", is_flag=True,
              help="With --from, retrain it all, even if it will forget.")  # fmt: skip
@click.option("--all-masks", is_flag=True,
              help="Train on nearly empty masks of diseased photos too.")  # fmt: skip
@click.option("--teacher", type=EXISTING_FILE, help="Distil from this model.")
@weather_option
@zone_option
@click.option("--drawn", type=click.IntRange(0), default=0, help="Add this many drawn leaves.")
@click.option("--steps", type=click.IntRange(1), help="[default: 4000; 300 when rehearsing]")
@click.option("--seconds", type=POSITIVE, default=math.inf, help="Fit the run into this time.")
@click.option("--batch-size", type=click.IntRange(2), default=32, show_default=True)
@click.option("--learning-rate", type=POSITIVE, help="[default: the architecture's own]")
@click.option("--altered-share", type=click.FloatRange(0, 1), default=0.7, show_default=True,
              help="The share of photos that are heavily augmented.")  # fmt: skip
@click.option("--freeze", metavar="TEXT", multiple=True,
              help="Keep the parameters with this in their names. Repeatable.")  # fmt: skip
@click.option("--export/--no-export", default=True, help="Write the ONNX file beside the weights.")
@seed_option
def train(
    data: tuple[Path, ...],
    sources: tuple[str, ...],
    arch: str | None,
    settings: dict[str, Any],
    out: Path | None,
    weights: Path | None,
    earlier: Path | None,
    whole: bool,
    all_masks: bool,
    teacher: Path | None,
    weather: tuple[Path, ...],
    zone: ZoneInfo | None,
    drawn: int,
    export: bool,
    **schedule: Any,
) -> None:
    """Train a model on labelled photos. Run it again after an interruption, and it resumes."""
    require_torch()
    from orchard_fusion.lessons import Lesson, train_model
    from orchard_models.training.checkpoint import read_tensors, weights_path
    from orchard_models.training.loop import Plan

    if earlier and not arch:
        arch = read_tensors(weights_path(earlier))[1].arch
    examples = choose_examples(data, ["train"], sources)
    records = read_records(weather, zone)
    lesson = Lesson(arch, settings, weights, earlier, teacher, records, drawn, whole, all_masks)
    out = out or Path("runs", f"{arch or 'fusion'}.onnx")
    with training_progress() as on_progress:
        click.echo(train_model(examples, lesson, Plan(**schedule), out, on_progress, export))
