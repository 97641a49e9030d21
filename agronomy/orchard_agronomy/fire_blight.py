"""Fire blight (Erwinia amylovora) in bloom, by Cougarblight 2010 (Smith and Pusey)."""

import numpy as np

from orchard_agronomy.stages import BlightHistory
from orchard_agronomy.weather import Floats

HEAT_DAYS = 4  # Today and the three days before.
WETTING_RAIN_MM = 0.254
WETTING_HOURS = 2

# NEWA's limits for "high" and "extreme", by last year's blight in and around the block.
HEAT_LIMITS: dict[BlightHistory, tuple[float, float]] = {
    "none": (300, 800),
    "nearby": (150, 350),
    "active": (80, 200),
}

# fmt: off
_HOURLY_HEAT = (  # At 50, 51, ... 96 °F.
    0, 0.05, 0.10, 0.16, 0.21, 0.23, 0.29, 0.33, 0.38, 0.44,
    0.52, 0.62, 0.72, 0.95, 1.06, 1.16, 1.41, 2.0, 2.7, 3.3,
    4.0, 4.9, 6.3, 7.95, 11, 14.1, 17, 20.3, 23.5, 27,
    30, 33.2, 36, 38.9, 42.2, 46, 48.2, 50.2, 52, 52,
    51.5, 50.5, 47.5, 40, 28, 10, 0,
)
# fmt: on


def hourly_heat(air_temp_c: Floats) -> Floats:
    """Each hour's risk value, which follows the growth of the bacteria on a flower."""
    whole_f = np.floor(air_temp_c * 1.8 + 32.5)
    return np.interp(whole_f, np.arange(50, 97), _HOURLY_HEAT)
