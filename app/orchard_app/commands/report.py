"""`orchard report`: writes a severity report now."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import click
from msgspec.structs import replace

from orchard_app.commands.options import (
    directory_option,
    influx_option,
    require_folder,
    zone_option,
)
from orchard_app.exporting import export_records
from orchard_app.records import Records
from orchard_app.reports.facts import gather
from orchard_app.reports.writing import write_report
from orchard_app.risk import RiskBoard
from orchard_app.settings import load_settings
from orchard_core.errors import ServerError, UsageError
from orchard_ingest.stores import Store, open_store


@click.command()
@directory_option
@click.option("--days", type=click.IntRange(1, 366), default=7, help="Its length; by default 7.")
@click.option(
    "--until",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    help="Its last day. By default it ends now or, if all the data is older, with the data.",
)
@zone_option
@influx_option
def command(
    directory: Path, days: int, until: datetime | None, zone: ZoneInfo | None, influx: str | None
) -> None:
    """Write a severity report as HTML, PDF and CSV under DIR/reports, and print their paths."""
    require_folder(directory)
    settings = load_settings(directory).overridden(influx=influx)
    settings = replace(settings, timezone=zone.key) if zone else settings
    records, store = Records(directory), open_store(directory, settings.servers.influx)
    length, end, notices = timedelta(days=days), datetime.now(UTC), []
    if until:
        if not 2000 <= until.year <= end.year + 1:
            raise UsageError("--until takes a date from 2000 to today.")
        end = min(end, (until + timedelta(days=1)).replace(tzinfo=settings.zone).astimezone(UTC))
    elif (last := _last_data(records, store)) and last < end - length:
        end = last + timedelta(seconds=1)
        day = last.astimezone(settings.zone).date()
        notices.append(f"No reading or photo is newer than {day}, so this report ends then.")
        click.echo(notices[0], err=True)
    facts = gather(records, RiskBoard(settings, store), end - length, end)
    for path in write_report(directory, facts, f"{days}d", notices)[1:]:
        click.echo(path)
    if facts.outage:
        raise ServerError(f"{facts.outage} The report has no weather.")
    export_records(records, settings.servers.influx)


def _last_data(records: Records, store: Store) -> datetime | None:
    try:
        readings = [node.last for node in store.nodes()]
    except ServerError:
        return None
    return max([*readings, *records.last_scouted().values()], default=None)
