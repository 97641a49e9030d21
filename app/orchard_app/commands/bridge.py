"""`orchard bridge`: from MQTT into Kafka."""

from pathlib import Path

import click

from orchard_app.commands.options import directory_option, influx_option, kafka_option, mqtt_option
from orchard_app.commands.stage import pipeline_for, port_option, run_until_stopped
from orchard_app.settings import load_settings


@click.command()
@directory_option
@mqtt_option
@kafka_option
@influx_option
@port_option
def command(directory: Path, port: int | None, **addresses: str | None) -> None:
    """Carry readings from MQTT into Kafka, and send each node its receipts.

    Without --mqtt it runs the embedded broker. Without --kafka it cleans and stores them itself.
    """
    settings = load_settings(directory).overridden(**addresses)
    run_until_stopped(pipeline_for(directory, settings, only="bridge"), port)
