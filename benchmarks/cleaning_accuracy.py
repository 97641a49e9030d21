"""Plant faults and gaps in a sound station record, and measure what cleaning makes of them."""

import argparse
from datetime import UTC
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from orchard_ingest.cleaning import Rule
from orchard_ingest.cleaning.frames import clean_frame, clean_wide
from orchard_ingest.cleaning.limits import LIMITS
from orchard_ingest.files.reader import read_weather

ERRORS = {"air_temp_c": (3, 15), "humidity_pct": (15, 45), "pressure_hpa": (2, 30)}
# Minutes. A fault takes at least one reading.
DURATIONS = {
    "spike": (0, 0),
    "burst": (20, 50),
    "sentinel": (10, 120),
    "stuck": (360, 1440),
    "offset": (60, 360),
}
FAULT_EVERY = pd.Timedelta(hours=50)
GAP_HOURS = (0.5, 2, 4, 8)


def damage(sound: pd.Series, rng: np.random.Generator) -> tuple[pd.Series, pd.Series]:
    """A copy with a fault every two days or so, and each reading's kind of fault, or "sound"."""
    quantity, times = str(sound.name), pd.DatetimeIndex(sound.index)
    values, kinds = sound.to_numpy(copy=True), np.full(len(sound), "sound", "U8")
    for slot in pd.date_range(times[0], times[-1] - pd.Timedelta(hours=42), freq=FAULT_EVERY):
        kind = rng.choice(list(DURATIONS))
        start = slot + pd.Timedelta(minutes=rng.integers(120, 1000))
        first = times.searchsorted(start)
        if times[first] - times[first - 1] > pd.Timedelta(hours=1):
            continue  # The station was silent then.
        end = times[first] + pd.Timedelta(minutes=round(rng.uniform(*DURATIONS[kind])))
        rows = slice(first, max(first + 1, times.searchsorted(end)))
        kinds[rows] = kind
        match kind:
            case "stuck":
                values[rows] = values[first - 1]
            case "sentinel":
                values[rows] = rng.choice(LIMITS[quantity].sentinels)
            case _:
                values[rows] += round(rng.uniform(*ERRORS[quantity]), 2) * rng.choice((-1, 1))
    return pd.Series(values, times), pd.Series(kinds, times)


def wrong_shares(sound: pd.DataFrame, seeds: range, rule: Rule = "robust") -> pd.Series:
    """By kind, the share of faulty readings kept; under "sound", of sound readings rejected."""
    results = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        planted = {quantity: damage(sound[quantity].dropna(), rng) for quantity in sound}
        damaged = pd.DataFrame({quantity: pair[0] for quantity, pair in planted.items()})
        flags = clean_frame(damaged, rule=rule).pivot(index="time", columns="quantity")["flag"]
        for quantity, (_, kinds) in planted.items():
            kept = flags[quantity].reindex(kinds.index) == "good"
            results.append(pd.DataFrame({"kind": kinds, "wrong": kept != (kinds == "sound")}))
    return pd.concat(results).groupby("kind")["wrong"].mean()


def fill_errors(sound: pd.DataFrame, gap_hours: float) -> tuple[pd.Series, pd.Series]:
    """Mean absolute error of the fills, and of straight lines, in gaps at every time of day."""
    into_cycle = (sound.index - sound.index[0]) % pd.Timedelta(hours=101)
    lost = (into_cycle > pd.Timedelta(0)) & (into_cycle < pd.Timedelta(hours=gap_hours))
    filled = clean_wide(sound[~lost]).reindex(sound.index)
    straight = sound[~lost].reindex(sound.index).interpolate("time").where(filled.notna())
    return (filled - sound)[lost].abs().mean(), (straight - sound)[lost].abs().mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=Path)
    parser.add_argument("--step", help="Average to this step first, such as 10min or 1h.")
    parser.add_argument("--start", help="The first day of the sound part.")
    parser.add_argument("--end", help="Its last day.")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    wide = read_weather(args.record, UTC).only_node()
    sound = wide[~wide.index.duplicated()].sort_index().loc[args.start : args.end].filter(ERRORS)
    sound = sound.apply(lambda column: column.where(LIMITS[column.name].allow(column)))
    if args.step:
        sound = sound.resample(args.step).mean().round(2).dropna(how="all")

    for rule in get_args(Rule):
        wrong = wrong_shares(sound, range(args.seeds), rule)
        missed = wrong.drop("sound")
        by_kind = ", ".join(f"{kind} {share:.1%}" for kind, share in missed.items())
        print(f"{rule:6} missed {missed.mean():.2%} ({by_kind}), false {wrong['sound']:.3%}")
    for hours in GAP_HOURS:
        ours, straight = fill_errors(sound, hours)
        if ours.isna().all():
            continue  # No reading falls in so short a gap.
        errors = (f"{name} {ours[name]:.2f} (line {straight[name]:.2f})" for name in sound)
        print(f"gap of {hours} h: error {', '.join(errors)}")


if __name__ == "__main__":
    main()
