"""`orchard model`. Torch loads only inside the subcommands that need it."""

import click

from orchard_app.commands.model.compress import compress
from orchard_app.commands.model.cross_validate import cross_validate
from orchard_app.commands.model.evaluate import evaluate
from orchard_app.commands.model.train import train


@click.group(commands=[train, evaluate, cross_validate, compress])
def command() -> None:
    """Train, evaluate and compress models."""
