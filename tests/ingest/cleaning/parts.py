"""Simulated sound weather, and a short way to ask what cleaning makes of it."""

import numpy as np
import pandas as pd

from orchard_ingest.cleaning.frames import clean_frame
from tests.stream_data import weather

DAY = 144


def sound(days=4, step_s=600, seed=0):
    return weather(days * 86_400 // step_s, seed, faulty=False, step_s=step_s)


def frame(step="10min", **columns):
    wide = pd.DataFrame(columns, dtype=float)
    return wide.set_index(pd.date_range("2024-06-01", periods=len(wide), freq=step, tz="UTC"))


def noisy(level, count, sigma=0.1, seed=0):
    return (level + np.random.default_rng(seed).normal(0, sigma, count)).round(2)


def changed(wide, quantity, rows, *, by=0.0, to=None):
    values = wide[quantity].to_numpy(copy=True)
    values[rows] = values[rows] + by if to is None else to
    return wide.assign(**{quantity: values})


def rows_of(wide, quantity, rule="robust"):
    long = clean_frame(wide, rule=rule)
    return long[long["quantity"] == quantity].set_index("time")


def rejected(wide, quantity, rule="robust"):
    """Row number -> the reason, for each reading that is not good."""
    flags = rows_of(wide, quantity, rule)["flag"].reindex(wide.index).astype(object)
    sent = wide[quantity].notna()
    return {
        row: flag.partition("+")[0]
        for row, flag in enumerate(flags)
        if flag != "good" and sent.iloc[row]
    }


def all_as(reason, rows):
    return dict.fromkeys(rows, reason)
