"""Made-up weather for a node that has no sensors."""

import math
import random

from orchard_sensors.mq135 import CLEAN_AIR_PPM
from orchard_sensors.simulation.bench import Conditions

DAY_S = 86_400


def mild_day(unix_s: float) -> Conditions:
    """A dry spring day at Greenwich with dew before dawn, and a little sensor noise."""
    warmth = math.cos(math.tau * (unix_s / DAY_S - 15 / 24))
    soil_warmth = math.cos(math.tau * (unix_s / DAY_S - 19 / 24))
    humidity_pct = 76 - 22 * warmth + random.gauss(0, 0.3)
    return Conditions(
        air_temp_c=15 + 6 * warmth + random.gauss(0, 0.05),
        humidity_pct=humidity_pct,
        pressure_hpa=1005 + 6 * math.sin(math.tau * unix_s / DAY_S / 5) + random.gauss(0, 0.03),
        soil_temp_c=13 + 1.5 * soil_warmth + random.gauss(0, 0.03),
        gas_ppm=CLEAN_AIR_PPM + random.gauss(0, 3),
        rain_mm=0.0,
        leaf_wet_pct=100.0 if humidity_pct > 93 else 0.0,
    )
