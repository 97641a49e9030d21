"""Find the table in a grid: its header among titles and unit rows, and its rows of data."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from orchard_core.errors import InputError
from orchard_ingest.files.grid import HEAD_ROWS, Grid, read_grids
from orchard_ingest.files.hints import Hints
from orchard_ingest.files.vocabulary import SITE_NAMES, TIME_NAME, fold, meaning_of

Row = Sequence[str | None]

_MAX_HEADER_ROWS = 5
_MAX_LONG_QUANTITIES = 200
_NUMBER = re.compile(r"[-+−(]?[.,]?\d[\d.,\s]*(?:[eE][-+]?\d+)?[-)]?")
_STAMP = re.compile(r"\d[-/.]\w{1,4}[-/.]\d|(?<![-+\d])\d\d?[:h]\d\d|^\d{8}[-T_]\d|\b(19|20)\d\d$")
_LONG_NAMES = ("quantity", "variable", "parameter", "parametre", "measurement", "field")
_LONG_VALUES = ("raw", "value", "valeur", "wert", "messwert")  # Ours has two: `raw` is read.


@dataclass(frozen=True)
class Table:
    names: list[str]
    columns: list[pl.Series]
    lines: pl.Series  # Each row's line in the file.
    overlong: pl.Series  # Rows with more numbers than the header has names.
    sheet: str = ""

    def label(self, column: int) -> str:
        return f'"{self.names[column]}"' if self.names[column] else f"column {column + 1}"

    def find(self, wanted: str) -> int:
        """The column that a user means by a number, a name or the start of just one name."""
        if wanted.isdecimal() and 0 < int(wanted) <= len(self.names):
            return int(wanted) - 1
        for found in (
            [n for n, name in enumerate(self.names) if name == wanted],
            [n for n, name in enumerate(self.names) if fold(name) == fold(wanted)],
            [n for n, name in enumerate(self.names) if fold(name).startswith(fold(wanted))],
        ):
            if len(found) == 1:
                return found[0]
        raise InputError(
            f'no single column is called "{wanted}". Give --column one of {self.listing()}.'
        )

    def listing(self, columns: Sequence[int] | None = None) -> str:
        chosen = columns or [n for n, name in enumerate(self.names) if name][:40]
        return ", ".join(f'{n + 1} "{self.names[n][:80]}"' for n in chosen)


def read_table(path: Path, hints: Hints) -> Table:
    """The file's table; in a workbook, that of the one sheet which holds weather."""
    tables, sheets = [], []
    for grid in read_grids(path):
        sheets.append(grid.sheet)
        if hints.sheet in (None, grid.sheet) and (table := _table_in(grid)):
            tables.append(_widened(table))
    if hints.sheet not in (None, *sheets):
        raise InputError(f'it has no sheet "{hints.sheet}". Give --sheet one of {sheets}.')
    if not tables:
        raise InputError(
            "found no row of column names with readings below it. It needs a first line such as "
            '"time,air_temp_c,humidity_pct", then a row for each time.'
        )
    tables = [table for table in tables if any(map(meaning_of, table.names))] or tables
    if len(tables) > 1:
        names = ", ".join(f'"{table.sheet}"' for table in tables)
        raise InputError(f"the sheets {names} all hold readings. Choose one with --sheet.")
    return tables[0]


def _is_data(row: Row) -> bool:
    cells = [cell[:100] for cell in row if cell]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    stamps = [cell for cell in cells if _STAMP.search(cell) and not _NUMBER.fullmatch(cell)]
    if any(numbers or stamp[0].isdigit() for stamp in stamps):
        return True
    return numbers > 1 and 4 * numbers >= len(cells)


def _headers(rows: Sequence[Row]) -> Iterator[tuple[list[str], Row, int]]:
    """Each way to read a header: the names, their top row, and the first row of data."""
    block: list[Row] = []
    for number, row in enumerate(rows):
        if _is_data(row):
            for height in range(1, min(len(block), _MAX_HEADER_ROWS) + 1):
                top, *below = block[-height:]
                yield _joined([top, *below]), top, number
                if below:  # A merged cell names all the columns under it.
                    spread = pl.Series(top, dtype=pl.String).forward_fill()
                    under = [
                        a if b or c else None for a, b, c in zip(spread, top, below[0], strict=True)
                    ]
                    yield _joined([under, *below]), top, number
            block = []
        elif any(row[1:]):
            block.append(row)


