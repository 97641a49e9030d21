"""`orchard import`: store a logger file."""

import sys
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

import click
import pandas as pd

from orchard_app.commands.options import directory_option, influx_option, zone_option
from orchard_app.commands.progress import with_progress
from orchard_app.commands.weather_file import read_and_explain, weather_options
from orchard_app.dashboards.upkeep import update_block_map, update_summaries
from orchard_app.schedule.ledger import note_import
from orchard_app.settings import load_settings
from orchard_core.errors import UsageError
from orchard_ingest.files.hints import Hints
from orchard_ingest.files.reader import WeatherFile
from orchard_ingest.files.writer import in_parts
from orchard_ingest.influx import Influx
from orchard_ingest.stores import Store, open_store


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@directory_option
@click.option("--node", metavar="ID", help="The node to store it under, unless the file names it.")
@zone_option
@influx_option
@weather_options
def command(
    file: Path,
    directory: Path,
    node: str | None,
    zone: tzinfo | None,
    influx: str | None,
    hints: Hints,
) -> None:
    """Store and clean the readings in FILE, a logger's CSV, text or Excel export.

    Importing a file again, or one that overlaps it, stores nothing twice.
    """
    settings = load_settings(directory).overridden(influx=influx)
    weather = read_and_explain(file, zone, replace(hints, usual_zone=settings.stated_zone))
    nodes = _by_node(weather, node)
    directory.mkdir(parents=True, exist_ok=True)
    with open_store(directory, settings.servers.influx, settings.cleaning.rule) as store:
        for name in with_progress(list(nodes), "Nodes"):
            _store(store, directory, name, nodes[name])
        if settings.servers.influx:
            with closing(Influx(settings.servers.influx)) as database:
                update_block_map(database, store, settings, datetime.now(UTC))
                update_summaries(database, store, settings, datetime.now(UTC))
    if weather.losses:
        sys.exit(1)


def _by_node(weather: WeatherFile, node: str | None) -> dict[str, pd.DataFrame]:
    if node is not None:
        return {node: weather.only_node()}
    if not weather.names_sites:
        raise UsageError(f"{weather.path} names no station. Say whose it is with --node ID.")
    return weather.nodes


def _store(store: Store, directory: Path, node: str, wide: pd.DataFrame) -> None:
    first, last = (time.to_pydatetime() for time in wide.index[[0, -1]])
    note_import(directory, node, first, last)
    for part in with_progress(in_parts(wide), f"Storing {node}"):
        store.add_frame(node, part)
    span = " to ".join(f"{time:%Y-%m-%dT%H:%M:%SZ}" for time in (first, last))
    click.echo(f"{node}: {len(wide):,} readings from {span}")
    if last > datetime.now(UTC) + timedelta(days=1):
        click.echo(f"{node}: some times lie in the future. Check the logger's clock.", err=True)
