"""Leaf wetness, measured or estimated, and the wet periods that infections need."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from orchard_agronomy.weather import Bools, Floats, HourlyWeather, Ints, runs

WET_HUMIDITY_PCT = 90.0  # Sentelhas et al. (2008), Agric. For. Meteorol. 148:392.
WET_SENSOR_PCT = 50.0  # Wet for half the hour.
WETTING_RAIN_MM = 0.2
DRY_HOURS = 8  # End a wet period, as West Virginia University and Norway's VIPS have it.

# A wetness sensor is stuck once its state outlasts this many hours of contrary weather.
STUCK_DRY_RAIN_HOURS = 3
STUCK_DRY_SATURATED_HOURS = 24
STUCK_WET_ARID_HOURS = 48

WetnessSource = Literal["measured", "estimated"]
RequiredHours = Callable[[Floats], Floats]  # Mean °C -> wet hours that infect, inf where none do.


@dataclass(frozen=True)
class LeafWetness:
    """What is known of each hour."""

    wet: Bools
    known: Bools
    measured: Bools
    stuck: Bools  # The sensor gave a reading, which is not believed.
    may_start: Bools  # Rain fell, or no gauge can say that it did not.

    def source(self, hours: Ints) -> WetnessSource:
        return "measured" if len(hours) and self.measured[hours].all() else "estimated"


def leaf_wetness(weather: HourlyWeather) -> LeafWetness:
    """An hour is wet with rain, and else by the wetness sensor or, without one, by humidity."""
    sensed = ~np.isnan(weather.leaf_wet_pct)
    # Rounded, because sums and means of readings land a hair under these thresholds.
    raining = weather.rain_mm.round(3) >= WETTING_RAIN_MM
    sensed_wet = weather.leaf_wet_pct.round(3) >= WET_SENSOR_PCT
    humid = weather.humidity_pct.round(3) >= WET_HUMIDITY_PCT
    stuck = _stuck(weather, sensed & ~sensed_wet, sensed_wet, raining & humid)
    measured = sensed & ~stuck
    return LeafWetness(
        wet=raining | np.where(measured, sensed_wet, humid),
        known=measured | raining | ~np.isnan(weather.humidity_pct),
        measured=measured,
        stuck=stuck,
        may_start=raining | np.isnan(weather.rain_mm),
    )


def _stuck(weather: HourlyWeather, dry: Bools, wet: Bools, soaking: Bools) -> Bools:
    """Whole spells of one state that the weather belies. Snow and winter fog prove nothing."""
    soaking = soaking & (weather.air_temp_c > 2)
    saturated = (weather.humidity_pct >= 95) & (weather.air_temp_c > 6)
    arid = (weather.humidity_pct < 60) & ~(weather.rain_mm > 0)
    return (
        _outlasts(dry, wet, soaking, STUCK_DRY_RAIN_HOURS)
        | _outlasts(dry, wet, saturated, STUCK_DRY_SATURATED_HOURS)
        | _outlasts(wet, dry, arid, STUCK_WET_ARID_HOURS)
    )


def _outlasts(state: Bools, other_state: Bools, contrary: Bools, hours: int) -> Bools:
    """A gap in the readings does not end a spell; only the other state does."""
    spell = np.cumsum(other_state)
    return state & (np.bincount(spell, state & contrary)[spell] >= hours)


def wet_periods(wetness: LeafWetness, *, ended_by_dry_hours: int) -> list[Ints]:
    """The wet hours of each period. Rain releases the spores, so a period starts with rain."""
    periods = []
    for hours in runs(wetness.wet, ended_by_hours=ended_by_dry_hours):
        starts = wetness.may_start[hours]
        if starts.any():
            periods.append(hours[starts.argmax() :])
    return periods


def rainless_periods(wetness: LeafWetness, rain_mm: Floats, ended_by_dry_hours: int) -> list[Ints]:
    """The wet hours of each spell in which the gauge caught nothing, so that no period began.

    That is dew or fog. But a blocked or unplugged gauge reads 0 mm too, and then it was rain.
    """
    return [
        hours
        for hours in runs(wetness.wet, ended_by_hours=ended_by_dry_hours)
        if not wetness.may_start[hours[0]] and not (rain_mm[hours[0] : hours[-1] + 1] > 0).any()
    ]


def infection_progress(temps_c: Floats, required_hours: RequiredHours) -> Floats:
    """After each wet hour of a period, the hours so far over those needed at the mean so far.

    Infection happens where this first reaches 1, so later weather never takes a warning back.
    """
    counted = np.cumsum(~np.isnan(temps_c))
    mean_c = np.nancumsum(temps_c) / np.where(counted, counted, np.nan)
    return np.arange(1, len(temps_c) + 1) / required_hours(mean_c)
