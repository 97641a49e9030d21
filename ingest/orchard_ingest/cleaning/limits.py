"""What each quantity can physically be, and how it can move."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Limits(NamedTuple):
    low: float
    high: float
    sentinels: tuple[float, ...] = ()
    sigma_floor: float | None = None  # None: any jump may be real.

    def allow(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        return (values >= self.low) & (values <= self.high)


LIMITS = {
    "air_temp_c": Limits(-55, 60, (85, -127), 0.6),
    "humidity_pct": Limits(1, 105, (0, 655.35), 3.5),
    "pressure_hpa": Limits(605, 1100, (0, 600), 0.4),
    "soil_temp_c": Limits(-40, 65, (85, -127), 0.5),
    "gas_ppm": Limits(0, 100_000),
    "rain_mm": Limits(0, 400),
    "leaf_wet_pct": Limits(0, 100),
}
