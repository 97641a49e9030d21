"""`orchard serve`: every stage in one process."""

from contextlib import suppress
from pathlib import Path

import click
from msgspec.structs import replace

from orchard_app.commands.options import directory_option, influx_option, kafka_option, mqtt_option
from orchard_app.commands.stage import pipeline_for
from orchard_app.settings import load_settings

_LOOPBACK_ONLY = "A node on another computer can't reach that without --mqtt-listen 0.0.0.0:1883."


@click.command()
@directory_option
@click.option("--port", type=click.IntRange(0, 65535), help="The page's port.  [default: 8000]")
@click.option(
    "--host",
    metavar="ADDRESS",
    help="The page's address. Beyond loopback, set ORCHARD_WEB_PASSWORD.  [default: 127.0.0.1]",
)
@mqtt_option
@click.option(
    "--mqtt-listen",
    metavar="HOST:PORT",
    help="Where the embedded broker listens, without --mqtt.  [default: 127.0.0.1:1883]",
)
@kafka_option
@influx_option
def command(directory: Path, port: int | None, host: str | None, **addresses: str | None) -> None:
    """Take readings, and serve the web page, alerts and reports.

    With no address given, an embedded MQTT broker and SQLite do the work.
    """
    from orchard_app.web.server import login_for, serve, stop_on_sigterm

    settings = load_settings(directory).overridden(**addresses)
    web = replace(
        settings.web,
        host=host or settings.web.host,
        port=settings.web.port if port is None else port,
    )
    login_for(web.host)  # Refuse before anything starts.
    stop_on_sigterm()
    with suppress(KeyboardInterrupt), pipeline_for(directory, settings) as pipeline:
        click.echo(f"Taking readings at {pipeline.mqtt_url}.", err=True)
        if not (settings.servers.mqtt or settings.servers.mqtt_listen):
            click.echo(_LOOPBACK_ONLY, err=True)
        serve(directory, replace(settings, web=web), pipeline)
