"""A sensor that repeats one value. The first reading of such a run was still a measurement."""

import numpy as np

from orchard_ingest.cleaning.arrays import HOUR_MS, MINUTE_MS, Floats, Ints, Mask, Stretches, runs
from orchard_ingest.cleaning.jumps import LONGEST_STEP_MS
from orchard_ingest.cleaning.limits import LIMITS, SATURATED_PCT

LONGEST_REST_MS = 72 * HOUR_MS
_FEWEST_REPEATS_OF_A_WHOLE_NUMBER = 9


def stuck(quantity: str, clock: Ints, values: Floats) -> Stretches:
    """Hours of one value where a sound sensor would have moved."""
    repeats, _ = _repeats(quantity, clock, values)
    value = values[repeats.first]
    enough = (value % 1 != 0) | (repeats.stop - repeats.first >= _FEWEST_REPEATS_OF_A_WHOLE_NUMBER)
    return repeats.where(enough & ~_can_rest(quantity, value))


def stuck_at_rest(quantity: str, clock: Ints, values: Floats) -> Stretches:
    """Runs that `stuck` excuses, where their length or their ends give them away."""
    repeats, lasted_ms = _repeats(quantity, clock, values)
    value, endless = values[repeats.first], lasted_ms >= LONGEST_REST_MS
    before, after = (_step_to(rows, clock, values) for rows in (repeats.first - 1, repeats.stop))
    if quantity == "soil_temp_c":
        thawing = np.abs(value) < 1  # Ice holds soil there for weeks.
        return repeats.where(np.where(endless, ~thawing, after >= 1))
    if quantity == "pressure_hpa":
        logs_fractions = (before % 1 > 0) & (after % 1 > 0) & ~endless
        caught_up = (after >= 2) & (lasted_ms >= 8 * HOUR_MS)
        trusted_ms = np.where(logs_fractions, 0, 2 * HOUR_MS)
        frozen = logs_fractions | caught_up | (lasted_ms >= 48 * HOUR_MS)
        return _after(trusted_ms, repeats, clock).where(frozen)
    if quantity == "humidity_pct":
        # Fog that outlasts a night clears slowly, as readings minutes apart will show.
        caught_up = (before < 10) & (after >= 10) & (lasted_ms >= 15 * HOUR_MS)
        caught_up &= lasted_ms <= (repeats.stop - repeats.first) * 15 * MINUTE_MS
        # Only neighbours and rain can tell days of fog from a pinned sensor: see `fitness`.
        frozen = np.where(endless, value < SATURATED_PCT, caught_up)
        return _after(np.where(endless, 0, 10 * HOUR_MS), repeats, clock).where(frozen)
    return repeats.where(endless)


def _repeats(quantity: str, clock: Ints, values: Floats) -> tuple[Stretches, Ints]:
    first, last = runs((values[1:] == values[:-1]) & (np.diff(clock) <= LONGEST_STEP_MS))
    lasted_ms = clock[last] - clock[first]
    long = lasted_ms >= LIMITS[quantity].stuck_hours * HOUR_MS
    return Stretches(first[long] + 1, last[long] + 1), lasted_ms[long]


def _after(trusted_ms: Ints, repeats: Stretches, clock: Ints) -> Stretches:
    """Less the start of each run, where the value was probably still true."""
    first = clock.searchsorted(clock[repeats.first - 1] + trusted_ms, "right")
    return repeats._replace(first=first)


def _can_rest(quantity: str, value: Floats) -> Mask:
    """Fog, pressure in whole hPa and deep soil all keep one value for most of a day."""
    if quantity == "humidity_pct":
        return (value >= SATURATED_PCT) | (value >= 95) & (value % 1 == 0)
    if quantity == "pressure_hpa":
        return value % 1 == 0
    return np.full(len(value), quantity == "soil_temp_c")


def _step_to(rows: Ints, clock: Ints, values: Floats) -> Floats:
    """The size of the step, or NaN where the reading or the one before it is lacking."""
    to, start = np.minimum(rows, len(values) - 1), np.maximum(rows - 1, 0)
    seen = (to > start) & (clock[to] - clock[start] <= LONGEST_STEP_MS)
    return np.where(seen, np.abs(values[to] - values[start]), np.nan)
