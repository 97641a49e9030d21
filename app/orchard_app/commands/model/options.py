"""What the `orchard model` subcommands share."""

import importlib.util
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.decorators import FC

from orchard_app.commands.weather_file import read_and_explain
from orchard_core.errors import UsageError
from orchard_ingest.files.hints import Hints

if TYPE_CHECKING:
    import pandas as pd

    from orchard_models.examples import Example

EXISTING_PATH = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
LOG_EVERY_SHARE = 0.05

data_argument = click.argument("data", nargs=-1, required=True, type=EXISTING_PATH)
model_option = click.option(
    "--model", type=EXISTING_FILE, help="The model file. [default: the bundled one]"
)
weather_option = click.option(
    "--weather",
    multiple=True,
    type=EXISTING_FILE,
    help="Real weather for the simulated pairing of photos that have none. Repeatable.",
)
source_option = click.option(
    "--source",
    "sources",
    metavar="NAME",
    multiple=True,
    help="Only the photos of this data set or site. Repeatable.",
)
seed_option = click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True)


def split_option(default: str) -> Callable[[FC], FC]:
    return click.option(
        "--split",
        "splits",
        type=click.Choice(["train", "val", "test"]),
        multiple=True,
        default=[default],
        show_default=True,
        help="Which photos to take. Repeatable.",
    )


def require_torch() -> None:
    if not importlib.util.find_spec("torch"):
        raise UsageError('This needs the training packages. In the clone: pip install ".[train]"')


def choose_examples(
    paths: Sequence[Path], splits: Sequence[str], sources: Sequence[str]
) -> list["Example"]:
    """From labelled photos, or from the reviewed diagnoses in an orchard's folder."""
    from orchard_app.reviewed import is_orchard, reviewed_examples
    from orchard_fusion.datasets.sources import read_examples, select_examples

    sets = (reviewed_examples(path) if is_orchard(path) else read_examples(path) for path in paths)
    return select_examples([example for found in sets for example in found], splits, sources)


def read_records(paths: Sequence[Path], zone: tzinfo | None) -> list["pd.DataFrame"]:
    """Every site's cleaned weather. Pairing needs no true clock time, so no zone is asked for."""
    from orchard_ingest.cleaning.frames import clean_wide

    files = [read_and_explain(path, zone, Hints(usual_zone=UTC)) for path in paths]
    return [clean_wide(site) for file in files for site in file.nodes.values()]


@contextmanager
def training_progress() -> Iterator[Callable[[float, int, dict[str, float]], None]]:
    """A bar on a terminal; elsewhere a line for each twentieth of the run."""
    from rich.console import Console
    from rich.progress import Progress

    logged = -1

    def show(share_done: float, step: int, losses: dict[str, float]) -> None:
        nonlocal logged
        bar.update(
            task, completed=share_done, description=f"step {step}, loss {sum(losses.values()):.2f}"
        )
        if bar.disable and share_done // LOG_EVERY_SHARE > logged:
            logged = int(share_done // LOG_EVERY_SHARE)
            parts = "  ".join(f"{name} {value:.3f}" for name, value in losses.items())
            click.echo(f"{share_done:4.0%} step {step}  {parts}", err=True)

    with Progress(console=Console(stderr=True), disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("Training", total=1)
        yield show
