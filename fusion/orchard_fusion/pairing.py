"""Stretches of real weather for the simulated pairing of photos that came without any."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from orchard_agronomy.suitability import suitability
from orchard_core.errors import InputError
from orchard_fusion.alignment import hourly_table
from orchard_fusion.arrays import Floats
from orchard_models.examples import WeatherPool
from orchard_models.spec import WINDOW_HOURS, WINDOW_QUANTITIES

if TYPE_CHECKING:
    import pandas as pd

STEP_HOURS = 13  # Not a whole day, so that windows end at every hour of the day.
LEAST_MEAN_TEMP_C = 8.0  # In colder weeks an apple tree has no leaves to photograph.
LEAST_KNOWN_SHARE = 0.8
NEUTRAL_SUITABILITY = 0.5  # For a disease whose needs are not known.
SUITABILITY_COLUMNS = [
    WINDOW_QUANTITIES.index(name)
    for name in ("air_temp_c", "humidity_pct", "rain_mm", "leaf_wet_pct")
]


def weather_pool(records: Iterable["pd.DataFrame"], diseases: Sequence[str]) -> WeatherPool:
    """Every growing-season window in the cleaned records, and how well it suits each disease."""
    windows = [
        window
        for table in map(hourly_table, records)
        for start in range(0, len(table.values) - WINDOW_HOURS + 1, STEP_HOURS)
        if _in_season(window := table.values[start : start + WINDOW_HOURS])
    ]
    if not windows:
        raise InputError(
            "The weather holds no 21 days of temperature and humidity from a growing season."
        )
    scores = [[_suitability(disease, window) for disease in diseases] for window in windows]
    return WeatherPool(np.stack(windows), np.array(scores, np.float32))


def recorded_quantities(windows: Iterable[Floats]) -> tuple[str, ...]:
    """The quantities that some window holds a real reading of."""
    recorded = np.zeros(len(WINDOW_QUANTITIES), bool)
    for window in windows:
        recorded |= np.isfinite(window).any(0)
    return tuple(name for name, seen in zip(WINDOW_QUANTITIES, recorded, strict=True) if seen)


def _in_season(window: Floats) -> bool:
    temp_and_humidity = window[:, SUITABILITY_COLUMNS[:2]]
    known = np.isfinite(temp_and_humidity).all(1)
    return bool(
        known.mean() >= LEAST_KNOWN_SHARE
        and temp_and_humidity[known, 0].mean() >= LEAST_MEAN_TEMP_C
    )


def _suitability(disease: str, window: Floats) -> float:
    score = suitability(disease, *window[:, SUITABILITY_COLUMNS].T.astype(float))
    return NEUTRAL_SUITABILITY if score is None else score
