"""`orchard init`: writes a commented orchard.toml."""

from datetime import datetime
from importlib.resources import files
from pathlib import Path
from zoneinfo import ZoneInfo

import click
from tzlocal import get_localzone_name

from orchard_app.commands.options import zone_option
from orchard_app.settings import SETTINGS_FILE
from orchard_core.errors import UsageError


@click.command()
@click.option(
    "--dir",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="The orchard's folder; by default, this one.",
)
@zone_option
def command(directory: Path, zone: ZoneInfo | None) -> None:
    """Write a commented orchard.toml, in this computer's time zone unless --tz names another."""
    path = directory / SETTINGS_FILE
    if path.exists():
        raise UsageError(f"{path} exists already. Edit it, or remove it to start again.")
    is_guess, zone = zone is None, zone or ZoneInfo(get_localzone_name() or "UTC")
    template = files("orchard_app.settings").joinpath("template.toml").read_text("utf-8")
    directory.mkdir(parents=True, exist_ok=True)
    path.write_text(template.format(timezone=zone, year=datetime.now(zone).year), "utf-8")
    click.echo(path)
    if is_guess:
        click.echo(
            f"Its timezone is this computer's, {zone}. Logger files and photos will be read in it: "
            "if the orchard's is another, change it before you import any.",
            err=True,
        )
    click.echo(f"Add your blocks to it, then run: orchard serve --dir {directory}", err=True)
