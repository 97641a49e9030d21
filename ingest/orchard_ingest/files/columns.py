"""Decide which column holds which quantity, and for which site."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection

import numpy as np
import polars as pl
from numpy.typing import NDArray

from orchard_core.errors import InputError
from orchard_core.quantities import QUANTITIES
from orchard_ingest.files.hints import NO_COLUMN, Hints
from orchard_ingest.files.remarks import Remarks
from orchard_ingest.files.table import Table
from orchard_ingest.files.vocabulary import SITE_NAMES, fold, meaning_of

Choice = dict[str, int]  # Quantity -> column.

MAX_SITES = 100_000


def choose_columns(
    table: Table, taken: Collection[int], hints: Hints, remarks: Remarks
) -> dict[str, Choice]:
    """The columns of each sensor that the header names, or of the one sensor ""."""
    chosen = {
        quantity: table.find(name)
        for quantity, name in hints.columns.items()
        if quantity in QUANTITIES and name.lower() != NO_COLUMN
    }
    rivals = _candidates(table, {*taken, *chosen.values()}, hints, remarks)
    sensors = _by_station(table, rivals) or _by_number(table, rivals) or {"": rivals}
    choices = {
        sensor: {q: _pick(table, q, columns, remarks) for q, columns in found.items()} | chosen
        for sensor, found in sensors.items()
    }
    if not any(choices.values()):
        raise InputError(
            "found no column of weather readings. Name one, as in --column air_temp_c=NAME, "
            f"from {table.listing()}."
        )
    for quantity in ("air_temp_c", "humidity_pct"):
        if quantity not in {*rivals, *hints.columns}:
            remarks.notes.append(f"no column was taken for {quantity} (--column {quantity}=NAME)")
    return choices


def _candidates(
    table: Table, taken: Collection[int], hints: Hints, remarks: Remarks
) -> dict[str, list[int]]:
    readings: dict[str, list[int]] = defaultdict(list)
    extremes: dict[str, list[int]] = defaultdict(list)
    for column, name in enumerate(table.names):
        meaning = meaning_of(name)
        if not meaning or column in taken or meaning.quantity in hints.columns:
            continue
        if table.columns[column].str.contains(r"(?i)\d|^(wet|dry|true|false|yes|no)$").any():
            (extremes if meaning.is_extreme else readings)[meaning.quantity].append(column)
    for quantity in sorted(extremes.keys() - readings.keys()):
        remarks.notes.append(
            f"{quantity} left out: {table.listing(extremes[quantity])} hold only highs or lows "
            f"(--column {quantity}=NUMBER)"
        )
    return readings


def _best(table: Table, columns: list[int]) -> list[int]:
    ranks = {column: found.rank for column in columns if (found := meaning_of(table.names[column]))}
    return [column for column, rank in ranks.items() if rank == max(ranks.values())]


def _pick(table: Table, quantity: str, columns: list[int], remarks: Remarks) -> int:
    first, *tied = _best(table, columns)
    if any(not table.columns[column].equals(table.columns[first]) for column in tied):
        if quantity != "soil_temp_c":
            raise InputError(
                f"{quantity} could be {table.listing([first, *tied])}. "
                f"Choose with --column {quantity}=NUMBER, or ={NO_COLUMN}."
            )
        # Probes at several depths are usual, and no disease model rests on them.
        first = min(first, *tied, key=lambda column: _numbers_in(table.names[column]))
    if others := [column for column in columns if column != first]:
        remarks.notes.append(
            f"not used for {quantity}: {table.listing(others)} (--column {quantity}=NUMBER)"
        )
    return first


def _numbers_in(name: str) -> list[int]:
    return [int(word) for word in fold(name).split() if word.isdecimal()]


def _by_station(table: Table, rivals: dict[str, list[int]]) -> dict[str, dict[str, list[int]]]:
    """Agrometeo puts the station before every name: "CHANGINS - Humidité moy. (%)"."""
    stations: dict[str, dict[str, list[int]]] = defaultdict(dict)
    for quantity, columns in rivals.items():
        for column in columns:
            station, _, rest = table.names[column].replace(" – ", " - ").partition(" - ")
            if meaning_of(station) or not meaning_of(rest):
                return {}
            stations[station].setdefault(quantity, []).append(column)
    # "Ch: 1 - Temperature" beside "Ch: 2 - RH" is one logger's channels.
    is_whole = len(stations) == 1 or all(
        "air_temp_c" in found and not re.match(r"(ch|channel|kanal|voie) \d", fold(station))
        for station, found in stations.items()
    )
    return stations if is_whole else {}


def _by_number(table: Table, rivals: dict[str, list[int]]) -> dict[str, dict[str, list[int]]]:
    """Temperature and humidity in matching pairs, such as T_S01, RH_S01, T_S02 and RH_S02."""
    pairs = {}
    for quantity in ("air_temp_c", "humidity_pct"):
        columns = _best(table, rivals.get(quantity, []))
        words = [re.findall(r"[^\W_]+", table.names[column]) for column in columns]
        labels = ["-".join(w for w in own if not all(w in each for each in words)) for own in words]
        labels = [
            re.sub(r"(?i)^(?:[a-z]{0,3}(?:temp|hum)[a-z]*|rh|t)(?=\d)", "", x) for x in labels
        ]
        pairs[quantity] = dict(zip(labels, columns, strict=True))
        if len(columns) < 2 or len(pairs[quantity]) < len(columns) or not all(labels):
            return {}
    if pairs["air_temp_c"].keys() != pairs["humidity_pct"].keys():
        return {}
    return {
        label: rivals | {quantity: [columns[label]] for quantity, columns in pairs.items()}
        for label in sorted(pairs["air_temp_c"])
    }


def find_site_column(table: Table, wanted: str | None) -> int | None:
    if wanted:
        return None if wanted.lower() == NO_COLUMN else table.find(wanted)
    found = [
        column
        for pattern in SITE_NAMES
        for column, name in enumerate(table.names)
        if pattern.search(fold(name)) and table.columns[column].count()
    ]
    # A file may name one kind of logger and several places, or the reverse.
    return max(found, key=lambda n: table.columns[n].drop_nulls().n_unique(), default=None)


def rows_by_site(cells: pl.Series, *, exact: bool) -> dict[str, NDArray[np.uint32]]:
    """Each site's rows. Unless `exact`, names that differ only in case or a final dot are one."""
    cells = cells.forward_fill().backward_fill().fill_null("").alias("site")
    spellings = cells.value_counts().sort("count", "site", descending=[True, False])["site"]
    if len(spellings) > MAX_SITES:
        raise InputError(f"it names over {MAX_SITES:,} sites. Try --column site={NO_COLUMN}.")
    usual: dict[str, str] = {}
    names = {}
    for spelling in spellings:
        # The apostrophe is what keeps a spreadsheet from running a name as a formula.
        name = re.sub(r"^'(?=[-=+@])|(?<=\d)\.0$", "", unicodedata.normalize("NFKC", spelling))
        name = "".join(letter if letter.isprintable() else " " for letter in name).strip()
        names[spelling] = usual.setdefault(name if exact else name.casefold().rstrip("."), name)
    groups = cells.replace(names).to_frame().with_row_index().group_by("site").agg("index")
    groups = groups.sort("site")
    return {
        name: rows.to_numpy() for name, rows in zip(groups["site"], groups["index"], strict=True)
    }
