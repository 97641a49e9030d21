"""Lines a photo up with the orchard: its place selects a block, its time a sensor window."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from orchard_models.spec import WINDOW_HOURS, WINDOW_QUANTITIES

if TYPE_CHECKING:
    import pandas as pd

HOUR_S = 3600
SUMMED_QUANTITIES = ("rain_mm",)
METRES_PER_DEGREE = 111_195
OUTLINE_REACH_M = 30.0  # A phone's fix under trees may fall this far outside its block.
CENTRE_REACH_M = 300.0


class Place(NamedTuple):
    latitude_deg: float
    longitude_deg: float


def find_block(place: Place, blocks: Mapping[str, Sequence[tuple[float, float]]]) -> str | None:
    """The block that holds the place, else the nearest within reach, else None.

    A block is given by (latitude, longitude) pairs: the corners of its outline, or its centre.
    """
    distances_m = {}
    for name, corners in blocks.items():
        if corners:
            distance_m = _distance_m(place, corners)
            if distance_m <= (OUTLINE_REACH_M if len(corners) > 2 else CENTRE_REACH_M):
                distances_m[name] = distance_m
    return min(distances_m, key=distances_m.__getitem__, default=None)


def _distance_m(place: Place, corners: Sequence[tuple[float, float]]) -> float:
    """Distance to an outline, negative inside it. At an orchard's size the earth is flat."""
    offsets_deg = (np.array(corners) - place + 180) % 360 - 180
    offsets_m = offsets_deg * METRES_PER_DEGREE * (1, math.cos(math.radians(place.latitude_deg)))
    return -cv2.pointPolygonTest(offsets_m.astype(np.float32), (0, 0), measureDist=True)


def window_span(time: datetime, hours: int = WINDOW_HOURS) -> tuple[datetime, datetime]:
    """Start and end of the window: whole hours, the last ending at or before `time`."""
    end = time.astimezone(UTC).replace(minute=0, second=0, microsecond=0)
    return end - timedelta(hours=hours), end


@dataclass(frozen=True)
class HourlyTable:
    """Weather by the hour: means, and sums for rain. Build it once, and slice it for each photo."""

    first_hour: int  # Row 0 begins this many hours after the Unix epoch.
    values: NDArray[np.float32]  # (hours, quantities), NaN where unknown.

    def window(self, time: datetime, hours: int = WINDOW_HOURS) -> NDArray[np.float32]:
        """The (hours, quantities) before `time`, oldest first. Nothing after it gets in."""
        start = int(time.timestamp() // HOUR_S) - hours - self.first_hour
        window = np.full((hours, self.values.shape[1]), np.nan, np.float32)
        known = self.values[max(start, 0) : max(start + hours, 0)]
        window[max(-start, 0) :][: len(known)] = known
        return window


def hourly_table(
    weather: "pd.DataFrame", quantities: Sequence[str] = WINDOW_QUANTITIES
) -> HourlyTable:
    """Gather a frame of cleaned readings, indexed by UTC time, into hours.

    A reading on the hour counts for the hour that it ends, as rain is logged.
    """
    if weather.empty:
        return HourlyTable(0, np.empty((0, len(quantities)), np.float32))
    seconds = weather.index.to_numpy("datetime64[s]").astype(np.int64)
    hours = (seconds - 1) // HOUR_S
    rows = hours - hours.min()
    values = np.full((rows.max() + 1, len(quantities)), np.nan, np.float32)
    for column, name in enumerate(quantities):
        if name in weather:
            readings = weather[name].to_numpy(float)
            known = np.isfinite(readings)
            counts = np.bincount(rows[known], minlength=len(values))
            sums = np.bincount(rows[known], readings[known], minlength=len(values))
            hourly = sums if name in SUMMED_QUANTITIES else sums / np.maximum(counts, 1)
            values[counts > 0, column] = hourly[counts > 0]
    return HourlyTable(int(hours.min()), values)
