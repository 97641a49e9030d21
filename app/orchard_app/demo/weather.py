"""Five weeks of weather that end now, made up or taken from a file, and each node's faults."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from orchard_agronomy.weather import Floats, Ints
from orchard_app.demo.orchard import BLOCKS
from orchard_sensors.mq135 import CLEAN_AIR_PPM
from orchard_sensors.simulation.bench import Conditions, Fault

SPAN = timedelta(weeks=5)
STEP = timedelta(minutes=10)
_DAY = timedelta(days=1)

# Days ago, hours of rain, and mm an hour. On the hill each lasts a fifth as long.
_RAINS = ((29.4, 16, 1.1), (19.5, 22, 1.4), (12.3, 14, 0.9), (6.2, 2, 3.0), (1.6, 15, 1.3))
_DRY_BLOCK = "Hilltop"


def simulated(now: datetime, zone: ZoneInfo, block: str) -> pd.DataFrame:
    """A warming spring with a few spells of rain."""
    times = pd.date_range(end=pd.Timestamp(now).floor("min"), periods=SPAN // STEP, freq=STEP)
    days_ago = ((now - times) / _DAY).to_numpy()
    local = times.tz_convert(zone)
    hour = (local.hour + local.minute / 60).to_numpy()
    regional, own = np.random.default_rng(0), np.random.default_rng(list(block.encode()))

    def drift(size: float, every_days: float) -> Floats:
        knots = np.arange(0, SPAN.days + every_days, every_days)
        return np.interp(days_ago, knots, regional.normal(0, size, len(knots)))

    def noise(size: float) -> Floats:
        return own.normal(0, size, len(times))

    rain_mm_h, wet = np.zeros(len(times)), np.zeros(len(times))
    for began, hours, rate in _RAINS:
        hours = round(hours / 5) if block == _DRY_BLOCK else hours
        since_h = (began - days_ago) * 24
        rain_mm_h += rate * ((since_h >= 0) & (since_h < hours))
        wet += np.interp(since_h, (-4, 0, hours, hours + 5), (0, 1, 1, 0))
    warmth = np.cos(2 * np.pi * (hour - 15) / 24)
    season_c = 14 - days_ago / 8
    dry_pct = 66 - 16 * warmth + drift(2.5, 1)
    columns = {
        "air_temp_c": season_c + drift(1.2, 2) + 5 * warmth * (1 - 0.8 * wet) + noise(0.08),
        "humidity_pct": dry_pct + (97.5 - dry_pct) * wet + noise(0.4),
        "pressure_hpa": 968 + drift(3, 2) - 2 * wet + noise(0.05),
        "soil_temp_c": season_c - 1.5 + np.cos(2 * np.pi * (hour - 19) / 24) + noise(0.04),
        "gas_ppm": CLEAN_AIR_PPM - 12 * warmth + noise(2),
        "rain_mm": 0.2 * own.poisson(rain_mm_h / 6 / 0.2),
    }
    return pd.DataFrame(columns, times)


def stretch_of(recorded: pd.DataFrame) -> pd.DataFrame:
    """The five weeks of a record with the most mild, humid hours, at most a reading a STEP."""
    recorded = recorded[~recorded.index.duplicated()].sort_index()
    steps = recorded.groupby(pd.DatetimeIndex(recorded.index).floor(STEP))
    thinned = steps.first()
    if "rain_mm" in recorded:
        thinned["rain_mm"] = steps["rain_mm"].sum(min_count=1)
    air = thinned.reindex(columns=["air_temp_c", "humidity_pct"])
    muggy = air["air_temp_c"].between(8, 25) & (air["humidity_pct"] >= 90)
    earliest_end = min(thinned.index[0] + SPAN, thinned.index[-1])
    latest_first = muggy.rolling(SPAN).sum().loc[earliest_end:].iloc[::-1]
    end = latest_first.index[int(latest_first.argmax())]
    return thinned.loc[end - SPAN : end]


def ending_now(stretch: pd.DataFrame, now: datetime) -> pd.DataFrame:
    """Moved by whole days, so that nights stay nights, unless it is too short to spare one."""
    first, last = stretch.index[0], stretch.index[-1]
    shift = pd.Timedelta(now - last)
    shift = shift.ceil("D") if last - first > 2 * _DAY else shift.floor("min")
    return stretch.set_axis(stretch.index + shift).loc[:now]


def exposure(weather: pd.DataFrame, block: int) -> list[tuple[float, Conditions]]:
    """What a block's sensors meet. The first has the weather as it is; the others, faults too."""
    weather = weather.reindex(columns=list(Conditions._fields[:-1]))
    weather["air_temp_c"] += BLOCKS[block].warmer_c
    days_ago = ((weather.index[-1] - weather.index) / _DAY).to_numpy()
    faults: list[tuple[Fault, ...]] = [()] * len(weather)

    def during(began_days_ago: float, hours: float) -> Ints:
        return np.flatnonzero(
            (days_ago <= began_days_ago) & (days_ago > began_days_ago - hours / 24)
        )

    if block == 1:  # Spikes, and a soil probe with a loose wire.
        for began in (17.1, 5.3, 3.6):
            weather.loc[weather.index[during(began, 1)[:1]], "air_temp_c"] += 14
        for row in during(4.5, 14):
            faults[row] = (Fault.SOIL_LOOSE,)
    elif block == 2:  # A thermometer that jumps and returns, and an air sensor that resets.
        weather.loc[weather.index[during(5.1, 2)], "air_temp_c"] -= 9
        for row in (*during(3.2, 0.5), *during(15, 1)):
            faults[row] = (Fault.AIR_RESET,)
    elif block == 3:  # A battery that runs flat.
        weather = weather[days_ago >= min(2.2, days_ago[0] / 2)]
    rows = zip(weather.index, weather.to_numpy().tolist(), faults, strict=False)
    return [(time.timestamp(), Conditions._make((*values, fault))) for time, values, fault in rows]
