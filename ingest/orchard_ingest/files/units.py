"""A column's unit: as the user or the header says, else the only one that its values fit."""

import re
from typing import NamedTuple

import numpy as np

from orchard_core.errors import InputError, UsageError
from orchard_ingest.cleaning.arrays import Floats
from orchard_ingest.files.vocabulary import fold


class Unit(NamedTuple):
    """In our unit, a value is (value - zero) * scale."""

    spelled: str  # A pattern over a folded column name.
    scale: float = 1.0
    zero: float = 0.0
    usual: tuple[float, float] = (np.nan, np.nan)  # A median in here can only be this unit.


_TEMPERATURE = {
    "F": Unit(r"(?:deg|temp|tmp|air ?t|t)?f|fahrenheit", 5 / 9, 32),
    "C": Unit(r"(?:deg|temp|tmp|air ?t|t|o)?c|celsius"),
    "K": Unit(r"k|kelvin", zero=273.15, usual=(220, 330)),
}
UNITS = {
    "air_temp_c": _TEMPERATURE,
    "soil_temp_c": _TEMPERATURE,
    "humidity_pct": {"%": Unit("pct|percent"), "fraction": Unit("fraction", 100)},
    "pressure_hpa": {
        "hPa": Unit(r"h ?pa|m ?bar|mb|millibars?", usual=(800, 1100)),
        "kPa": Unit(r"k ?pa", 10, usual=(60, 110)),
        "Pa": Unit(r"pa|pascals?", 0.01, usual=(50_000, 110_000)),
        "mmHg": Unit(r"mm ?hg|torr", 1.333224),
        "inHg": Unit(r"in ?hg|in|inches|barom(?:rel|abs)?in", 33.86389, usual=(20, 33)),
        "psi": Unit(r"psia?", 68.94757, usual=(10, 16)),
    },
    "rain_mm": {
        "mm": Unit(r"mm(?:p?h)?|millimet\w+|(?:l|kg) per m"),
        "in": Unit(r"in|inch|inches|\w*(?:rain|rate)in", 25.4),
        "cm": Unit("cm", 10),
    },
    "leaf_wet_pct": {
        "%": Unit("pct|percent"),
        "min": Unit(r"(?<!\d )min|minutes?|minuten|mn|lwm ?wet", 60),
        "s": Unit(r"s|sec|seconds"),
        "h": Unit(r"h|hours?|hrs?", 3600),
        "fraction": Unit("fraction", 100),
        "0-15": Unit("0 15", 100 / 15),
    },
    "gas_ppm": {"ppm": Unit("ppm"), "ppb": Unit("ppb", 0.001)},
}
RATE_SECONDS = {"/h": 3600, "/min": 60, "/s": 1, "/day": 86_400}
RAIN_FORMS = (*RATE_SECONDS, "-total", "-each")  # Or a running total, or an amount each row.
_US_UNITS = {"F", "in", "inHg", "psi"}


def given_unit(quantity: str, text: str) -> tuple[str, str]:
    """The unit and, for rain, the form that --unit names."""
    forms = ("", *RAIN_FORMS) if quantity == "rain_mm" else ("",)
    known = {unit + form: (unit, form) for form in forms for unit in UNITS[quantity]}
    for name, meant in known.items():
        if name.lower() == text.lower().lstrip("°"):
            return meant
    raise UsageError(f"--unit {quantity}={text} is not known. Use one of {', '.join(known)}.")


def stated_unit(quantity: str, name: str) -> str | None:
    """The last unit that a column's name spells, as a row of units comes after the name."""
    words = fold(name)
    ends = {
        unit: (match.end(), -match.start())
        for unit, details in UNITS[quantity].items()
        for match in re.finditer(rf"\b(?:{details.spelled})\b", words)
    }
    return max(ends, key=ends.__getitem__, default=None)


