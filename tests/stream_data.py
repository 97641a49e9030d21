"""Simulated readings with sensor faults, and the check that a store holds their cleaning."""

import json

import numpy as np
import pandas as pd

from orchard_core.quantities import QUANTITIES
from orchard_ingest.cleaning import clean_arrays
from orchard_ingest.cleaning.frames import clean_frame, to_readings

START_S = 1_717_200_000


def weather(count, seed=0, *, faulty=True, start_s=START_S, step_s=600):
    """A wide frame. The faults are spikes, sentinels, a stuck sensor, an offset and gaps."""
    rng = np.random.default_rng(seed)
    times_s = start_s + np.arange(count) * step_s
    day = np.sin(times_s * 2 * np.pi / 86_400 + rng.random())
    levels = {
        "air_temp_c": (15, 6, 0.15),
        "humidity_pct": (70, -20, 0.6),
        "pressure_hpa": (1005, 1, 0.06),
        "soil_temp_c": (12, 1, 0.03),
        "gas_ppm": (420, 15, 2),
    }
    columns = {
        name: mean + swing * day + rng.normal(0, noise, count)
        for name, (mean, swing, noise) in levels.items()
    }
    kept = np.ones(count, bool)
    for at in rng.integers(0, count, count // 60 if faulty else 0):
        values, length = columns[rng.choice(list(levels))], rng.integers(2, 50)
        match rng.integers(6):
            case 0:
                values[at] += 20
            case 1:
                values[at : at + length] = -127
            case 2:
                values[at : at + length] = values[at]
            case 3:
                values[at : at + length] += 12
            case 4:
                values[at : at + length // 4] = np.nan
            case 5:
                kept[at : at + length // 2] = False
    index = pd.to_datetime(times_s, unit="s", utc=True).rename("time")
    return pd.DataFrame(columns, index).round(2)[kept].dropna(how="all")


def wire_readings(wide):
    """The frame's rows as a node sends them, with `seq` from 1."""
    rows = zip(wide.index, wide.to_dict("records"), strict=True)
    return [
        {"seq": seq, "time": int(time.timestamp())} | {k: v for k, v in row.items() if v == v}
        for seq, (time, row) in enumerate(rows, 1)
    ]


def message(readings, boot="b1"):
    return json.dumps({"boot": boot, "readings": readings}).encode()


def assert_holds(store, node, wide):
    pd.testing.assert_frame_equal(
        store.read_flagged(node), clean_frame(wide, node), check_exact=True
    )


def assert_cleaned_series(influx, node, wide):
    """What a dashboard sees in InfluxDB, which reading through the store partly works out anew."""
    cleaned = clean_arrays(*to_readings(wide))
    expected = pd.DataFrame(cleaned.value, np.rint(cleaned.time_s * 1000), list(QUANTITIES))
    rows = influx.query(f"SELECT {', '.join(QUANTITIES)} FROM cleaned WHERE node = $n", n=node)
    stored = pd.DataFrame(rows, dtype=float).set_index("time").rename_axis(None)
    pd.testing.assert_frame_equal(stored, expected.dropna(how="all"), check_exact=True)


def holds(store, node, wide):
    return store.read_flagged(node).equals(clean_frame(wide, node))
