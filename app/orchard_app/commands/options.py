"""Options that several commands share."""

from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from orchard_core.errors import UsageError


def require_folder(directory: Path) -> None:
    """For commands that only read an orchard, so that a mistyped --dir makes no empty one."""
    if not directory.is_dir():
        raise UsageError(f"There is no folder {directory}. Give the orchard's with --dir.")


def _parse_zone(_ctx: click.Context, _param: click.Parameter, name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise click.BadParameter(
            f"{name!r} is no time zone. Use a name such as Europe/Zurich or UTC."
        ) from None


directory_option = click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder that holds orchard.toml and the orchard's data.",
)
zone_option = click.option(
    "--tz",
    "zone",
    metavar="ZONE",
    callback=_parse_zone,
    help="Time zone for times that carry none, such as Europe/Zurich.",
)
mqtt_option = click.option("--mqtt", metavar="URL", help="mqtt://HOST:PORT or mqtts://HOST:PORT.")
kafka_option = click.option("--kafka", metavar="HOST:PORT", help="Kafka brokers, comma-separated.")
influx_option = click.option("--influx", metavar="URL", help="InfluxDB, as http(s)://HOST:PORT.")
