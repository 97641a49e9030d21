"""The 3σ rule, on steps: a fault jumps away from the weather and later jumps back.

A front or a shower also jumps, but it stays, or it fades over many readings.
"""

from typing import NamedTuple

import numpy as np

from orchard_ingest.cleaning.arrays import (
    MINUTE_MS,
    Floats,
    Ints,
    Mask,
    Stretches,
    row_medians,
    row_quantiles,
)
from orchard_ingest.cleaning.limits import Limits

SIGMAS = 3
LONGEST_STEP_MS = 65 * MINUTE_MS  # Across a longer silence, anything may have happened.
CONTEXT_MS = 125 * MINUTE_MS

_SIDE = 6  # Steps of context before a jump, and after it.
_NEIGHBOURS = np.r_[-_SIDE:0, 1 : _SIDE + 1]
_CLOSE_MS = 25 * MINUTE_MS
_QUARTILE_TO_SIGMA = 1.3  # 0.87 for normal noise; the weather's steps have heavier tails.
_ROUNDING_SIGMA = 0.29  # Of a value that is logged as a whole number.
_CANDIDATES = 8  # The return is one of the next few jumps.
_MANY_READINGS = 40  # Among more, two jumps match by chance so often that it takes 4σ.
_WILD_STEPS, _WILD_WITHIN_MS = 5, 240 * MINUTE_MS


class Jumps(NamedTuple):
    to: Ints  # The reading that the step arrives at.
    size: Floats  # Less the trend.
    sigma: Floats
    held: Floats  # For how many readings on both sides half of the jump stands.

    def where(self, keep: Mask) -> "Jumps":
        return Jumps._make(part[keep] for part in self)


def find_jumps(clock: Ints, values: Floats, sigma_floor: float, smallest: float = 0) -> Jumps:
    """Steps that stand 2σ out from those around them; a pair of them must average 3σ."""
    steps = np.diff(values)
    at = np.flatnonzero(np.abs(steps) > max(smallest, 2 * sigma_floor))
    at = at[clock[at + 1] - clock[at] <= LONGEST_STEP_MS]
    if not len(at):
        return Jumps(at, *np.empty((3, 0)))
    around, apart_ms = _steps_around(at, clock, steps)
    close = apart_ms <= _CLOSE_MS
    trend = row_medians(np.where(close | (np.abs(_NEIGHBOURS) <= 2), around, np.nan))
    size, residuals = steps[at] - trend, around - trend[:, None]

    floor = sigma_floor * np.sqrt(np.sqrt(((clock[at + 1] - clock[at]) / (10 * MINUTE_MS)).clip(1)))
    floor += _ROUNDING_SIGMA * ((values[at] % 1 == 0) & (values[at + 1] % 1 == 0))
    sigma = np.maximum(floor, _QUARTILE_TO_SIGMA * row_quantiles(np.abs(residuals), 0.75))

    jumps = Jumps(at + 1, size, sigma, _held(size, np.where(close, residuals, 0)))
    return jumps.where((np.abs(size) > 2 * sigma) & (size * steps[at] > 0))


def pair_jumps(
    clock: Ints, jumps: Jumps, longest_ms: int, most_readings: float = np.inf
) -> tuple[Stretches, Jumps]:
    """The stretches from a jump to the first one that undoes it, and the jumps left over."""
    to, size, sigma, held = jumps
    partner = np.zeros(len(to), np.int64)
    out = np.arange(len(to))
    for ahead in range(1, _CANDIDATES + 1):
        out = out[(out + ahead < len(to)) & (partner[out] == 0)]
        end = to[out + ahead]
        out = out[
            (clock[end] - clock[to[out] - 1] <= longest_ms) & (end - to[out] <= most_readings)
        ]
        if not len(out):
            break
        back = out + ahead
        readings = to[back] - to[out]
        height, noise = np.abs(size[out] - size[back]) / 2, (sigma[out] + sigma[back]) / 2
        undone = (
            (height > (SIGMAS + (readings > _MANY_READINGS)) * noise)
            & (np.abs(size[out] + size[back]) <= 2 * noise + 0.15 * height)
            & (np.minimum(held[out], held[back]) >= readings)
        )
        partner[out[undone]] = back[undone]
    paired = partner > 0
    left_over = ~paired
    left_over[partner[paired]] = False
    return Stretches(to[paired], to[partner[paired]]), jumps.where(left_over)


def erratic(clock: Ints, values: Floats, limits: Limits) -> Stretches:
    """What lies among wild steps, as from a loose wire, or on the way to an impossible value."""
    allowed = limits.allow(values)
    crossing = allowed[1:] != allowed[:-1]
    to = np.flatnonzero(crossing | (np.abs(np.diff(values)) >= limits.wild_step)) + 1
    to = to[clock[to] - clock[to - 1] <= LONGEST_STEP_MS]
    thrashing = Stretches(to[: 1 - _WILD_STEPS], to[_WILD_STEPS - 1 :])
    at_limit = crossing[to - 1]
    on_the_way = Stretches(to[:-1], to[1:]).where(
        (np.diff(to) <= 3) & (at_limit[:-1] | at_limit[1:])
    )
    found = Stretches._make(map(np.concatenate, zip(thrashing, on_the_way, strict=True)))
    return found.where(clock[found.stop] - clock[found.first - 1] <= _WILD_WITHIN_MS)


def _steps_around(at: Ints, clock: Ints, steps: Floats) -> tuple[Floats, Ints]:
    """Two tables (jumps, neighbours): the steps, NaN beyond the context, and how far they reach.

    A slower step is scaled down to the time that the jump took.
    """
    own = at[:, None]
    near = (own + _NEIGHBOURS).clip(0, len(steps) - 1)
    start, end, own_start, own_end = clock[near], clock[near + 1], clock[own], clock[own + 1]
    apart_ms = np.maximum(own_start - start, end - own_end)
    seen = (near == own + _NEIGHBOURS) & (apart_ms <= CONTEXT_MS)
    scaled = steps[near] * np.minimum(1, (own_end - own_start) / (end - start))
    return np.where(seen, scaled, np.nan), apart_ms


def _held(size: Floats, residuals: Floats) -> Floats:
    """Noise takes a jump back within a few readings, which a longer fault does not."""
    outward = np.stack([residuals[:, _SIDE - 1 :: -1], residuals[:, _SIDE:]]).cumsum(axis=2)
    undone = (outward * size[:, None] < -(size[:, None] ** 2) / 2).any(axis=0)
    return np.where(undone.any(axis=1), undone.argmax(axis=1) + 1, np.inf)
