"""Turns cleaned readings into the hours that the infection models take."""

import pandas as pd

from orchard_agronomy.events import Season
from orchard_agronomy.season import Site, assess_season
from orchard_agronomy.weather import HourlyWeather
from orchard_agronomy.wetness import leaf_wetness


def by_hour(readings: pd.DataFrame) -> pd.DataFrame:
    """Means, rain's sum and the lowest temperature, stamped with each hour's beginning."""
    hours = readings.resample("h")
    hourly = hours.mean()
    if "rain_mm" in readings:
        hourly["rain_mm"] = hours["rain_mm"].sum(min_count=1)
    if "air_temp_c" in readings:
        hourly["low_temp_c"] = hours["air_temp_c"].min()
    hourly.index = pd.DatetimeIndex(hourly.index).as_unit("us")  # To compare with any datetime.
    return hourly


def _weather_of(hourly: pd.DataFrame) -> HourlyWeather:
    columns = hourly.reindex(columns=list(HourlyWeather.__dataclass_fields__))
    return HourlyWeather(*columns.to_numpy(float).T)


def season_of(hourly: pd.DataFrame, site: Site) -> Season:
    return assess_season(_weather_of(hourly), hourly.index[0].to_pydatetime(), site)


def judged_hours(hourly: pd.DataFrame) -> pd.Index:
    """The hours in which both temperature and wetness are known."""
    weather = _weather_of(hourly)
    return hourly.index[leaf_wetness(weather).known & pd.notna(weather.air_temp_c)]
