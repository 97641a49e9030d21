"""Weather that a plain 3σ rule or a flat-line test throws away."""

import numpy as np
import pytest

from orchard_ingest.cleaning.frames import clean_frame
from tests.ingest.cleaning.parts import DAY, changed, frame, noisy, rejected, sound


def assert_kept(wide):
    assert set(clean_frame(wide)["flag"]) == {"good"}


@pytest.mark.parametrize("step_s", [60, 600, 3600])
def test_noise_alone(step_s):
    assert_kept(sound(days=20, step_s=step_s))


def test_a_front_does_not_lock_out_what_follows():
    assert_kept(changed(frame(air_temp_c=noisy(20, 600)), "air_temp_c", range(100, 600), by=-8))


def test_a_shower_that_starts_at_once_and_fades():
    shower = np.r_[np.zeros(50), np.exp(-np.arange(50) / 8)]
    assert_kept(
        frame(
            air_temp_c=noisy(26, 100) - 9 * shower,
            humidity_pct=noisy(50, 100) + 45 * shower,
            pressure_hpa=noisy(1005, 100) + 3 * shower,
        )
    )


def test_a_passing_cloud_is_vouched_for_by_the_other_quantity():
    rows = range(50, 58)
    cooled = changed(
        frame(air_temp_c=noisy(25, 100), humidity_pct=noisy(60, 100)), "air_temp_c", rows, by=-4
    )
    assert list(rejected(cooled, "air_temp_c")) == list(rows)
    assert_kept(changed(cooled, "humidity_pct", rows, by=16))


def test_humidity_that_jumps_with_rain_in_the_gauge():
    rows = range(50, 74)
    wet = changed(
        frame(humidity_pct=noisy(55, 100), rain_mm=[0] * 100), "humidity_pct", rows, by=42
    )
    assert list(rejected(wet, "humidity_pct")) == list(rows)
    assert_kept(changed(wet, "rain_mm", 50, to=0.4))


def test_a_wet_night_with_sharp_edges():
    assert_kept(changed(frame(humidity_pct=noisy(55, DAY)), "humidity_pct", range(30, 110), by=42))


@pytest.mark.parametrize("level", [100, 99.9, 98, 102.5])
@pytest.mark.parametrize("hours", [6, 14, 40])
def test_fog(level, hours):
    humidity = np.r_[np.linspace(70, level, 20), [level] * 6 * hours, np.linspace(level, 60, 12)]
    assert_kept(frame(humidity_pct=humidity, air_temp_c=noisy(9, len(humidity), 0.3)))


def test_a_slow_ramp_in_the_steps_of_a_ds18b20():
    assert_kept(frame(soil_temp_c=10 + 0.0625 * np.repeat(np.arange(32), 120)))


def test_soil_held_at_freezing_for_weeks():
    assert_kept(frame(soil_temp_c=[0.0625] * 20 * DAY))


def test_pressure_logged_hourly_in_whole_hpa():
    hourly = [1010] * 19 + [1011, 1009, 1009, 1011, 1010] + [1009] * 12 + [1008] * 20
    assert_kept(frame(pressure_hpa=np.repeat(hourly, 6)))


def test_a_cloudburst_and_a_wetted_leaf_are_no_spikes():
    once = np.arange(2 * DAY) == 100
    assert_kept(frame(rain_mm=25.0 * once, leaf_wet_pct=100.0 * once))


def test_a_change_across_a_silence_is_no_jump():
    wide = changed(frame(air_temp_c=noisy(10, 100)), "air_temp_c", range(40, 55), by=7)
    assert rejected(wide.drop(wide.index[[*range(30, 40), *range(55, 65)]]), "air_temp_c") == {}


def test_readings_between_two_failures():
    wide = changed(
        frame(humidity_pct=noisy(70, 200)),
        "humidity_pct",
        [*range(50, 90), *range(110, 150)],
        to=-0.3,
    )
    assert set(rejected(wide, "humidity_pct").values()) == {"out_of_range"}
