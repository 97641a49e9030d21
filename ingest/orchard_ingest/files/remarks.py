"""What the reader tells the user about a file."""

from dataclasses import dataclass, field

import polars as pl


@dataclass
class Remarks:
    notes: list[str] = field(default_factory=list)  # What was taken for what, and why.
    losses: list[str] = field(default_factory=list)  # Readings that could not be read.


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_of(where: pl.Series, lines: pl.Series, cells: pl.Series) -> str:
    """Point at the first cell for which `where` holds."""
    row = where.arg_true()[0]
    return f"line {lines[row]}: {(cells[row] or '')[:40]!r}"
