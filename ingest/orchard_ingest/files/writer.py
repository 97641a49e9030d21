"""Print cleaned readings as CSV. pandas would take ten times as long over this many rows."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
import pandas as pd
import polars as pl

COLUMNS = ("time", "node", "quantity", "raw", "value", "flag")

_ROWS_AT_ONCE = 100_000


def write_flagged(frames: Iterable[pd.DataFrame], output: BinaryIO) -> None:
    """Write long frames under one header, which waits until the first frame has been made."""
    header = ",".join(COLUMNS).encode() + b"\n"
    for frame in frames:
        for part in in_parts(frame):
            output.write(header + _printable(part).write_csv(include_header=False).encode())
            header = b""
    output.write(header)
    output.flush()


def in_parts(frame: pd.DataFrame) -> list[pd.DataFrame]:
    """Runs of rows small enough to hold as text, or to report progress on."""
    return [frame.iloc[row : row + _ROWS_AT_ONCE] for row in range(0, len(frame), _ROWS_AT_ONCE)]


def _printable(frame: pd.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "time": _iso_times(pd.DatetimeIndex(frame["time"])),
            "node": _labels(frame["node"]),
            "quantity": _labels(frame["quantity"]),
            "raw": pl.Series(frame["raw"].to_numpy(float), nan_to_null=True),
            "value": pl.Series(frame["value"].to_numpy(float), nan_to_null=True),
            "flag": _labels(frame["flag"]),
        }
    )


def _iso_times(index: pd.DatetimeIndex) -> pl.Series:
    """Format each time once, though it stands on a row for each quantity."""
    times_ms = index.as_unit("ms").to_numpy("int64")
    is_new = np.diff(times_ms, prepend=times_ms[0] - 1) != 0
    texts = (
        pl.Series(times_ms[is_new]).cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    )
    return texts.gather(np.cumsum(is_new) - 1)


def _labels(column: pd.Series) -> pl.Series:
    labels = pd.Categorical(column)
    texts = pl.Series(list(labels.categories), dtype=pl.String)
    # A spreadsheet would run a name that starts like a formula.
    return texts.str.replace(r"^([-=+@\t\r])", "'$1").gather(labels.codes)