def _joined(rows: Sequence[Row]) -> list[str]:
    columns = zip(*rows, strict=True)
    parts = ([cell for cell in column if cell and cell.strip("-")] for column in columns)
    return [" ".join(" ".join(cells).split()) for cells in parts]


def _score(names: Sequence[str]) -> float:
    """A point for the time and for each quantity; half of one where columns tie for it."""
    ranks = defaultdict(list)
    for meaning in filter(None, map(meaning_of, names)):
        if not meaning.is_extreme:
            ranks[meaning.quantity].append(meaning.rank)
    has_time = any(TIME_NAME.search(fold(name)) for name in names)
    return has_time + sum(1 if all_.count(max(all_)) == 1 else 0.5 for all_ in ranks.values())


def _table_in(grid: Grid) -> Table | None:
    headers = list(_headers(grid.cells.head(HEAD_ROWS).rows()))
    if not headers:
        return None
    names, top, first = max(headers, key=lambda header: _score(header[0]))
    body = grid.cells.with_row_index("line", offset=1).slice(first)
    body = body.filter(pl.any_horizontal(pl.exclude("line").is_not_null()))
    lines, *columns = body.get_columns()
    _refuse_other_headers(body, top)
    width = max((n + 1 for n, name in enumerate(names) if name), default=len(names))
    overlong = pl.repeat(False, len(lines), eager=True)
    if not grid.sheet and width < len(columns):
        overlong = columns[width].str.contains(r"^-?[\d.]+$").fill_null(False)
    if overlong.sum() * 2 > len(lines):
        raise InputError(
            f"line {lines.filter(overlong)[0]} has more values than the header has names. Name "
            "every column, and use semicolons between columns if the numbers have decimal commas."
        )
    return Table(names[:width], columns[:width], lines, overlong, grid.sheet)


def _refuse_other_headers(body: pl.DataFrame, header: Row) -> None:
    """Downloads joined end to end repeat the header, which is fine unless its columns moved."""
    names = [name for name in header if name and (meaning_of(name) or TIME_NAME.search(fold(name)))]
    repeats = body.filter(pl.sum_horizontal(pl.exclude("line").is_in(names)) > 1)
    for line, *row in repeats.iter_rows():
        if any(old in names and old != new for old, new in zip(header, row, strict=True)):
            raise InputError(
                f"line {line} starts a table with other columns. Split the file there."
            )


def _widened(table: Table) -> Table:
    """Turn rows of time, quantity and value, as `orchard clean` prints, into columns."""
    folded = [fold(name) for name in table.names]
    name_at = next((folded.index(name) for name in _LONG_NAMES if name in folded), None)
    value_at = next((folded.index(name) for name in _LONG_VALUES if name in folded), None)
    if name_at is None or value_at is None:
        return table
    keys = [
        str(n)
        for n, name in enumerate(folded)
        if any(pattern.search(name) for pattern in (TIME_NAME, *SITE_NAMES))
    ]
    quantity = table.columns[name_at]
    unit_at = next(
        (n for n, name in enumerate(folded) if name in ("unit", "unite", "einheit")), None
    )
    if unit_at is not None:
        quantity = quantity + (" " + table.columns[unit_at]).fill_null("")
    rows = pl.DataFrame(table.columns).select(
        *keys, line=table.lines, name=quantity, cell=table.columns[value_at], long=table.overlong
    )
    rows = rows.drop_nulls(["name", "cell"]).filter(pl.col("name") != table.names[name_at])
    names = rows["name"].unique().sort().head(_MAX_LONG_QUANTITIES).to_list()
    repeat = pl.int_range(pl.len()).over(*keys, "name").alias("repeat")
    wide = rows.group_by(*keys, repeat, maintain_order=True).agg(
        pl.col("line").first(),
        pl.col("long").any(),
        *(
            pl.col("cell").filter(pl.col("name") == name).first().alias(f"={name}")
            for name in names
        ),
    )
    columns = wide.drop("repeat", "line", "long").get_columns()
    key_names = [table.names[int(key)] for key in keys]
    return Table(key_names + names, columns, wide["line"], wide["long"], table.sheet)
