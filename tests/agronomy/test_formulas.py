"""Each formula against the numbers that its source prints."""

import numpy as np
import pytest

from orchard_agronomy import black_rot, fire_blight, scab
from orchard_agronomy.suitability import suitability


def celsius(fahrenheit):
    return (np.asarray(fahrenheit, float) - 32) / 1.8


def test_revised_mills_table():
    temps_c = np.array([1, 5, 10, 10.5, 16, 20, 26])
    assert scab.required_wet_hours(temps_c) == pytest.approx([40.5, 21.2, 11, 10, 6.1, 6, 11.3])


def test_no_scab_infection_off_the_table():
    assert np.isinf(scab.required_wet_hours(np.array([-5, 0, 27, 35, np.nan]))).all()


@pytest.mark.parametrize(("degree_days", "mature_pct"), [(250, 50), (420, 95), (490, 99)])
def test_gadoury_and_machardys_milestones(degree_days, mature_pct):
    assert scab.mature_ascospores_pct(degree_days) == pytest.approx(mature_pct, abs=0.7)


def test_spores_stop_maturing_on_the_eighth_and_ninth_dry_day():
    rain_mm = np.array([1.0, *[0.0] * 9, 1.0])
    daily = np.diff(scab.ascospore_degree_days(np.full(11, 10.0), rain_mm), prepend=0)
    assert daily.tolist() == [10] * 8 + [0, 0, 10]


def test_spores_mature_on_without_a_rain_gauge_but_not_below_freezing():
    temps_c = np.array([-3.0, *[10.0] * 11])
    assert scab.ascospore_degree_days(temps_c, np.full(12, np.nan))[-1] == 110


@pytest.mark.parametrize(("temp_c", "days"), [(5, 17), (10, 16), (12.2, 14), (15, 12), (20, 9)])
def test_mills_incubation(temp_c, days):
    assert scab.incubation_days(temp_c) == days


def test_black_rot_hours():
    temps_c = np.array([16, 20, 26.6])
    assert black_rot.light_leaf_wet_hours(temps_c) == pytest.approx([13.8, 8.8, 5.0], abs=0.05)
    assert black_rot.severe_leaf_wet_hours(temps_c) == pytest.approx([54.1, 22.6, 13], abs=0.05)
    assert black_rot.fruit_wet_hours(temps_c) == pytest.approx([9.9, 9.0, 9.1], abs=0.06)


def test_black_rot_is_not_extrapolated():
    assert np.isinf(black_rot.light_leaf_wet_hours(np.array([0, 7.9, 32.1, np.nan]))).all()


def test_cougarblight_hourly_values():
    heat = fire_blight.hourly_heat(celsius([40, 50, 51, 60, 70, 70.4, 80, 88, 95, 96, 110]))
    assert heat.tolist() == [0, 0, 0.05, 0.52, 4, 4, 30, 52, 10, 0, 0]


def window(temp_c, wet_days):
    humidity_pct = np.full((21, 24), 75.0)
    humidity_pct[wet_days, :14] = 98
    return np.full(21 * 24, temp_c), humidity_pct.ravel()


def test_suitability_tells_cool_rain_from_warm_rain_from_a_dry_spell():
    cool, warm, dry = window(12, slice(16)), window(28, slice(16)), window(21, slice(0))
    assert suitability("scab", *cool) > 0.9 > 0.1 > suitability("scab", *warm)
    assert suitability("anthracnose", *warm) > 0.9 > 0.1 > suitability("anthracnose", *cool)
    assert suitability("powdery_mildew", *dry) > 0.9 > 0.1 > suitability("rust", *dry)


def test_suitability_ignores_the_last_five_days_gaps_and_unknown_diseases():
    assert suitability("scab", *window(15, slice(16, 21))) == 0
    assert suitability("scab", *np.full((2, 504), np.nan)) == 0
    assert suitability("ring_rot", *window(15, slice(21))) is None
