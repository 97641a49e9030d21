"""`orchard export`: print the store."""

import sys
from datetime import UTC, datetime, tzinfo
from pathlib import Path

import click

from orchard_app.commands.options import (
    directory_option,
    influx_option,
    require_folder,
    zone_option,
)
from orchard_app.commands.progress import with_progress
from orchard_app.settings import load_settings
from orchard_core.errors import UsageError
from orchard_ingest.files.writer import write_flagged
from orchard_ingest.stores import open_store


@click.command()
@directory_option
@influx_option
@click.option("--node", "nodes", metavar="ID", multiple=True, help="Only this node. Repeatable.")
@click.option(
    "--from", "start", metavar="TIME", type=datetime.fromisoformat, help="The first time, ISO 8601."
)
@click.option(
    "--to", "end", metavar="TIME", type=datetime.fromisoformat, help="The last time, ISO 8601."
)
@zone_option
def command(
    directory: Path,
    influx: str | None,
    nodes: tuple[str, ...],
    start: datetime | None,
    end: datetime | None,
    zone: tzinfo | None,
) -> None:
    """Print the stored readings as CSV: time,node,quantity,raw,value,flag.

    Times given without a zone are in --tz, else in the orchard's zone.
    """
    settings = load_settings(directory).overridden(influx=influx)
    if not settings.servers.influx:
        require_folder(directory)
    start, end = (
        time and time.replace(tzinfo=time.tzinfo or zone or settings.zone).astimezone(UTC)
        for time in (start, end)
    )
    with open_store(directory, settings.servers.influx, settings.cleaning.rule) as store:
        stored = [node.name for node in store.nodes()]
        if unknown := sorted(set(nodes) - set(stored)):
            raise UsageError(f"No readings are stored for --node {', '.join(unknown)}.")
        names = with_progress(sorted(set(nodes)) or stored, "Exporting")
        write_flagged((store.read_flagged(name, start, end) for name in names), sys.stdout.buffer)
