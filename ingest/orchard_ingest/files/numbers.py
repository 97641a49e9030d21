"""Cells as numbers, however they were typed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from orchard_ingest.cleaning.arrays import Floats

_TYPED = re.compile(
    r"(?P<sign>[-+(]?) ?(?P<digits>[.,]?\d(?:[\d.,]|[ '’](?=\d{3}))*)(?P<power>e[-+]?\d+)?"
    r"(?P<after>[-)]?) ?(?P<unit>[%°a-z][%°a-z/ ]{0,9})?",
    re.IGNORECASE | re.ASCII,
)
_STATES = {"true": 1.0, "wet": 1.0, "yes": 1.0, "false": 0.0, "dry": 0.0, "no": 0.0}
_HAS_DIGIT = r"^[^#]*\d"  # Not "#DIV/0!", which only says that there is no value.


class Numbers(NamedTuple):
    values: Floats  # NaN where there is none.
    unit: str  # As typed beside the numbers.
    unreadable: pl.Series  # Cells with digits that make no number.


def decimal_mark(columns: Iterable[pl.Series]) -> str:
    """A comma if any number has one that can't be a mark between thousands."""
    decimal_comma = r",(\d{1,2}|\d{4,})(\D*$|[eE])|^\D?0,\d|\d\.\d{3},\d|\d{4},\d"
    return "," if any(cells.str.contains(decimal_comma).any() for cells in columns) else "."


def parse_numbers(cells: pl.Series, *, thousands: str = "", states: bool = False) -> Numbers:
    """Parse a column.

    `thousands` is the mark that groups digits, for a quantity large enough to have one. With
    `states`, words such as wet and dry count as 1 and 0.
    """
    values = cells.cast(pl.Float64, strict=False)
    odd = values.is_null() & cells.is_not_null()
    if thousands == ".":
        odd |= cells.str.contains(r"^\d{1,3}\.\d{3}$").fill_null(False)
    unit = ""
    if odd.any():
        typed = {cell: _parse_typed(cell, thousands) for cell in cells.filter(odd).unique().sort()}
        units = Counter(found[1] for found in typed.values() if found and found[1])
        # A letter after just a few numbers is a remark, or another unit than the column's.
        if units and odd.sum() * 2 >= values.is_not_null().sum():
            unit = units.most_common(1)[0][0]
        known = {
            cell: found[0] for cell, found in typed.items() if found and found[1] in ("", unit)
        }
        if states:
            known |= {cell: _STATES[cell.lower()] for cell in typed if cell.lower() in _STATES}
        retyped = cells.replace_strict(known, default=None, return_dtype=pl.Float64)
        values = retyped.zip_with(odd, values)
        odd = values.is_null() & cells.str.contains(_HAS_DIGIT).fill_null(False)
    array = values.to_numpy()
    return Numbers(np.where(np.isfinite(array), array, np.nan), unit, odd)


def _parse_typed(cell: str, thousands: str) -> tuple[float, str] | None:
    text = unicodedata.normalize("NFKC", cell[:60].replace("º", "°"))
    match = _TYPED.fullmatch(text.replace("−", "-").replace("–", "-").lstrip("'"))
    if not match or (match["sign"] == "(") != (match["after"] == ")"):
        return None
    digits = re.sub(r"[ '’]", "", match["digits"])
    if "." in digits and "," in digits:
        thousands = min(".,", key=digits.rindex)
    if thousands and not match["power"]:
        digits = re.sub(rf"(?<=\d)[{thousands}](?=\d{{3}}(?!\d))", "", digits)
    try:
        value = float(digits.replace(",", ".") + (match["power"] or ""))
    except ValueError:
        return None
    is_negative = match["sign"] == "-" or match["after"]
    return -value if is_negative else value, match["unit"] or ""
