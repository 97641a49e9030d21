"""`orchard set-aside`: the messages that could not be used."""

import sys
from contextlib import ExitStack, closing
from pathlib import Path

import click

from orchard_app.commands.options import (
    directory_option,
    influx_option,
    kafka_option,
    require_folder,
)
from orchard_app.settings import load_settings
from orchard_core.errors import InputError, UsageError
from orchard_ingest.stream.set_aside import SetAside

ENTRY_ID = click.IntRange(1, 2**62)


@click.group()
def command() -> None:
    """List, show, replay or drop the messages that could not be used."""


def _opened(directory: Path) -> closing[SetAside]:
    require_folder(directory)
    return closing(SetAside(directory))


@command.command("list")
@directory_option
def list_entries(directory: Path) -> None:
    """Print a line each: id, when it came, topic, bytes and reason, separated by tabs."""
    with _opened(directory) as set_aside:
        entries = set_aside.entries()
    for entry in entries:
        cells = entry.id, f"{entry.time:%Y-%m-%dT%H:%M:%SZ}", *entry[2:]
        click.echo("\t".join("".join(filter(str.isprintable, str(cell))) for cell in cells))
    if not entries:
        click.echo("Nothing is set aside.", err=True)


@command.command()
@directory_option
@click.argument("entry_id", metavar="ID", type=ENTRY_ID)
def show(directory: Path, entry_id: int) -> None:
    """Print a message as it came."""
    with _opened(directory) as set_aside:
        click.echo(set_aside.get(entry_id).payload, nl=False)


@command.command()
@directory_option
@click.argument("entry_ids", metavar="ID...", type=ENTRY_ID, nargs=-1, required=True)
def drop(directory: Path, entry_ids: tuple[int, ...]) -> None:
    """Delete messages for good."""
    with _opened(directory) as set_aside:
        for entry_id in entry_ids:
            set_aside.get(entry_id)  # A wrong id stops us before anything is deleted.
        for entry_id in entry_ids:
            set_aside.drop(entry_id)


@command.command("replay")
@directory_option
@kafka_option
@influx_option
@click.option(
    "--shift",
    "shift_s",
    type=float,
    metavar="SECONDS",
    help="Add this to the times of the messages named, and trust them; 0 keeps them as they are.",
)
@click.argument("entry_ids", metavar="[ID]...", type=ENTRY_ID, nargs=-1)
def replay_entries(
    directory: Path, shift_s: float | None, entry_ids: tuple[int, ...], **addresses: str | None
) -> None:
    """Try messages again, by default all. Those that still can't be used stay."""
    from orchard_ingest.stores import open_store
    from orchard_ingest.stream.kafka.producer import KafkaSink
    from orchard_ingest.stream.replay import replay
    from orchard_ingest.stream.sinks import Sink, StoreSink

    if shift_s is not None and not entry_ids:
        raise UsageError("Each clock is wrong in its own way: name the messages that --shift fits.")
    settings = load_settings(directory).overridden(**addresses)
    failures = 0
    with ExitStack() as stack:
        set_aside = stack.enter_context(_opened(directory))
        if settings.servers.kafka:
            sink: Sink = stack.enter_context(closing(KafkaSink(settings.servers.kafka)))
        else:
            store = open_store(directory, settings.servers.influx, settings.cleaning.rule)
            sink = StoreSink(stack.enter_context(store), alongside=True)
        for entry_id in entry_ids or [entry.id for entry in set_aside.entries()]:
            try:
                click.echo(f"{entry_id}: {replay(set_aside, entry_id, sink, shift_s)} readings")
            except InputError as error:
                click.echo(f"{entry_id}: still set aside: {error}", err=True)
                failures += 1
    sys.exit(1 if failures else 0)
