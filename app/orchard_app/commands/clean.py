"""`orchard clean`: flag the faults and fill the gaps in a logger file."""

import sys
from collections import Counter
from datetime import tzinfo
from pathlib import Path
from typing import get_args

import click
import pandas as pd

from orchard_app.commands.options import zone_option
from orchard_app.commands.progress import with_progress
from orchard_app.commands.weather_file import read_and_explain, weather_options
from orchard_ingest.cleaning import Rule
from orchard_ingest.cleaning.frames import clean_frame
from orchard_ingest.files.hints import Hints
from orchard_ingest.files.writer import in_parts, write_flagged

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def _check_plot(_ctx: click.Context, _param: click.Parameter, path: Path | None) -> Path | None:
    # Also keeps `--plot station.csv` from drawing over a record.
    if path and path.suffix.lower() not in PLOT_SUFFIXES:
        raise click.BadParameter(
            f"name the picture to write, ending in {', '.join(PLOT_SUFFIXES)}."
        )
    return path


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@zone_option
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_check_plot,
    help="Also draw raw against cleaned in this PNG, SVG or PDF file.",
)
@click.option("--node", metavar="ID", help="Print this name in place of the file's or its site's.")
@click.option(
    "--rule",
    type=click.Choice(get_args(Rule)),
    default="robust",
    show_default=True,
    help="plain is physical limits and a rolling 3σ alone.",
)
@weather_options
def command(
    file: Path, zone: tzinfo | None, plot: Path | None, node: str | None, rule: Rule, hints: Hints
) -> None:
    """Flag faults and fill gaps in FILE, a logger's CSV, text or Excel export.

    Prints CSV: time,node,quantity,raw,value,flag. The flag is good, or the reason why not.
    """
    weather = read_and_explain(file, zone, hints)
    nodes = {node: weather.only_node()} if node else weather.nodes
    cleaned = [
        clean_frame(nodes[name], name, rule) for name in with_progress(list(nodes), "Cleaning")
    ]
    if plot:
        from orchard_ingest.cleaning.plot import plot_cleaning

        plot_cleaning(pd.concat(cleaned), plot)
    parts = [part for frame in cleaned for part in in_parts(frame)]
    write_flagged(with_progress(parts, "Writing"), sys.stdout.buffer)
    click.echo(_summary(cleaned), err=True)
    if weather.losses:
        sys.exit(1)


def _summary(cleaned: list[pd.DataFrame]) -> str:
    flags: Counter[str] = Counter()
    for frame in cleaned:
        flags.update({str(flag): n for flag, n in frame["flag"].value_counts().items() if n})
    return "Flags: " + ", ".join(f"{count:,} {flag}" for flag, count in flags.most_common())
