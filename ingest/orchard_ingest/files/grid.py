"""A file's bytes as grids of text cells: one for a text file, one for each sheet of a workbook."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from orchard_core.errors import InputError
from orchard_core.text import decode_text

MAX_BYTES = 1_000_000_000
MAX_COLUMNS = 1_000
HEAD_ROWS = 300  # The header is looked for in these rows.

_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SEPARATORS = "\t;|,"  # The comma is last, as it may be a decimal mark.
_NUMBER_CELL = re.compile(rf"(?:^|[{_SEPARATORS}]) *-?\d+(?:\.\d+)? *(?:$|[{_SEPARATORS}])")
_TOKEN = re.compile(r"\S*\d:\d\d ?[AaPp][Mm]?\b|\S+")
_DATE_THEN_CLOCK = re.compile(r"(?<=\d)\t(?=\d\d?:\d\d)")


@dataclass(frozen=True)
class Grid:
    """Row i of `cells` is line i + 1 of the file. Cells are stripped, and null when empty."""

    sheet: str
    cells: pl.DataFrame


def read_grids(path: Path) -> Iterator[Grid]:
    with path.open("rb") as file:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than {MAX_BYTES // 10**6:,} MB. Split it by year.")
        content = file.read(MAX_BYTES)
    if content.startswith(_WORKBOOK_MARKS):
        return _sheets(content)
    text = decode_text(content)
    if text is None:
        raise InputError("it is neither a text table nor a workbook. Export it as CSV.")
    del content
    # A power cut leaves runs of NUL on a logger's card.
    text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise InputError("it is empty.")
    return iter([Grid("", _tidy(_split_text(text)))])


def _tidy(cells: pl.DataFrame) -> pl.DataFrame:
    stripped = pl.all().str.strip_chars()
    return cells.select(pl.when(stripped != "").then(stripped))


def _blank_schema(width: int, spare: int = 0) -> dict[str, type[pl.String]]:
    if width > MAX_COLUMNS:
        raise InputError(f"it has more than {MAX_COLUMNS:,} columns. Keep those that you need.")
    return {str(number): pl.String for number in range(max(width + spare, 1))}


def _sheets(content: bytes) -> Iterator[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in book.sheet_names:
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            schema = _blank_schema(len(rows[0]) if rows else 0)
            texts = [[_cell_text(cell) for cell in column] for column in zip(*rows, strict=True)]
            yield Grid(name, _tidy(pl.DataFrame(texts or None, schema, orient="col")))
    except CalamineError as error:
        raise InputError(f"it is not a readable workbook ({error}). Save it as CSV.") from None


def _cell_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _split_text(text: str) -> pl.DataFrame:
    head = text[:2_000_000].split("\n")[: 2 * HEAD_ROWS]
    separator = _find_separator(head)
    if separator is None:
        separator, text = "\t", _spaces_to_tabs(text.split("\n"))
        head = text.split("\n", 2 * HEAD_ROWS)[:-1] or [text]
    if '"' in text:
        text = _mend_quotes(text, separator)
    width = max(len(_cells_of(line, separator)) for line in head)
    return pl.read_csv(
        text.encode(),
        has_header=False,
        separator=separator,
        schema=_blank_schema(width, spare=1),  # It shows rows with more cells than the header.
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )


def _cells_of(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        raise InputError("it has a cell too long for a table of readings.") from None


def _rows_of_numbers(lines: Iterable[str]) -> list[str]:
    return [line for line in lines if len(re.findall(r"\d+", line[:500])) > 1]


def _find_separator(head: Sequence[str]) -> str | None:
    """The mark that splits the data rows and at least one row of words. None means spaces."""
    bare = [re.sub(r'"[^"]*"', "q", line) for line in head]
    data = [re.sub(r'"[^"]*"', "q", line) for line in _rows_of_numbers(head)]
    data = data[len(data) // 2 :] or bare
    wordy = [line for line in bare if not _NUMBER_CELL.search(line)]
    for separator in _SEPARATORS:
        in_data = sum(separator in line for line in data) * 2 >= len(data)
        if in_data and any(separator in line for line in wordy):
            return separator
    return None


def _mend_quotes(text: str, separator: str) -> str:
    """Put each row on one well-quoted line, so that a torn line can't swallow the next ones."""
    cell = rf'(?:"(?:[^"]|"")*"|[^"{separator}]*)'
    whole_row = rf"^{cell}(?:[{separator}]{cell})*$"
    if pl.Series(text.split("\n")).str.contains(whole_row).all():
        return text
    broken_cell = (
        rf'(?m)(?<![^{separator}\n])"(?:[^"\n]|"")*\n(?:[^"]|""){{0,999}}"(?=[{separator}]|$)'
    )
    lines = re.sub(broken_cell, lambda cell: cell[0].replace("\n", " "), text).split("\n")
    for row in (~pl.Series(lines).str.contains(whole_row)).arg_true():
        cells = _cells_of(lines[row], separator)
        lines[row] = separator.join('"' + cell.replace('"', "") + '"' for cell in cells)
    return "\n".join(lines)


def _spaces_to_tabs(lines: list[str]) -> str:
    """Rewrite a table whose columns are set apart by spaces, in fixed widths or not."""
    rows = [_TOKEN.findall(line) for line in lines]
    sample = _rows_of_numbers(lines[: 2 * HEAD_ROWS])
    widths = Counter(len(_TOKEN.findall(line)) for line in sample[len(sample) // 2 :])
    width = max(widths, key=widths.__getitem__, default=0)
    full = [line for line in sample if len(_TOKEN.findall(line)) == width and _is_data(line)]
    if not full:
        return "\n".join(map("\t".join, rows))
    heading = lines[: lines.index(full[0])]
    if "  " in full[0].strip():
        spans = _column_spans(full[0], heading)
        rows = [
            row if len(row) == width and _is_data(line) else _by_position(line, spans)
            for row, line in zip(rows, lines, strict=True)
        ]
    text = "\n".join(map("\t".join, rows))
    header_widths = {len(row) for row in rows[: len(heading)]}
    if width not in header_widths and width - 1 in header_widths:
        return _DATE_THEN_CLOCK.sub(" ", text)  # One name stands over both date and clock.
    return text


def _is_data(line: str) -> bool:
    return line.lstrip(' "')[:1].isdigit()


def _column_spans(row: str, heading: Sequence[str]) -> list[tuple[int, int]]:
    """Columns end where their values end, unless the names start where the values start."""
    starts, ends = zip(*(token.span() for token in _TOKEN.finditer(row)), strict=True)
    if any(set(starts) <= {word.start() for word in _TOKEN.finditer(line)} for line in heading):
        return list(itertools.pairwise([*starts, 2 * len(row)]))
    return list(itertools.pairwise([0, *ends]))


def _by_position(line: str, spans: Sequence[tuple[int, int]]) -> list[str]:
    """Give each word to the column that it stands over, or nearest to."""
    words: list[list[str]] = [[] for _ in spans]
    for token in _TOKEN.finditer(line):
        overlaps = [min(end, token.end()) - max(start, token.start()) for start, end in spans]
        words[overlaps.index(max(overlaps))].append(token[0])
    return [" ".join(column) for column in words]
