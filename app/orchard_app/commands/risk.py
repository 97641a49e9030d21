"""`orchard risk`: the infection events in a weather file."""

import sys
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, get_args
from zoneinfo import ZoneInfo

import click
import msgspec
import pandas as pd

from orchard_agronomy.events import Frost, Infection, Season
from orchard_agronomy.season import Site
from orchard_agronomy.stages import STAGES, BlightHistory, Stage
from orchard_agronomy.wetness import DRY_HOURS
from orchard_app.commands.options import zone_option
from orchard_app.commands.weather_file import read_and_explain, weather_options
from orchard_app.risk.hourly import by_hour, judged_hours, measured_hours, season_of
from orchard_core.errors import InputError
from orchard_ingest.cleaning.fitness import Unfit, unfit_spans
from orchard_ingest.cleaning.frames import clean_frame
from orchard_ingest.files.hints import Hints


def _parse_stages(
    _ctx: click.Context, _param: click.Parameter, pairs: tuple[str, ...]
) -> dict[Stage, date]:
    days: dict[Any, date] = {}
    for pair in pairs:
        stage, _, day = (part.strip() for part in pair.partition("="))
        stage = stage.lower().replace("-", "_").replace(" ", "_")
        if stage not in STAGES:
            raise click.BadParameter(f"{stage!r} is no stage. Use one of {', '.join(STAGES)}.")
        try:
            days[stage] = date.fromisoformat(day)
        except ValueError:
            raise click.BadParameter(f"write the date as in {stage}=2025-04-15.") from None
    in_order = [days[stage] for stage in STAGES if stage in days]
    if in_order != sorted(in_order):
        raise click.BadParameter(f"the dates must follow the order {', '.join(STAGES)}.")
    return days


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@zone_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each event.")
@click.option(
    "--stage",
    "stages",
    metavar="STAGE=DATE",
    multiple=True,
    callback=_parse_stages,
    help=f"As in green_tip=2025-03-20. Repeatable. Stages: {', '.join(STAGES)}.",
)
@click.option(
    "--blight-history",
    type=click.Choice(get_args(BlightHistory)),
    default=Site.blight_history,
    show_default=True,
    help="Fire blight: none nearby last year, nearby last year, or active now.",
)
@click.option(
    "--dry-hours",
    type=click.IntRange(1, 48),
    default=DRY_HOURS,
    show_default=True,
    help="Dry hours that end a wet period.",
)
@weather_options
def command(
    file: Path,
    zone: ZoneInfo | None,
    as_json: bool,
    stages: dict[Stage, date],
    blight_history: BlightHistory,
    dry_hours: int,
    hints: Hints,
) -> None:
    """List the infection events in a weather file, oldest first.

    Times are UTC and name an hour by its beginning: `end` is the last wet hour.
    """
    weather = read_and_explain(file, zone, hints)
    hourly = by_hour(clean_frame(weather.only_node()))
    if not len(judged_hours(hourly)):
        raise InputError(
            f"{file}: the risk is unknown. The models need usable air temperature, "
            "and humidity or leaf wetness."
        )
    season = season_of(hourly, Site(zone or UTC, stages, blight_history, dry_hours))
    infections, measured = season.infections, measured_hours(hourly)
    _explain(season, hourly, is_measured=bool(measured.any()))
    for unfit in unfit_spans(hourly):
        if not measured.truncate(unfit.start, unfit.end).all():
            span = f"{_stamp(unfit.start)} to {_stamp(unfit.end)}"
            click.echo(f"Warning: the risk is unknown from {span}: {unfit.reason}.", err=True)
            infections = [_doubted(infection, unfit) for infection in infections]
    events: list[Infection | Frost] = [*infections, *season.frosts]
    for event in sorted(events, key=lambda event: event.start):
        click.echo(_as_json(event) if as_json else _as_text(event))
    if weather.losses:
        sys.exit(1)


def _doubted(infection: Infection, unfit: Unfit) -> Infection:
    if (
        infection.wetness == "measured"
        or infection.end < unfit.start
        or unfit.end < infection.start
    ):
        return infection
    return replace(infection, detail=f"doubtful: {unfit.reason}")


def _explain(season: Season, hourly: pd.DataFrame, *, is_measured: bool) -> None:
    if is_measured:
        notes = ["Leaf wetness is measured."]
    elif "rain_mm" in hourly:
        notes = ["Leaf wetness is estimated from humidity and rain."]
    else:
        notes = ["Leaf wetness is estimated from humidity alone, which misses some infections."]
    if unseen := len(hourly) - len(judged_hours(hourly)):
        notes.append(
            f"The risk is unknown in {unseen:,} of {len(hourly):,} hours, for lack of data."
        )
    notes += season.notes
    if any("date of" in note for note in season.notes):
        notes.append("Give dates with --stage, as in --stage green_tip=2025-03-20.")
    notes.append(f"Events found: {len(season.infections) + len(season.frosts)}.")
    click.echo("\n".join(notes), err=True)


def _as_json(event: Infection | Frost) -> bytes:
    fields = msgspec.to_builtins(event)
    if isinstance(event, Frost):
        fields = {"disease": "frost", **fields, "wet_hours": None, "mean_temp_c": None}
    return msgspec.json.encode(fields)


def _as_text(event: Infection | Frost) -> str:
    period = f"{_stamp(event.start)} to {_stamp(event.end)}"
    if isinstance(event, Frost):
        stage = event.stage.replace("_", " ")
        return (
            f"{'frost':12} {period}  {event.low_c} °C kills {event.kill_pct} % of buds at {stage}"
        )
    due = f"lesions due {event.lesions_due}" if event.lesions_due else ""
    remarks = ", ".join(filter(None, [event.wetness, event.detail, due]))
    weather = f"{event.wet_hours:3} wet h at {event.mean_temp_c:4.1f} °C"
    return f"{event.disease:12} {period}  {weather}  {remarks}"


def _stamp(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"
