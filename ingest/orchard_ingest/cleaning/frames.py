"""Cleaning for callers who hold pandas frames."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from orchard_core.flags import FLAG_NAMES
from orchard_core.quantities import QUANTITIES
from orchard_ingest.cleaning.arrays import Cleaned, Readings, Rule, Times, to_ms
from orchard_ingest.cleaning.judge import clean_arrays
from orchard_ingest.cleaning.repeats import settle
from orchard_ingest.cleaning.review import complete

_FLAG_POSITION = np.zeros(256, np.int8)
_FLAG_POSITION[list(FLAG_NAMES)] = range(len(FLAG_NAMES))


def clean_frame(wide: pd.DataFrame, node: str = "", rule: Rule = "robust") -> pd.DataFrame:
    """Clean one node's raw readings, in any order, into the rows of `to_long`."""
    return to_long(complete(clean_arrays(*to_readings(wide), rule), rule), [node])


def clean_wide(wide: pd.DataFrame, rule: Rule = "robust") -> pd.DataFrame:
    """Only the good and the filled values of `clean_frame`, a column for each quantity."""
    return to_wide(complete(clean_arrays(*to_readings(wide), rule), rule))


def to_readings(wide: pd.DataFrame) -> Readings:
    """A wide frame as the settled readings of node 0."""
    time_s = pd.DatetimeIndex(wide.index).as_unit("ms").to_numpy("int64") / 1000
    raw = wide.reindex(columns=list(QUANTITIES)).to_numpy(float)
    return settle(np.zeros(len(wide), np.int64), time_s, raw)


def to_long(cleaned: Cleaned, names: Sequence[str]) -> pd.DataFrame:
    """Rows of time, node, quantity, raw, value and flag; `names[n]` is the name of node n.

    A quantity has no row where nothing came and nothing was filled in.
    """
    rows, columns = np.nonzero(cleaned.flag)
    flags = _FLAG_POSITION[cleaned.flag[rows, columns]]
    return pd.DataFrame(
        {
            "time": _index(cleaned.time_s)[rows],
            "node": pd.Categorical.from_codes(cleaned.node[rows], pd.Index(list(names))),
            "quantity": pd.Categorical.from_codes(columns, pd.Index(list(QUANTITIES))),
            "raw": cleaned.raw[rows, columns],
            "value": cleaned.value[rows, columns],
            "flag": pd.Categorical.from_codes(flags, pd.Index(list(FLAG_NAMES.values()))),
        },
        copy=False,
    )


def to_wide(cleaned: Cleaned) -> pd.DataFrame:
    """One node's good and filled values, with a column for each quantity that it sent."""
    rows = cleaned.flag.any(axis=1)
    columns = zip(QUANTITIES, cleaned.value.T, cleaned.flag.T, strict=True)
    values = {quantity: value[rows] for quantity, value, flag in columns if flag.any()}
    return pd.DataFrame(values, _index(cleaned.time_s[rows]), copy=False)


def _index(time_s: Times) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(to_ms(time_s).view("datetime64[ms]"), tz="UTC", name="time")
