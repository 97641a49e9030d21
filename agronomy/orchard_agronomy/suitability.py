"""How well the weather before a photo suits a disease.

The score serves to draw simulated photo-weather pairs for training. It is a ranking built on
published temperature and wetness needs, not a validated model, and no warning rests on it.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from orchard_agronomy import black_rot, scab
from orchard_agronomy.weather import Floats, HourlyWeather, runs
from orchard_agronomy.wetness import RequiredHours, infection_progress, leaf_wetness

INCUBATING_HOURS = 5 * 24  # Infections this recent can't show yet.
_ENDED_BY_DRY_HOURS = 4
_DOSE_CAP = 3.0  # One long storm counts as three infections at most.
_TYPICAL_DOSE = 5.0  # This many infections score 0.63.


def suitability(
    disease: str,
    air_temp_c: ArrayLike,
    humidity_pct: ArrayLike,
    rain_mm: ArrayLike | None = None,
    leaf_wet_pct: ArrayLike | None = None,
) -> float | None:
    """Score 0 to 1 for the hourly values, oldest first, of the 21 days that end at a photo.

    Gaps (NaN) count as unsuitable. None for a disease whose needs are not known.
    """
    if disease not in _DOSES:
        return None
    window = HourlyWeather.of(air_temp_c, humidity_pct, rain_mm, leaf_wet_pct)
    earlier = HourlyWeather(*(values[:-INCUBATING_HOURS] for values in vars(window).values()))
    return float(1 - np.exp(-_DOSES[disease](earlier) / _TYPICAL_DOSE))


def _wet_dose(required_hours: RequiredHours, weather: HourlyWeather) -> float:
    """Infections' worth of wetness. A period short of the need counts for little."""
    periods = runs(leaf_wetness(weather).wet, ended_by_hours=_ENDED_BY_DRY_HOURS)
    progress = [infection_progress(weather.air_temp_c[p], required_hours).max() for p in periods]
    return float(sum(min(share**3, share, _DOSE_CAP) for share in progress))


def _by_table(hours_by_c: dict[float, float]) -> Callable[[HourlyWeather], float]:
    temps_c, hours = zip(*hours_by_c.items(), strict=True)

    def required_hours(temp_c: Floats) -> Floats:
        inside = (temp_c >= temps_c[0]) & (temp_c <= temps_c[-1])
        return np.where(inside, np.interp(temp_c, temps_c, hours), np.inf)

    return partial(_wet_dose, required_hours)


def _mildew_dose(weather: HourlyWeather) -> float:
    """Mild, humid hours without free water (NIAB's account of the disease cycle)."""
    warmth = np.interp(weather.air_temp_c, (10, 20, 22, 30), (0, 1, 1, 0))
    humid = np.interp(weather.humidity_pct, (50, 70), (0, 1))
    return float(np.nansum(warmth * humid * ~leaf_wetness(weather).wet)) / 24


def _sooty_blotch_dose(weather: HourlyWeather) -> float:
    """Summer wet hours, 125 of them being typical: half of those that call for a spray."""
    summer_wet = leaf_wetness(weather).wet & (weather.air_temp_c >= 12)
    return float(_TYPICAL_DOSE * summer_wet.sum() / 125)


# The published points are named; the ends of each table are our own taper.
_warm_wet_dose = _by_table({15: 24, 20: 10, 26: 6, 30: 6, 34: 24})  # Optimum 26 to 30 °C.
_DOSES: dict[str, Callable[[HourlyWeather], float]] = {
    "scab": partial(_wet_dose, scab.required_wet_hours),
    "black_rot": partial(_wet_dose, black_rot.light_leaf_wet_hours),
    "fruit_rot": partial(_wet_dose, black_rot.fruit_wet_hours),
    # Severe infection, 4 to 6 h from 10 to 24 °C: Phytopathology 70:1070.
    "rust": _by_table({4: 24, 10: 6, 24: 4, 26: 24}),
    # 5.1 h at 23.5 °C, most from 12 to 28 °C: Filajdić and Sutton, Phytopathology 82:1279.
    "alternaria": _by_table({8: 48, 12: 18, 23.5: 5.1, 28: 8, 32: 48}),
    # Marssonina blotch, 10 to 25 °C: Lian et al. (2021), Plant Disease.
    "brown_spot": _by_table({5: 48, 10: 14, 15: 8, 20: 4, 25: 6, 30: 48}),
    "anthracnose": _warm_wet_dose,
    "gray_spot": _warm_wet_dose,  # No published needs were found; taken as a summer disease.
    "blotch": _sooty_blotch_dose,
    "powdery_mildew": _mildew_dose,
}
