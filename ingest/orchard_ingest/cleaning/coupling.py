"""What one quantity says in defence of another's jump."""

import numpy as np

from orchard_core.quantities import QUANTITIES
from orchard_ingest.cleaning.arrays import Floats, Mask
from orchard_ingest.cleaning.jumps import SIGMAS, Jumps

_TEMP, _HUMIDITY, _RAIN = map(list(QUANTITIES).index, ("air_temp_c", "humidity_pct", "rain_mm"))
_SATURATION_PER_C = 0.065  # Air holds 6.5 % more vapour for each degree.


def widen_if_coupled(quantity: str, jumps: Jumps, before: Floats, after: Floats) -> Jumps:
    """Air that cools gets damper. A jump that the other quantity mirrors gets up to twice the σ.

    `before` and `after` are the raw rows, (jumps, Q), on each side of each jump.
    """
    if quantity not in ("air_temp_c", "humidity_pct"):
        return jumps
    with np.errstate(all="ignore"):  # The other sensor may have sent anything.
        step = after - before
        points_per_c = -_SATURATION_PER_C * (before[:, _HUMIDITY] + after[:, _HUMIDITY]) / 2
        if quantity == "air_temp_c":
            expected = step[:, _HUMIDITY] / points_per_c
        else:
            expected = step[:, _TEMP] * points_per_c
    explained = np.fmax(expected * np.sign(jumps.size), 0)
    return jumps._replace(sigma=jumps.sigma + np.minimum(explained / SIGMAS, jumps.sigma))


def wetted_by_rain(before: Floats, after: Floats) -> Mask:
    """Where humidity rose with rain in the gauge: an infection may start there."""
    return (after[:, _HUMIDITY] > before[:, _HUMIDITY]) & (after[:, _RAIN] > 0)
