"""Rows as InfluxDB points, and back.

`raw` and `cleaned` each have a float field for each quantity. `cleaned` holds usable values only,
and a text field QUANTITY_flag where a reading is, or once was, anything but good.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from orchard_core.errors import ServerError
from orchard_core.flags import FLAG_NAMES, Verdict
from orchard_core.quantities import QUANTITIES
from orchard_ingest.influx import Series, escape_tag
from orchard_ingest.stores.rows import Rows, blank_rows

RAW, CLEANED = "raw", "cleaned"
FLAG_FIELDS = [f"{quantity}_flag" for quantity in QUANTITIES]

Texts = NDArray[np.object_]

_VALUE_OPENINGS = [f"{quantity}=" for quantity in QUANTITIES]
_FLAG_TEXTS = np.array(
    [[f'{field}="{FLAG_NAMES.get(code, "")}"' for code in range(256)] for field in FLAG_FIELDS],
    object,
)
_FLAG_CODES = {name: code for code, name in FLAG_NAMES.items()}


def node_tags(nodes: Iterable[str]) -> Texts:
    return np.array([f",node={escape_tag(node)} " for node in nodes], object)


def raw_lines(tags: Texts, rows: Rows) -> bytes:
    return _lines(RAW, tags, rows, rows["raw"], ~np.isnan(rows["raw"]))


def as_cleaned(raw: bytes) -> bytes:
    """Good readings are the same in both measurements, so they are formatted only once."""
    return raw.replace(f"\n{RAW},".encode(), f"\n{CLEANED},".encode())


def cleaned_lines(tags: Texts, rows: Rows, old_flags: NDArray[np.uint8]) -> bytes:
    """Points merge with what is stored, so a flag that was written must be written over."""
    flagged = (rows["flag"] != Verdict.MISSING) & (np.fmax(rows["flag"], old_flags) > Verdict.GOOD)
    return _lines(CLEANED, tags, rows, rows["value"], np.c_[~np.isnan(rows["value"]), flagged])


def _lines(
    measurement: str,
    tags: Texts,
    rows: Rows,
    values: NDArray[np.float64],
    present: NDArray[np.bool_],
) -> bytes:
    """Each field of each row is a cell of text, empty where absent; one join makes the lines.

    A line break opens each line. Joining text is several times quicker than joining bytes.
    """
    kept = present.any(axis=1)
    fields = np.flatnonzero(present.any(axis=0))
    first_fields, width = present[kept].argmax(axis=1), len(fields) + 3
    cells = [f"\n{measurement}"] * (width * len(first_fields))
    cells[1::width] = tags[kept].tolist()
    for place, field in enumerate(fields, 2):
        if field < len(QUANTITIES):
            codes, texts = _distinct_texts(values[kept, field], _VALUE_OPENINGS[field])
        else:
            column = field - len(QUANTITIES)
            codes, texts = rows["flag"][kept, column].astype(int), _FLAG_TEXTS[column]
        forms = np.concatenate([texts, "," + texts, [""]])  # First in its line, later, or absent.
        chosen = np.where(present[kept, field], codes + len(texts) * (first_fields < field), -1)
        cells[place::width] = forms[chosen].tolist()
    codes, texts = _distinct_texts(rows["time_ms"][kept], " ")
    cells[width - 1 :: width] = texts[codes].tolist()
    return "".join(cells).encode()


def _distinct_texts(numbers: NDArray[Any], opening: str) -> tuple[NDArray[Any], Texts]:
    """Sensors repeat a few values, so each is formatted once. JSON's is the shortest exact text."""
    codes, distinct = pd.factorize(numbers)
    listed = msgspec.json.encode(distinct.tolist())[1:-1].decode()
    return codes, np.array((opening + listed.replace(",", f",{opening}")).split(","), object)


def rows_of(found: Sequence[Series]) -> Rows:
    """One node's `raw` and `cleaned` series, joined by time."""
    tables = {s.name: dict(zip(s.columns, zip(*s.values, strict=True), strict=True)) for s in found}
    times_ms = {name: np.array(table["time"], np.int64) for name, table in tables.items()}
    rows = blank_rows(np.unique(np.concatenate([np.empty(0, np.int64), *times_ms.values()])))
    for name, table in tables.items():
        places = rows["time_ms"].searchsorted(times_ms[name])
        for position, quantity in enumerate(QUANTITIES):
            if quantity in table:
                rows["raw" if name == RAW else "value"][places, position] = table[quantity]
        if name == CLEANED:
            rows["flag"][~np.isnan(rows["value"])] = Verdict.GOOD
            for position, field in enumerate(FLAG_FIELDS):
                texts = np.array(table.get(field, ()), object)
                flagged = np.flatnonzero(texts)
                rows["flag"][places[flagged], position] = list(map(_flag_code, texts[flagged]))
    return rows


def _flag_code(name: str) -> int:
    if name not in _FLAG_CODES:
        raise ServerError(f"InfluxDB holds the flag {name!r}, from a newer Orchardwatch. Upgrade.")
    return _FLAG_CODES[name]
