"""Turns cleaned readings into the hours that the infection models take."""

from datetime import UTC

import numpy as np
import pandas as pd

from orchard_agronomy.events import Season
from orchard_agronomy.season import Site, assess_season
from orchard_agronomy.weather import HourlyWeather
from orchard_agronomy.wetness import leaf_wetness
from orchard_core.flags import FLAG_NAMES, Fill

_GUESSED = [name for flag, name in FLAG_NAMES.items() if flag & Fill.DAILY_CYCLE]


def by_hour(flagged: pd.DataFrame) -> pd.DataFrame:
    """One node's long frame as means, rain's sum and the lowest temperature, by hour's beginning.

    Long gaps that cleaning filled from the daily cycle are unknown again: a usual day's humidity
    would hide the rain that fell unseen.
    """
    if flagged.empty:
        return no_hours()
    times = flagged["time"].to_numpy("datetime64[h]")
    rows, values = (times - times[0]).astype(int), flagged["value"].to_numpy(float)
    used = ~np.isnan(values) & ~flagged["flag"].isin(_GUESSED).to_numpy()
    hours, columns = rows[-1] + 1, {}
    for name in flagged["quantity"].unique().sort_values():
        own = used & (flagged["quantity"] == name).to_numpy()
        counts = np.bincount(rows[own], minlength=hours)
        divisors = np.where(counts, 1 if name == "rain_mm" else counts, np.nan)
        columns[name] = np.bincount(rows[own], values[own], hours) / divisors
        if name == "air_temp_c":
            columns["low_temp_c"] = np.full(hours, np.nan)
            np.fmin.at(columns["low_temp_c"], rows[own], values[own])
    return pd.DataFrame(
        columns, pd.date_range(times[0], periods=hours, freq="h", tz=UTC, unit="us")
    )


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
