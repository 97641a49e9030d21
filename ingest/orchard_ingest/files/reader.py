"""The one reader of weather files. docs/files.md lists what it takes."""

import itertools
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from orchard_core.errors import InputError
from orchard_core.quantities import QUANTITIES
from orchard_ingest.cleaning import settle
from orchard_ingest.cleaning.arrays import Floats
from orchard_ingest.files.columns import choose_columns, find_site_column, rows_by_site
from orchard_ingest.files.conversion import PER_INTERVAL, Source, per_interval
from orchard_ingest.files.hints import Hints
from orchard_ingest.files.remarks import Remarks, counted, first_of
from orchard_ingest.files.sources import read_sources
from orchard_ingest.files.stamps import DAY_S, Stamps, parse_stamps
from orchard_ingest.files.table import Table, read_table
from orchard_ingest.files.time_column import TimeColumn, find_times
from orchard_ingest.files.vocabulary import fold
from orchard_ingest.files.zones import choose_zone, to_utc

_FIRST_S, _LAST_S = -70 * 365 * DAY_S, 130 * 365 * DAY_S  # About 1900 to 2100.
_SUMMARY_ROW = r"(?i)^(total|sum|somme|gesamt|average|mean|moyenne|mittel|min|max)"
_MIN_DISPUTED_TIMES = 12
_MAX_NAMES_SHOWN = 12


@dataclass(frozen=True)
class WeatherFile:
    path: Path
    nodes: dict[str, pd.DataFrame]  # Raw readings as wide frames, by site or by the file's name.
    names_sites: bool  # Whether those names come from inside the file.
    notes: list[str]  # Which column was taken for what, and what was judged from the values.
    losses: list[str]  # Rows and cells that could not be read.

    def only_node(self) -> pd.DataFrame:
        if len(self.nodes) > 1:
            raise InputError(
                f"{self.path}: it holds several sites or sensors ({_listed(list(self.nodes))}). "
                "Choose one with --site."
            )
        return next(iter(self.nodes.values()))


def read_weather(path: Path, zone: tzinfo | None = None, hints: Hints | None = None) -> WeatherFile:
    """Read a logger's or station's table. `zone` is for times that carry none."""
    try:
        return _read(Path(path), zone, hints or Hints())
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def _read(path: Path, zone: tzinfo | None, hints: Hints) -> WeatherFile:
    remarks = Remarks()
    table = read_table(path, hints)
    times = find_times(table, hints.columns.get("time"))
    sheet = f' in sheet "{table.sheet}"' if table.sheet else ""
    remarks.notes.append(f"time from {' and '.join(map(table.label, times.columns))}{sheet}")
    table, stamps = _timed_rows(table, times, hints, remarks)
    site_column = find_site_column(table, hints.columns.get("site"))
    sites = _sites(table, site_column, remarks)
    if not hints.allow_daily:
        _refuse_daily(stamps.wall_s, list(sites.values()))
    choices = choose_columns(
        table, [*times.columns, -1 if site_column is None else site_column], hints, remarks
    )
    if np.isnan(stamps.offset_s).any():
        time_name = " ".join(table.names[column] for column in times.columns)
        zone = choose_zone(time_name, table.names, zone, hints.usual_zone, remarks)
        if len(sites) > 1 and hints.site is None:
            remarks.notes.append("every site is read in that zone; read one alone with --site")

    parts = _wanted_parts(sites, choices, hints.site)
    sensors = dict.fromkeys(sensor for _, sensor in parts.values())
    sources = {
        sensor: read_sources(table, choices[sensor], stamps.wall_s, hints, remarks)
        for sensor in sensors
    }
    nodes = {}
    for name, (site, sensor) in parts.items():
        rows, times_s = _utc_rows(stamps, sites[site], zone, remarks)
        if "site" not in hints.columns:
            _refuse_mixed_series(times_s, [source.values[rows] for source in sources[sensor]])
        frame = _wide_frame(times_s, rows, sources[sensor], name, remarks)
        if not frame.empty:
            nodes[name or path.stem] = frame
    if not nodes:
        raise InputError(" ".join(["it holds no readings.", *remarks.notes[-1:], *remarks.losses]))
    return WeatherFile(path, nodes, any(parts), list(dict.fromkeys(remarks.notes)), remarks.losses)


