"""The `orchard` command. A subcommand's module loads only when called, so help is instant."""

import importlib
import logging
import sys

import click

from orchard_core import __version__
from orchard_core.errors import OrchardError

SUMMARIES = {
    "demo": "Run a simulated orchard through the whole path.",
    "init": "Write a commented orchard.toml.",
    "serve": "Take readings and serve the web page, alerts and reports.",
    "diagnose": "Name the disease and measure its severity in photos or video.",
    "risk": "List the infection events in a weather file.",
    "report": "Write a severity report now.",
    "clean": "Flag faults and fill gaps in a logger file.",
    "import": "Store a logger file.",
    "export": "Print the stored readings as CSV.",
    "enrol": "Give a node its own MQTT credentials.",
    "doctor": "Check each hop from node to store.",
    "set-aside": "List or replay the messages that could not be used.",
    "backup": "Copy an orchard's data into one archive.",
    "restore": "Bring an orchard's data back from an archive.",
    "bridge": "Carry readings from MQTT into Kafka.",
    "ingest": "Clean readings from Kafka into the store.",
    "model": "Train, evaluate and compress models.",
}


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUMMARIES:
            return None
        module = importlib.import_module(f"orchard_app.commands.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader, such as `head`, has left.
        except (OrchardError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(error.exit_code if isinstance(error, OrchardError) else 1)


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Orchardwatch: which disease is in which block, how severe, and when infection happened."""
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
