"""`orchard doctor`: check each hop."""

import sys
from pathlib import Path

import click

from orchard_app.commands.options import (
    directory_option,
    influx_option,
    kafka_option,
    mqtt_option,
    require_folder,
)
from orchard_app.settings import load_settings


@click.command()
@directory_option
@mqtt_option
@kafka_option
@influx_option
def command(directory: Path, **addresses: str | None) -> None:
    """Check each hop from node to store, and name the broken one. Exit 1 if there is one."""
    from orchard_ingest.stream.doctor import examine

    require_folder(directory)
    servers = load_settings(directory).overridden(**addresses).servers
    findings = examine(directory, servers.mqtt, servers.kafka, servers.influx)
    for state, hop, detail in findings:
        click.echo(f"{state:9} {hop:10} {''.join(filter(str.isprintable, detail))}")
    if any(finding.state == "BROKEN" for finding in findings):
        sys.exit(1)
