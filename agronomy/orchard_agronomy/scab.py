"""Apple scab (Venturia inaequalis): infection, ascospore maturity and incubation."""

import numpy as np

from orchard_agronomy.weather import Floats
from orchard_agronomy.wetness import WETTING_RAIN_MM

# fmt: off
_ASCOSPORE_WET_HOURS = (  # At 1, 2, ... 26 °C.
    40.5, 34.7, 29.6, 27.8, 21.2, 18.0, 15.4, 13.4, 12.2, 11.0, 9.0, 8.3, 8.0,
    7.0, 7.0, 6.1, 6.0, 6.0, 6.0, 6.0, 6.0, 6.0, 6.0, 6.1, 8.0, 11.3,
)
# fmt: on
_INCUBATION_DAYS_BY_C = {9.4: 17, 10.0: 16, 12.2: 14, 13.9: 13, 15.0: 12, 16.0: 9}
_DRY_DAYS_THAT_COUNT = 7


def required_wet_hours(mean_temp_c: Floats) -> Floats:
    """The revised Mills table for ascospores; inf outside its 1 to 26 °C.

    Stensvand et al. (1997), Phytopathology 87:1046, table 2, interpolated linearly.
    """
    hours = np.interp(mean_temp_c, np.arange(1, 27), _ASCOSPORE_WET_HOURS)
    # Half a degree of slack, as the table is read at the nearest whole degree.
    return np.where((mean_temp_c >= 0.5) & (mean_temp_c < 26.5), hours, np.inf)


def incubation_days(mean_temp_c: float) -> int:
    """Days from infection to visible lesions, 9 to 17, from Mills's (1944) table."""
    temps_c, days = zip(*_INCUBATION_DAYS_BY_C.items(), strict=True)
    return round(float(np.interp(mean_temp_c, temps_c, days)))


def mature_ascospores_pct(degree_days: float) -> float:
    """The share of the season's ascospores that has matured.

    Gadoury and MacHardy (1982), Phytopathology 72:901: probit = 2.51 + 0.01 degree days.
    """
    from scipy.special import ndtr  # Slow to load, and needed only once green tip is dated.

    return 100 * float(ndtr(2.51 + 0.01 * degree_days - 5))


def ascospore_degree_days(mean_temp_c: Floats, rain_mm: Floats) -> Floats:
    """Running degree days above 0 °C, for days that start at green tip.

    Spores stop maturing from the eighth dry day in a row: Stensvand et al. (2005),
    Plant Disease 89:198. A day of unknown rain is not dry.
    """
    day = np.arange(len(rain_mm))
    dry = rain_mm.round(3) < WETTING_RAIN_MM
    dry_days = day - np.maximum.accumulate(np.where(dry, -1, day))
    return np.cumsum(np.where(dry_days > _DRY_DAYS_THAT_COUNT, 0.0, mean_temp_c.clip(min=0)))
