import numpy as np
import pandas as pd
import pytest

from benchmarks.cleaning_accuracy import fill_errors
from orchard_ingest.cleaning import clean_arrays
from orchard_ingest.cleaning.frames import clean_frame, clean_wide, to_readings
from tests.ingest.cleaning.parts import DAY, changed, frame, noisy, rows_of, sound
from tests.stream_data import weather

TEMP = "air_temp_c"


def test_interpolation_goes_by_time_and_not_by_row():
    wide = frame("1min", air_temp_c=np.linspace(10, 12, 41)).iloc[[0, 10, 40]]
    cleaned = clean_arrays(*to_readings(changed(wide, TEMP, 1, to=85)))
    assert list(cleaned.value[:, 0]) == [10, 10.5, 12]


def test_a_replaced_reading_says_why_and_how():
    row = rows_of(frame(air_temp_c=[10, 10.2, 85, 10.6]), TEMP).iloc[2]
    assert (row["raw"], row["value"], row["flag"]) == (85, 10.4, "sentinel+interpolated")


@pytest.mark.parametrize(
    ("count", "flag"),
    [(1, "interpolated"), (11, "interpolated"), (12, "daily_cycle"), (47, "daily_cycle")],
)
def test_absent_rows_and_empty_cells_are_filled_alike(count, flag):
    wide, rows = sound(), range(200, 200 + count)
    absent = rows_of(wide.drop(wide.index[rows]), TEMP)
    pd.testing.assert_frame_equal(absent, rows_of(changed(wide, TEMP, rows, to=np.nan), TEMP))
    assert list(absent.index) == list(wide.index)
    assert set(absent["flag"].iloc[rows]) == {flag}
    assert absent["raw"].iloc[rows].isna().all()
    assert np.allclose(absent["value"], wide[TEMP], atol=1)


def test_one_missed_hour_is_a_short_gap():
    wide = sound(step_s=3600)
    assert rows_of(wide.drop(wide.index[30]), TEMP)["flag"].iloc[30] == "interpolated"


def test_no_part_of_a_gap_beyond_the_limit_is_filled():
    wide = changed(sound(), TEMP, range(200, 260), to=np.nan)
    assert clean_wide(wide)[TEMP].isna().sum() == 60


def test_the_first_and_last_values_are_not_extended():
    wide = changed(sound(), TEMP, [0, 1, -2, -1], to=85)
    assert list(np.flatnonzero(clean_wide(wide)[TEMP].isna())) == [0, 1, 4 * DAY - 2, 4 * DAY - 1]


def test_a_long_gap_stays_empty_with_no_other_day_to_go_by():
    wide = changed(sound(days=1), TEMP, range(50, 80), to=np.nan)
    assert clean_wide(wide)[TEMP].isna().sum() == 30


def test_the_daily_cycle_beats_a_straight_line():
    ours, straight = fill_errors(sound(days=60)[[TEMP, "humidity_pct"]], 8)
    assert (ours < straight / 2).all()


def test_humidity_is_not_filled_past_saturation():
    wide = changed(sound()[["humidity_pct"]], "humidity_pct", slice(None), by=12).clip(upper=103)
    peak = DAY + wide["humidity_pct"].iloc[DAY : 2 * DAY].argmax()
    filled = rows_of(wide.drop(wide.index[peak - 20 : peak + 20]), "humidity_pct")
    assert filled["value"][filled["flag"] == "daily_cycle"].max() == 100


def test_rain_is_never_filled():
    wide = frame(air_temp_c=noisy(10, 12), rain_mm=[1, 1, np.nan, 1, -5, 1, 1, 1, 1, 1, 1, 1])
    rain = clean_wide(wide.drop(wide.index[8]))["rain_mm"]
    assert list(np.flatnonzero(rain.isna())) == [2, 4, 8]


def test_jitter_and_a_change_of_step_are_no_gaps():
    steps_s = np.r_[np.random.default_rng(0).integers(500, 700, 100), [3600] * 20]
    wide = frame(air_temp_c=noisy(10, 120))
    wide.index = wide.index[0] + pd.to_timedelta(steps_s.cumsum(), "s")
    assert len(clean_frame(wide)) <= 121  # The first slow step may pass for one missed reading.


def test_a_few_quick_readings_among_slow_ones():
    wide = sound(days=1, step_s=60).iloc[[*range(0, 300, 30), 301, 303, *range(330, 600, 30)]]
    assert rows_of(wide, TEMP)["raw"].count() == len(wide)


def test_both_ways_to_the_usable_values_agree():
    wide = weather(2000)
    long = clean_frame(wide).astype({"quantity": str})
    pivoted = long.pivot(index="time", columns="quantity", values="value").rename_axis(columns=None)
    pd.testing.assert_frame_equal(pivoted, clean_wide(wide), check_like=True)


@pytest.mark.parametrize("count", [0, 1, 2])
@pytest.mark.parametrize("rule", ["robust", "plain"])
def test_the_shortest_records(count, rule):
    assert len(clean_frame(sound()[:count], rule=rule)) == 5 * count
