"""Faults are caught, each with its reason, and the readings beside them are left alone."""

import numpy as np
import pytest

from benchmarks.cleaning_accuracy import ERRORS, wrong_shares
from tests.ingest.cleaning.parts import DAY, all_as, changed, frame, noisy, rejected, rows_of, sound

TEMP, HUMIDITY, PRESSURE, SOIL = "air_temp_c", "humidity_pct", "pressure_hpa", "soil_temp_c"


@pytest.mark.parametrize(
    ("quantity", "value", "reason"),
    [
        (TEMP, 85, "sentinel"),
        (TEMP, -140.9, "out_of_range"),
        (TEMP, -7999, "out_of_range"),
        (TEMP, np.inf, "out_of_range"),
        (TEMP, -1e308, "out_of_range"),
        (HUMIDITY, 0, "sentinel"),
        (HUMIDITY, -2.85, "out_of_range"),
        (PRESSURE, 600, "sentinel"),
        (SOIL, -127, "sentinel"),
        (SOIL, 127.94, "out_of_range"),
        ("gas_ppm", -1, "out_of_range"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_an_impossible_value_is_flagged_and_kept_as_raw(quantity, value, reason):
    wide = changed(sound(), quantity, 200, to=value)
    assert rejected(wide, quantity) == {200: reason}
    assert rows_of(wide, quantity)["raw"].iloc[200] == value


@pytest.mark.parametrize(
    ("count", "reason"), [(1, "spike"), (2, "burst"), (5, "burst"), (6, "offset"), (36, "offset")]
)
@pytest.mark.parametrize(
    ("quantity", "error"),
    [(TEMP, 4), (HUMIDITY, -18), (PRESSURE, 2.5), (SOIL, -3), ("gas_ppm", 300)],
)
def test_a_jump_that_returns(quantity, error, count, reason):
    rows = range(200, 200 + count)
    assert rejected(changed(sound(), quantity, rows, by=error), quantity) == all_as(reason, rows)


@pytest.mark.parametrize("step_s", [60, 150, 600, 1800, 3600])
def test_spikes_offsets_and_stuck_sensors_at_every_step(step_s):
    hour = 3600 // step_s
    offset, stuck = range(30 * hour, 34 * hour), range(60 * hour, 68 * hour)
    wide = changed(sound(step_s=step_s), TEMP, 10 * hour, by=8)
    wide = changed(
        changed(wide, TEMP, offset, by=-8), TEMP, stuck, to=wide[TEMP].iloc[stuck[0] - 1]
    )
    assert rejected(wide, TEMP) == {10 * hour: "spike"} | all_as("offset", offset) | all_as(
        "stuck", stuck
    )


def test_irregular_steps():
    wide = sound(step_s=60).sample(frac=0.2, random_state=0).sort_index()
    rows = range(500, 530)
    assert rejected(changed(wide, TEMP, rows, by=5), TEMP) == all_as("offset", rows)


def test_a_spike_is_found_among_too_few_readings_for_the_plain_rule():
    wide = changed(frame(air_temp_c=noisy(15, 10)), TEMP, 5, by=20)
    assert rejected(wide, TEMP, "plain") == {}
    assert rejected(wide, TEMP) == {5: "spike"}


@pytest.mark.parametrize("value", [85, 45])
def test_four_equal_faults_do_not_mask_each_other(value):
    wide = changed(frame(soil_temp_c=noisy(15, 30)), SOIL, range(12, 16), to=value)
    assert list(rejected(wide, SOIL)) == [12, 13, 14, 15]


@pytest.mark.parametrize("value", [85, 45])
def test_a_large_fault_does_not_hide_a_small_one(value):
    wide = changed(changed(frame(soil_temp_c=noisy(15, 30)), SOIL, 10, to=value), SOIL, 15, by=5)
    assert list(rejected(wide, SOIL)) == [10, 15]


@pytest.mark.parametrize("rows", [[200, 210], [200, 201, 202, 220, 221, 222]])
def test_the_calm_between_two_like_faults_is_kept(rows):
    assert list(rejected(changed(sound(), TEMP, rows, by=6), TEMP)) == rows


def test_a_spike_inside_an_offset():
    wide = changed(changed(sound(), TEMP, range(200, 230), by=6), TEMP, 215, by=-6)
    assert list(rejected(wide, TEMP)) == list(range(200, 230))


def test_an_offset_that_carries_some_readings_past_the_limit():
    humidity = np.linspace(70, 90, 100).round(2)
    wide = changed(frame(humidity_pct=humidity), HUMIDITY, range(40, 70), by=22)
    found = rejected(wide, HUMIDITY)
    assert list(found) == list(range(40, 70))
    assert set(found.values()) == {"offset", "out_of_range"}


def test_a_large_offset_that_lasts_a_day():
    rows = range(DAY, 2 * DAY)
    assert rejected(changed(sound(), TEMP, rows, by=-12), TEMP) == all_as("offset", rows)


def test_a_sensor_that_fails_and_comes_only_partly_back():
    wide = changed(changed(sound(), TEMP, range(200, 350), by=-18), TEMP, range(200, 203), to=-60)
    wide = changed(wide, TEMP, range(350, 440), to=-50)
    assert list(rejected(wide, TEMP)) == list(range(200, 440))


def test_a_loose_wire():
    rows = range(200, 240)
    wide = changed(sound(), HUMIDITY, rows, to=np.random.default_rng(1).uniform(-5, 100, 40))
    found = set(rejected(wide, HUMIDITY))
    assert found <= set(rows)
    assert len(found) >= 37


def test_frozen_pressure_is_flagged_but_two_equal_hours_pass():
    pressure = (1000.1 + 0.3 * np.arange(30)).round(1)
    wide = frame("1h", pressure_hpa=pressure)
    assert rejected(changed(wide, PRESSURE, 11, to=pressure[10]), PRESSURE) == {}
    for start in (10, 13):  # The second is frozen at a whole number.
        rows = range(start + 1, start + 6)
        frozen = changed(wide, PRESSURE, rows, to=pressure[start])
        assert rejected(frozen, PRESSURE) == all_as("stuck", rows)


def test_whole_hpa_that_jumps_to_catch_up_was_stuck():
    pressure = np.linspace(1000, 1016, 2 * DAY).round()
    wide = changed(frame(pressure_hpa=pressure), PRESSURE, range(100, 200), to=pressure[99])
    assert set(range(112, 200)) <= set(rejected(wide, PRESSURE)) <= set(range(100, 200))


@pytest.mark.parametrize(("quantity", "value"), [(SOIL, 11.25), (PRESSURE, 1013), (HUMIDITY, 96)])
def test_nothing_rests_for_four_days(quantity, value):
    assert len(rejected(frame(**{quantity: [value] * 4 * DAY}), quantity)) > 3.9 * DAY


def test_saturation_that_outlasts_a_night_and_ends_in_a_jump():
    humidity = np.r_[np.linspace(80, 100, 20), [100] * 120, noisy(60, 20)]
    assert rejected(frame(humidity_pct=humidity), HUMIDITY) == all_as("stuck", range(80, 140))


def test_the_plain_rule_is_limits_and_three_sigma_alone():
    wide = changed(changed(sound(), PRESSURE, 100, by=10), PRESSURE, 300, to=1200)
    wide = changed(wide, PRESSURE, range(400, 470), to=1005.25)
    assert rejected(wide, PRESSURE, "plain") == {100: "outlier", 300: "out_of_range"}


def test_planted_faults_in_simulated_weather():
    record = sound(days=120)[list(ERRORS)]
    robust, plain = (wrong_shares(record, range(2), rule) for rule in ("robust", "plain"))
    assert robust.drop("sound").mean() <= 0.045 < plain.drop("sound").mean()
    assert robust["sound"] <= 0.002