def _timed_rows(
    table: Table, times: TimeColumn, hints: Hints, remarks: Remarks
) -> tuple[Table, Stamps]:
    """Keep the rows that have a time, and say what the others were."""
    stamps = parse_stamps(times.texts, hints.date_order, remarks)
    timed = pl.Series((stamps.wall_s > _FIRST_S) & (stamps.wall_s < _LAST_S))
    kept = timed & ~table.overlong
    if kept.all():
        return table, stamps
    own_cells = table.columns[times.columns[0]]
    # Totals, footers and repeated headers have words where the time would be.
    is_wordy = own_cells.str.contains(r"^#|^\D*$|^\pL{4}").fill_null(False)
    is_wordy |= table.columns[0].str.contains(_SUMMARY_ROW).fill_null(False)
    has_number = pl.DataFrame(table.columns).select(
        pl.any_horizontal(pl.all().str.contains(r"^-?\d"))
    )
    lost = ~timed & ~is_wordy & has_number.to_series().fill_null(False)
    texts = times.texts.fill_null(own_cells)
    if not timed.any() or lost.sum() > timed.sum():
        raise InputError(
            f"its times can't be read ({first_of(~timed, table.lines, texts)}). Check "
            "--date-order and --column time=NAME, or write them like 2025-04-30 14:10."
        )
    for said, rows, why in (
        (remarks.losses, lost, "with no readable time"),
        (remarks.losses, timed & table.overlong, "with more values than the header has names"),
        (remarks.notes, ~timed & ~lost, "of text"),
    ):
        if rows.any():
            where = first_of(rows, table.lines, texts)
            said.append(f"left out {counted(int(rows.sum()), 'row')} {why}, first on {where}")
    columns = [column.filter(kept) for column in table.columns]
    table = replace(table, columns=columns, lines=table.lines.filter(kept))
    return table, Stamps(*(part[kept.to_numpy()] for part in stamps))


def _sites(table: Table, column: int | None, remarks: Remarks) -> dict[str, np.ndarray]:
    if column is None:
        return {"": np.arange(len(table.lines))}
    sites = rows_by_site(table.columns[column], exact=fold(table.names[column]) == "node")
    remarks.notes.append(f"site from {table.label(column)}: {_listed(list(sites))}")
    return dict(sites)


def _refuse_daily(wall_s: Floats, sites: list[np.ndarray]) -> None:
    steps_s = np.concatenate([np.diff(np.unique(wall_s[rows])) for rows in sites])
    lacks_clock = len(wall_s) > len(sites) and not (wall_s % DAY_S).any()
    if lacks_clock or (len(steps_s) > 1 and np.percentile(steps_s, 25) >= 23 * 3600):
        raise InputError(
            "it holds only daily summaries, and infections turn on single wet hours. Export the "
            "logger's hourly or finer table, or read these rows as they are with --allow-daily."
        )


def _refuse_mixed_series(times_s: Floats, columns: list[Floats]) -> None:
    """Merging a few repeats is right. Where most times have rival readings, it would hide half."""
    if not columns or (np.diff(times_s) > 0).all():
        return
    spread = pd.DataFrame(np.transpose(columns)).groupby(times_s)
    disputed = (spread.max() > spread.min()).any(axis="columns")
    if disputed.sum() >= _MIN_DISPUTED_TIMES and disputed.mean() > 0.6:
        raise InputError(
            "most of its times have several different readings, as if from several sites or a "
            "clock without am and pm. Name the sites' column with --column site=NAME, or merge "
            "them with --column site=none."
        )


def _wanted_parts(
    sites: Collection[str], sensors: Collection[str], site: str | None
) -> dict[str, tuple[str, str]]:
    """Each node's name, with the site whose rows and the sensor whose columns it has."""
    parts = {
        f"{rows}-{sensor}" if rows and len(sensors) > 1 else rows or sensor: (rows, sensor)
        for rows, sensor in itertools.product(sites, sensors)
    }
    if site is None:
        return parts
    matches = [site] if site in parts else [n for n in parts if n.casefold() == site.casefold()]
    if len(matches) != 1:
        choices = f"Give --site one of {_listed(list(parts))}" if any(parts) else "Drop --site"
        raise InputError(f'it has no site "{site}". {choices}.')
    return {matches[0]: parts[matches[0]]}


def _listed(names: list[str]) -> str:
    more = len(names) - _MAX_NAMES_SHOWN
    return ", ".join(names[:_MAX_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _utc_rows(
    stamps: Stamps, rows: np.ndarray, zone: tzinfo | None, remarks: Remarks
) -> tuple[np.ndarray, Floats]:
    """One site's rows in the order in which they were logged, and their times."""
    if np.sign(np.diff(stamps.wall_s[rows])).sum() < 0:
        rows = rows[::-1]
    times_s = stamps.wall_s[rows] - stamps.offset_s[rows]
    zoneless = np.isnan(times_s)
    if zone and zoneless.any():
        times_s[zoneless] = to_utc(stamps.wall_s[rows][zoneless], zone, remarks)
    return rows, times_s.round(3)


def _wide_frame(
    times_s: Floats, rows: np.ndarray, sources: list[Source], site: str, remarks: Remarks
) -> pd.DataFrame:
    raw = np.full((len(rows), len(QUANTITIES)), np.nan)
    for source in sources:
        raw[:, list(QUANTITIES).index(source.quantity)] = source.values[rows]
    readings = settle(np.zeros(len(rows), np.int64), times_s, raw)
    if repeats := len(rows) - len(readings.time_s):
        where = f" at {site}" if site else ""
        remarks.notes.append(f"merged {counted(repeats, 'row')}{where} with a repeated time")
    times_ms = np.round(readings.time_s * 1000).astype("datetime64[ms]")
    index = pd.DatetimeIndex(times_ms, tz="UTC", name="time")
    frame = pd.DataFrame(readings.raw, index, list(QUANTITIES))
    for source in sources:
        if source.quantity in PER_INTERVAL and frame[source.quantity].count():
            frame[source.quantity] = per_interval(source, frame[source.quantity], site, remarks)
    return frame.dropna(axis="columns", how="all").dropna(how="all")
