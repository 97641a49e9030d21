"""`orchard backup`: an orchard's data in one file."""

from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

import click

from orchard_app.backup.writing import NAME_PREFIX, write_backup
from orchard_app.commands.options import directory_option, influx_option, require_folder
from orchard_app.settings import load_settings
from orchard_core.errors import UsageError
from orchard_ingest.influx import Influx
from orchard_ingest.stores.sqlite import FILE_NAME


@click.command()
@click.argument("target", metavar="[FILE|FOLDER]", type=click.Path(path_type=Path), default=".")
@directory_option
@influx_option
def command(target: Path, directory: Path, influx: str | None) -> None:
    """Copy settings, readings, records, photos, reports and credentials into one zip file.

    The server may go on running. In a FOLDER (by default this one) the file is named after the
    time. Prints the file's path.
    """
    require_folder(directory)
    if target.is_dir():
        target /= f"{NAME_PREFIX}{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}.zip"
    if target.exists():
        raise UsageError(f"{target} exists. Give another name.")
    if not target.parent.is_dir():
        raise UsageError(f"There is no folder {target.parent} to write the backup into.")
    url = load_settings(directory).overridden(influx=influx).servers.influx
    with ExitStack() as stack:
        client = stack.enter_context(closing(Influx(url))) if url else None
        copied = write_backup(directory, target, client)
    click.echo(f"Copied {copied}.", err=True)
    if not url and not (directory / FILE_NAME).exists():
        click.echo("It holds no readings. If they are in InfluxDB, give --influx.", err=True)
    click.echo(target)