def fitting_unit(
    quantity: str, label: str, values: Floats, wall_s: Floats, known: dict[str, str]
) -> str:
    """The unit of a column that states none. `known` has those of the file's other quantities."""
    is_us = bool(_US_UNITS & set(known.values()))
    median = np.nanmedian(values)
    fits = [
        name for name, unit in UNITS[quantity].items() if unit.usual[0] < median < unit.usual[1]
    ]
    if fits:
        return fits[0]
    if quantity == "soil_temp_c" and "air_temp_c" in known:
        fits = [known["air_temp_c"]]
    elif quantity.endswith("temp_c"):
        fits = _temperature_units(values, wall_s, is_us)
    elif quantity == "rain_mm":
        fits = _rain_units(values, is_us)
    elif quantity == "humidity_pct":
        fits = ["fraction" if is_fraction(values) else "%"]
    elif quantity == "pressure_hpa" and 550 < median <= 800:
        fits = ["hPa", "mmHg"]  # A mountain, or the lowlands.
    else:
        fits = [*UNITS[quantity]][:1]
    if len(fits) > 1:
        raise InputError(
            f"{label} states no unit, and its values fit both {' and '.join(fits)}. Say which with "
            f"{' or '.join(f'--unit {quantity}={unit}' for unit in fits)}."
        )
    return fits[0]


def unit_by_dew_point(temperature: Floats, humidity_pct: Floats, dew_point: Floats) -> str | None:
    """C or F, if the three columns agree in just one of them.

    The Magnus formula, with the constants of Alduchov and Eskridge (1996).
    """
    telling = (humidity_pct > 5) & (humidity_pct < 97) & (np.abs(temperature - dew_point) < 60)
    if not telling.any():
        return None
    errors = {}
    for name in ("C", "F"):
        _, scale, zero, _ = _TEMPERATURE[name]
        air_c, dew_c = ((values[telling] - zero) * scale for values in (temperature, dew_point))
        with np.errstate(all="ignore"):
            expected_pct = 100 * np.exp(
                17.625 * (dew_c / (243.04 + dew_c) - air_c / (243.04 + air_c))
            )
        errors[name] = np.median(np.abs(expected_pct - humidity_pct[telling]))
    best = min(errors, key=errors.__getitem__)
    return best if errors[best] < 1.5 and max(errors.values()) > 3 * errors[best] + 0.5 else None


def is_fraction(humidity: Floats) -> bool:
    """Whether humidity runs from 0 to 1, as a spreadsheet stores a cell that shows 85 %."""
    plausible = humidity[(humidity > 0) & (humidity < 110)]
    return len(plausible) > 0 and plausible.max() <= 1.1 and plausible.min() < 1


def _temperature_units(values: Floats, wall_s: Floats, is_us: bool) -> list[str]:
    # 85 is what a DS18B20 sends after a reset, and the rest are no weather in either unit.
    is_weather = (values > -60) & (values < 125) & (values != 85)
    if not is_weather.any():
        return ["C"]
    low, median, upper, high = np.percentile(values[is_weather], [5, 50, 75, 90])
    if upper > 50:
        return ["F"]
    # A frosty spell in °F reads like a heat wave in °C.
    is_hot = low > 26 or median > 32 or high > 46
    months = wall_s.astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12 + 1
    winter = values[is_weather & ((months >= 11) | (months <= 3))]
    if len(winter):
        low, high = np.percentile(winter, [5, 95])
        is_hot |= high > 31 or (high > 20 and high - low > 26)
    return ["C", "F"] if is_us or is_hot else ["C"]


def _rain_units(values: Floats, is_us: bool) -> list[str]:
    """Gauges tip at 0.01 in, or at 0.1 mm and more."""
    wet = values[values > 0]
    if not len(wet):
        return ["in" if is_us else "mm"]
    in_hundredths = wet.min() < 0.05 and np.allclose(wet * 100, np.round(wet * 100))
    if is_us:
        return ["in"] if in_hundredths else ["mm", "in"]
    return ["mm", "in"] if in_hundredths and np.percentile(wet, 99) < 1 else ["mm"]
