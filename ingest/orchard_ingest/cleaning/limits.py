"""What each quantity can physically be, and how it moves when the sensor is sound."""

from typing import NamedTuple

import numpy as np

from orchard_ingest.cleaning.arrays import Floats, Mask

SATURATED_PCT = 99


class Limits(NamedTuple):
    low: float
    high: float
    sentinels: tuple[float, ...] = ()
    sigma_floor: float = np.inf  # Of a ten-minute step. Infinite: any jump may be real.
    wild_step: float = np.inf  # Weather seldom makes a step this large, and never several.
    stuck_hours: float = np.inf

    def allow(self, values: Floats) -> Mask:
        return (values >= self.low) & (values <= self.high)

    def may_be_measured(self, values: Floats) -> Mask:
        """Not an error code, though an offset may have carried it some way past the limits."""
        slack = (self.high - self.low) / 2
        measured = (values >= self.low - slack) & (values <= self.high + slack)
        for sentinel in self.sentinels:
            measured &= values != sentinel
        return measured


LIMITS = {
    "air_temp_c": Limits(-45, 60, (85, -127), 0.85, 8, 5.5),
    # Saturated sensors overshoot a little.
    "humidity_pct": Limits(1, 103, (0, 655.35), 4.2, 25, 5.5),
    # Station pressure, up to about 4,000 m. A failed BME280 gives about 600.
    "pressure_hpa": Limits(610, 1100, (0, 600), 0.65, 6, 5),
    "soil_temp_c": Limits(-30, 65, (85, -127), 0.5, 5, 5.5),
    "gas_ppm": Limits(0, 100_000, sigma_floor=30, stuck_hours=5.5),
    "rain_mm": Limits(0, 400),
    "leaf_wet_pct": Limits(0, 100),
}
