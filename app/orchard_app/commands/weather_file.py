"""The options and the first steps of every command that reads a weather file."""

from __future__ import annotations

import functools
from collections.abc import Callable
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orchard_core.quantities import QUANTITIES
from orchard_ingest.files.hints import DATE_ORDERS, Hints

# pandas loads only once a file is read, because `diagnose` often runs without one.
if TYPE_CHECKING:
    import pandas as pd

    from orchard_ingest.files.reader import WeatherFile

_LONG_READ_MB = 10


def _pairs_option(flag: str, name: str, metavar: str, keys: list[str], text: str) -> Any:
    def parse(_ctx: click.Context, _param: click.Parameter, pairs: tuple[str]) -> dict[str, str]:
        parsed = {}
        for pair in pairs:
            key, _, value = (part.strip() for part in pair.partition("="))
            if key not in keys or not value:
                raise click.BadParameter(f"write {metavar}, starting with {', '.join(keys)}.")
            parsed[key] = value
        return parsed

    return click.option(flag, name, metavar=metavar, multiple=True, callback=parse, help=text)


_OPTIONS = {
    "site": click.option("--site", metavar="NAME", help="Which of the file's sites to read."),
    "columns": _pairs_option(
        "--column",
        "columns",
        "WHAT=COLUMN",
        [*QUANTITIES, "time", "site"],
        "Take this column (name, number or none), as in air_temp_c=T2. Repeatable.",
    ),
    "units": _pairs_option(
        "--unit",
        "units",
        "QUANTITY=UNIT",
        list(QUANTITIES),
        "A column's unit, as in air_temp_c=F or rain_mm=in. Repeatable.",
    ),
    "date_order": click.option(
        "--date-order",
        type=click.Choice(DATE_ORDERS, case_sensitive=False),
        help="Order of day, month and year in dates such as 03/04/25.",
    ),
    "sheet": click.option("--sheet", metavar="NAME", help="Which sheet of a workbook to read."),
    "allow_daily": click.option(
        "--allow-daily", is_flag=True, help="Read a file of daily summaries all the same."
    ),
}


def weather_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reader's options, all but --tz. The command receives them as `hints`."""

    @functools.wraps(command)
    def with_hints(*args: Any, **given: Any) -> Any:
        hints = Hints(**{name: given.pop(name) for name in _OPTIONS})
        return command(*args, hints=hints, **given)

    decorated: Callable[..., Any] = with_hints
    for option in reversed(_OPTIONS.values()):
        decorated = option(decorated)
    return decorated


def read_and_explain(path: Path, zone: tzinfo | None, hints: Hints) -> WeatherFile:
    """Read a file, and print on standard error which column was taken for what."""
    from orchard_ingest.files.reader import read_weather

    size_mb = path.stat().st_size / 1e6 if path.is_file() else 0
    if size_mb > _LONG_READ_MB:
        click.echo(f"Reading {size_mb:,.0f} MB...", err=True)
    weather = read_weather(path, zone, hints)
    click.echo(f"{path.name}:", err=True)
    for line in (*weather.notes, *weather.losses):
        click.echo(f"  {line}", err=True)
    return weather


def load_weather(path: Path, zone: tzinfo | None, hints: Hints) -> pd.DataFrame:
    """The usable values of a file's one site after cleaning, as a wide frame."""
    from orchard_ingest.cleaning.frames import clean_wide

    return clean_wide(read_and_explain(path, zone, hints).only_node())
