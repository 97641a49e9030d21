"""`orchard restore`: an orchard's data, back from `orchard backup`."""

from pathlib import Path

import click

from orchard_app.backup.restoring import restore_backup
from orchard_app.commands.options import directory_option, influx_option


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@directory_option
@influx_option
@click.option("--files-only", is_flag=True, help="Leave InfluxDB as it is.")
def command(file: Path, directory: Path, influx: str | None, files_only: bool) -> None:
    """Bring a backup back into an empty folder and, if it used one, an empty InfluxDB database."""
    copied = restore_backup(file, directory, influx, files_only=files_only)
    click.echo(f"Restored {copied}.", err=True)
