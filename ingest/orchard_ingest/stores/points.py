"""Rows as InfluxDB points, and back.

`raw` and `cleaned` each have a float field for each quantity. `cleaned` holds usable values only,
and a text field QUANTITY_flag where a reading is, or once was, anything but good.
"""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from orchard_core.errors import ServerError
from orchard_core.flags import FLAG_NAMES, Verdict
from orchard_core.quantities import QUANTITIES
from orchard_ingest.influx import Series
from orchard_ingest.stores.rows import Rows, blank_rows

RAW, CLEANED = "raw", "cleaned"
FLAG_FIELDS = [f"{quantity}_flag" for quantity in QUANTITIES]

_FIELD_TEMPLATES = [f"{name}=%b".encode() for name in QUANTITIES] + [
    f'{name}="%b"'.encode() for name in FLAG_FIELDS
]
_FLAG_TEXTS = np.array([FLAG_NAMES.get(code, "").encode() for code in range(256)], object)
_FLAG_CODES = {name: code for code, name in FLAG_NAMES.items()}


def raw_lines(tags: NDArray[np.object_], rows: Rows) -> bytes:
    """`tags` holds each row's escaped node tag, as bytes."""
    return _lines(RAW, tags, rows, rows["raw"], ~np.isnan(rows["raw"]))


def as_cleaned_lines(good_raw_lines: bytes) -> bytes:
    """Most readings are good, and need formatting only once. An escaped tag can't match."""
    return good_raw_lines.replace(f"{RAW},node=".encode(), f"{CLEANED},node=".encode())


def cleaned_lines(tags: NDArray[np.object_], rows: Rows, old_flags: NDArray[np.uint8]) -> bytes:
    """Points merge with what is stored, so a flag that was written must be written over."""
    flagged = (rows["flag"] != Verdict.MISSING) & (np.fmax(rows["flag"], old_flags) > Verdict.GOOD)
    return _lines(CLEANED, tags, rows, rows["value"], np.c_[~np.isnan(rows["value"]), flagged])


def _lines(
    measurement: str,
    tags: NDArray[np.object_],
    rows: Rows,
    values: NDArray[np.float64],
    present: NDArray[np.bool_],
) -> bytes:
    """Rows with the same fields share a template, which one `%` fills for them all."""
    shapes = present @ (1 << np.arange(present.shape[1]))
    parts = []
    for shape in np.unique(shapes[shapes > 0]):
        picked = np.flatnonzero(shapes == shape)
        fields = np.flatnonzero(present[picked[0]])
        width = len(fields) + 2
        cells: list[bytes] = [b""] * (width * len(picked))
        cells[::width] = tags[picked].tolist()
        for place, field in enumerate(fields, 1):
            if field < len(QUANTITIES):
                cells[place::width] = _texts(values[picked, field].tolist())
            else:
                flags = rows["flag"][picked, field - len(QUANTITIES)]
                cells[place::width] = _FLAG_TEXTS[flags].tolist()
        cells[width - 1 :: width] = _texts(rows["time_ms"][picked].tolist())
        template = b"%b,node=%%b %b %%b\n" % (
            measurement.encode(),
            b",".join(_FIELD_TEMPLATES[field] for field in fields),
        )
        parts.append(template * len(picked) % tuple(cells))
    return b"".join(parts)


def _texts(numbers: list[float]) -> list[bytes]:
    """The shortest exact text of each number, several times quicker than `repr`."""
    return msgspec.json.encode(numbers)[1:-1].split(b",")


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
