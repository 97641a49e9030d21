"""`orchard ingest`: from Kafka into the store."""

from pathlib import Path

import click

from orchard_app.commands.options import directory_option, influx_option, kafka_option
from orchard_app.commands.stage import pipeline_for, port_option, run_until_stopped
from orchard_app.settings import load_settings
from orchard_core.errors import UsageError


@click.command()
@directory_option
@kafka_option
@influx_option
@port_option
def command(directory: Path, port: int | None, **addresses: str | None) -> None:
    """Clean readings from Kafka into the store. Run several to share the nodes between them."""
    settings = load_settings(directory).overridden(**addresses)
    if not settings.servers.kafka:
        raise UsageError("Give --kafka HOST:PORT. Without Kafka, `orchard serve` does this work.")
    run_until_stopped(pipeline_for(directory, settings, only="ingest"), port)
