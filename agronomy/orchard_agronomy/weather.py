"""The models' common input: an unbroken run of hours, NaN where a value is unknown."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Ints = NDArray[np.int64]


@dataclass(frozen=True)
class HourlyWeather:
    """Hourly means, and rain as hourly sums, oldest first."""

    air_temp_c: Floats
    humidity_pct: Floats
    rain_mm: Floats
    leaf_wet_pct: Floats
    low_temp_c: Floats  # The hour's lowest reading.

    @classmethod
    def of(
        cls,
        air_temp_c: ArrayLike,
        humidity_pct: ArrayLike | None = None,
        rain_mm: ArrayLike | None = None,
        leaf_wet_pct: ArrayLike | None = None,
        low_temp_c: ArrayLike | None = None,
    ) -> "HourlyWeather":
        """Fill in the sensors that a station lacks as unknown."""
        low_temp_c = air_temp_c if low_temp_c is None else low_temp_c
        return cls(
            *(
                np.full(np.shape(air_temp_c), np.nan if values is None else values, np.float64)
                for values in (air_temp_c, humidity_pct, rain_mm, leaf_wet_pct, low_temp_c)
            )
        )

    def __len__(self) -> int:
        return len(self.air_temp_c)


def runs(marked: Bools, *, ended_by_hours: int = 1) -> list[Ints]:
    """The marked hours' indices, split wherever `ended_by_hours` unmarked ones lie between."""
    hours = np.flatnonzero(marked)
    if not len(hours):
        return []
    return np.split(hours, np.flatnonzero(np.diff(hours) > ended_by_hours) + 1)
