"""`orchard model`. Torch loads only inside the subcommands that need it."""

import click

from orchard_app.commands.model.train import train


@click.group(commands=[train])
def command() -> None:
    """Train, evaluate and compress models."""
