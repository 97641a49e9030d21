"""Turns cleaned readings into the hours that the infection models take."""

import math
from datetime import UTC

import numpy as np
import pandas as pd

from orchard_agronomy.events import Season
from orchard_agronomy.season import Site, assess_season
from orchard_agronomy.weather import HourlyWeather
from orchard_agronomy.wetness import leaf_wetness
from orchard_core.flags import FLAG_NAMES, Fill

_HOUR_MS = 3_600_000
_GUESSED = [name for flag, name in FLAG_NAMES.items() if flag & Fill.DAILY_CYCLE]


def by_hour(flagged: pd.DataFrame) -> pd.DataFrame:
    """One node's long frame as means, rain's sum and the lowest temperature, by hour's beginning.

    Long gaps that cleaning filled from the daily cycle are unknown again: a usual day's humidity
    would hide the rain that fell unseen.
    """
    if flagged.empty:
        return no_hours()
    # A season has 150,000 rows, so all quantities are summed at once: a cell is one's hour.
    hours = pd.DatetimeIndex(flagged["time"]).as_unit("ms").asi8 // _HOUR_MS
    quantities, flags = flagged["quantity"].cat, flagged["flag"].cat
    codes, values = quantities.codes.to_numpy(np.intp), flagged["value"].to_numpy(float)
    used = ~np.isnan(values) & ~flags.categories.isin(_GUESSED).take(flags.codes)
    length = hours[-1] - hours[0] + 1
    cells = codes * length + (hours - hours[0])
    shape = len(quantities.categories), length
    counts = np.bincount(cells, used, math.prod(shape)).reshape(shape)
    sums = np.bincount(cells, np.where(used, values, 0), math.prod(shape)).reshape(shape)
    columns = {}
    for code in np.flatnonzero(np.bincount(codes)).tolist():
        name = quantities.categories[code]
        divisors = np.where(counts[code], 1 if name == "rain_mm" else counts[code], np.nan)
        columns[name] = sums[code] / divisors
        if name == "air_temp_c":
            own = np.flatnonzero(used & (codes == code))
            columns["low_temp_c"] = np.full(length, np.nan)
            np.fmin.at(columns["low_temp_c"], hours[own] - hours[0], values[own])
    first = np.datetime64(int(hours[0]), "h")
    return pd.DataFrame(columns, pd.date_range(first, periods=length, freq="h", tz=UTC, unit="us"))


def no_hours() -> pd.DataFrame:
    """Like every hourly index, this one has microseconds, to compare with any datetime."""
    return pd.DataFrame(index=pd.DatetimeIndex([], tz=UTC).as_unit("us"))


def _weather_of(hourly: pd.DataFrame) -> HourlyWeather:
    columns = hourly.reindex(columns=list(HourlyWeather.__dataclass_fields__))
    return HourlyWeather(*columns.to_numpy(float).T)


def season_of(hourly: pd.DataFrame, site: Site) -> Season:
    return assess_season(_weather_of(hourly), hourly.index[0].to_pydatetime(), site)


def judged_hours(hourly: pd.DataFrame) -> pd.Index:
    """The hours in which both temperature and wetness are known."""
    weather = _weather_of(hourly)
    return hourly.index[leaf_wetness(weather).known & pd.notna(weather.air_temp_c)]


def measured_hours(hourly: pd.DataFrame) -> "pd.Series[bool]":
    """For each hour, whether a sound wetness sensor speaks for it."""
    return pd.Series(leaf_wetness(_weather_of(hourly)).measured, hourly.index)
