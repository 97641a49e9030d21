"""Bring one logger's columns to our units, of which rain and wetness depend on the interval."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from orchard_ingest.cleaning.arrays import Floats
from orchard_ingest.files.remarks import Remarks
from orchard_ingest.files.units import RATE_SECONDS, UNITS

PER_INTERVAL = ("rain_mm", "leaf_wet_pct")

_DECIMALS = 4
_DURATIONS = ("min", "s", "h")
_MIN_ROWS_TO_JUDGE = 24


@dataclass(frozen=True)
class Source:
    """A column that was taken for a quantity."""

    quantity: str
    label: str
    values: Floats  # From `in_our_unit`, one for each row of the table.
    unit: str | None  # None only for leaf wetness, whose scale is judged logger by logger.
    rain_form: str = ""  # One of units.RAIN_FORMS, when known.
    is_given: bool = False  # By the user, so beyond doubt.
    is_named_running: bool = False


def in_our_unit(quantity: str, values: Floats, unit: str | None) -> Floats:
    """Change the unit, as far as that needs no times."""
    if unit is None or quantity == "leaf_wet_pct":
        return values
    _, scale, zero, _ = UNITS[quantity][unit]
    converted = (values - zero) * scale
    return converted if quantity in PER_INTERVAL else _rounded(converted, values)


def per_interval(source: Source, series: pd.Series, site: str, remarks: Remarks) -> pd.Series:
    """Rain and wetness as amounts since the reading before. `series` has sorted, distinct times."""
    series = series.dropna()
    times_s = pd.DatetimeIndex(series.index).as_unit("ms").to_numpy("int64") / 1000
    values = series.to_numpy()
    if source.quantity == "rain_mm":
        converted = _rain_mm(source, times_s, values, remarks)
    else:
        converted = _wetness_pct(source, times_s, values, site, remarks)
    return pd.Series(converted.round(_DECIMALS), series.index)


def _rounded(converted: Floats, original: Floats) -> Floats:
    """Cut tails such as 18.771111111, but keep every digit of what was not converted."""
    return np.where(converted == original, original, converted.round(_DECIMALS))


def _intervals_s(times_s: Floats) -> Floats:
    """The time that each reading covers: since the one before, but never across a gap."""
    steps = pd.Series(np.diff(times_s, prepend=np.nan))
    usual = steps.rolling(7, center=True, min_periods=1).quantile(0.5, interpolation="lower")
    return np.where(steps <= 1.5 * usual, steps, usual)


def _rain_mm(source: Source, times_s: Floats, depth_mm: Floats, remarks: Remarks) -> Floats:
    if per_s := RATE_SECONDS.get(source.rain_form):
        return np.where(depth_mm > 0, depth_mm * _intervals_s(times_s) / per_s, depth_mm)
    if source.rain_form != "-total":
        if source.rain_form or not _is_running(depth_mm, source.is_named_running):
            return depth_mm
        remarks.notes.append(
            f"{source.label} is a running total, so its rises are taken "
            f"(--unit rain_mm={source.unit}-each)"
        )
    amounts = depth_mm.copy()
    counting = depth_mm >= 0  # Error codes stay as they are, for cleaning to flag.
    amounts[counting] = _rises(depth_mm[counting])
    return amounts


def _rises(total: Floats) -> Floats:
    """What a counter gained at each reading. Nothing is known of the rain before the first."""
    before, after = np.r_[np.nan, total[:-1]], np.r_[total[1:], np.nan]
    # A counter that drops for one reading and comes back has not been reset.
    total = np.where((total < before) & (after >= before), before, total)
    rises = np.diff(total, prepend=0 if total[:1].sum() == 0 else np.nan)
    is_reset = total < np.r_[np.nan, total[:-1]] / 2
    return np.where(is_reset, total, np.maximum(rises, 0))


def _is_running(depth: Floats, is_named: bool) -> bool:
    """A total climbs, holds and is reset to nothing, whereas showers ease off as often as not."""
    depth = depth[depth >= 0]
    steps = np.diff(depth)[(depth[1:] > 0) & (depth[:-1] > 0)]
    rises, holds, falls = (steps > 0).sum(), (steps == 0).sum(), (steps < 0).sum()
    if is_named:
        return bool(len(steps) and falls * 10 <= rises + holds / 10)
    return bool(rises >= 5 and falls * 10 <= rises and holds >= rises)


def _wetness_pct(
    source: Source, times_s: Floats, values: Floats, site: str, remarks: Remarks
) -> Floats:
    intervals_s = _intervals_s(times_s)
    step_s = float(np.median(intervals_s))
    unit = source.unit or _wetness_scale(values, step_s)
    if unit and not source.unit:
        remarks.notes.append(f"{source.label} states no unit; its values fit {unit} (--unit)")
    if unit:
        pct = values * UNITS["leaf_wet_pct"][unit].scale
        if unit not in _DURATIONS:
            return pct
        pct = pct / intervals_s * 100
        wet = pct[pct > 0]
        # Dew wets whole intervals, so a column that never comes near one counts something else.
        is_other = len(wet) >= _MIN_ROWS_TO_JUDGE and (wet.max() <= 50 or np.median(wet) > 150)
        if source.is_given or not is_other:
            return np.where(pct < 150, np.minimum(pct, 100), pct)  # Intervals jitter.
    remarks.notes.append(
        f"leaf_wet_pct left out{f' for {site}' if site else ''}: {source.label} reaches "
        f"{values.max():g} in steps of {step_s / 60:g} min, which settles no scale. "
        f"Give one of {', '.join(UNITS['leaf_wet_pct'])} with --unit leaf_wet_pct=UNIT"
    )
    return np.full(len(values), np.nan)


def _wetness_scale(values: Floats, step_s: float) -> str | None:
    """The scale whose full mark is the highest value, as dew wets a leaf fully on most nights."""
    top = values[values < 999].max(initial=0)
    if top <= 1:
        return "fraction"
    return {15: "0-15", 100: "%", round(step_s / 60, 1): "min"}.get(top)
