"""The paper's rule: more than three standard deviations from the mean of the period."""

import numpy as np

from orchard_ingest.cleaning.arrays import HOUR_MS, Floats, Ints, Mask
from orchard_ingest.cleaning.jumps import SIGMAS

HALF_PERIOD_MS = 10 * HOUR_MS


def outliers(clock: Ints, values: Floats) -> Mask:
    """Judge each value by the period centred on it, itself included."""
    first = clock.searchsorted(clock - HALF_PERIOD_MS)
    stop = clock.searchsorted(clock + HALF_PERIOD_MS, "right")
    hundredths = np.rint(values * 100).astype(np.int64)

    def means(terms: Ints) -> Floats:
        # Differences of integer sums are exact, even after overflow, wherever the array starts.
        totals = np.r_[0, terms.cumsum()]
        return (totals[stop] - totals[first]) / (stop - first)

    mean = means(hundredths)
    variance = np.maximum(means(hundredths**2) - mean**2, 0)
    return np.abs(hundredths - mean) > SIGMAS * np.sqrt(variance)
