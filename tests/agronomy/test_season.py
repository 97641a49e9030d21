from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchard_agronomy.season import Site, assess_season
from orchard_agronomy.weather import HourlyWeather

START = datetime(2025, 4, 10, tzinfo=UTC)
DAY_ONE = START.date()
HOURS = {  # Humidity and rain.
    "R": (97, 1.0),
    "w": (95, 0.0),
    ".": (60, 0.0),
    "_": (40, 0.0),
    "?": (np.nan, np.nan),
}


def season(hours, temp_c=15.0, *, gauge=True, leaf_wet_pct=None, **site):
    """`hours` has a letter an hour: Rain, wet, dry (.), arid (_) or unknown (?)."""
    humidity_pct, rain_mm = np.array([HOURS[hour] for hour in hours]).T
    temps_c = np.broadcast_to(temp_c, len(hours))
    weather = HourlyWeather.of(temps_c, humidity_pct, rain_mm if gauge else None, leaf_wet_pct)
    return assess_season(weather, START, Site(**site))


def infections(disease, *args, **kwargs):
    return [found for found in season(*args, **kwargs).infections if found.disease == disease]


def celsius(fahrenheit):
    return (fahrenheit - 32) / 1.8


def test_a_scab_event_in_full():
    (found,) = infections("scab", "..Rwww...wwwww..", 20)
    hour = timedelta(hours=1)
    assert (found.start, found.end) == (START + 2 * hour, START + 13 * hour)
    assert (found.wet_hours, found.mean_temp_c, found.wetness) == (9, 20, "estimated")
    assert found.infected_at == START + 10 * hour
    assert found.lesions_due == date(2025, 4, 19)


@pytest.mark.parametrize(
    ("hours", "mean_f"), [(8, 67), (12, 63), (11, 72), (28, 48), (36, 41), (36, 50), (14, 65)]
)
def test_periods_that_extension_pathologists_called_scab_infections(hours, mean_f):
    assert len(infections("scab", "R" + "w" * (hours - 1), celsius(mean_f))) == 1


@pytest.mark.parametrize(
    ("hours", "temp_c", "events"),
    [
        ("R" + "w" * 7, 13, 1),
        ("R" + "w" * 6, 13, 0),
        ("w" * 48, 15, 0),  # Dew releases no spores.
        ("wwwwwwRww", 15, 0),
        ("Rwww" + "." * 7 + "wwww", 15, 1),
        ("Rwww" + "." * 8 + "Rwww", 15, 0),
        ("R" * 60, -5, 0),
        ("R" * 60, 35, 0),
        ("R" * 60, np.nan, 0),
    ],
)
def test_which_wet_periods_infect(hours, temp_c, events):
    assert len(infections("scab", hours, temp_c)) == events


def test_the_dry_hours_that_end_a_period_are_a_setting():
    assert len(infections("scab", "Rwww" + "." * 11 + "wwww", dry_hours=24)) == 1


def test_without_a_gauge_any_wet_hour_starts_a_period():
    assert len(infections("scab", "w" * 10, gauge=False)) == 1


@pytest.mark.parametrize(
    ("hours", "temp_c", "until_hour"),
    [
        (".." + "w" * 8 + "." * 20, 13, 9),
        ("w" * 7, 13, None),  # Too short, even with rain.
        ("w" * 6, 29, 5),  # Too hot for scab, but not for black rot.
        ("wwwwwwRww", 15, None),  # The gauge works.
        ("w" * 8 + "." * 9 + "R", 15, 7),  # It may have been mended since.
        ("w" * 8 + "." * 9 + "w" * 8, 15, 24),
    ],
)
def test_a_spell_that_a_dead_gauge_would_hide_is_reported(hours, temp_c, until_hour):
    found = season(hours, temp_c)
    assert not found.infections
    assert found.rainless_wet_until == (until_hour and START + timedelta(hours=until_hour))
    assert any("unplugged gauge" in note for note in found.notes) == bool(until_hour)


def test_no_gauge_is_doubted_without_one_or_on_dormant_trees():
    assert season("w" * 10, gauge=False).rainless_wet_until is None
    dormant = {"green_tip": DAY_ONE + timedelta(days=1)}
    assert season("w" * 10, stages=dormant).rainless_wet_until is None


def test_a_wetness_sensor_overrules_humidity():
    assert not infections("scab", "R" + "w" * 9, leaf_wet_pct=np.zeros(10))
    (found,) = infections("scab", "R" + "." * 9, leaf_wet_pct=np.full(10, 50))
    assert found.wetness == "measured"


@pytest.mark.parametrize(("hours", "gauge"), [("..RRRR" + "w" * 9, True), ("w" * 24, False)])
def test_a_wetness_sensor_stuck_at_dry_hides_no_infection(hours, gauge):
    sensor = np.r_[np.zeros(3), np.nan, np.zeros(len(hours) - 4)]
    found = season(hours + "w", gauge=gauge, leaf_wet_pct=np.r_[sensor, 0])
    assert [e.wetness for e in found.infections if e.disease == "scab"] == ["estimated"]
    assert any("seems stuck" in note for note in found.notes)


def test_a_wetness_sensor_stuck_at_wet_makes_no_infection():
    assert not season("R" + "_" * 48, leaf_wet_pct=np.full(49, 100)).infections


def test_a_wetness_sensor_is_doubted_only_since_it_last_changed():
    hours = "R" + "." * 19 + "RRR" + "w" * 9
    sensor = np.r_[np.full(10, 100), np.zeros(22)]
    found = infections("scab", hours, leaf_wet_pct=sensor)
    assert [each.wetness for each in found] == ["measured", "estimated"]


def test_a_wetness_sensor_may_stay_dry_under_snow():
    assert season("R" * 30, 0, leaf_wet_pct=np.zeros(30)).wetness == "measured"


def test_an_open_wet_period_reports_its_progress():
    assert season("..Rww", 20).scab_progress_pct == 50
    assert season("..Rww" + "." * 8, 20).scab_progress_pct is None


def test_nothing_infects_before_green_tip():
    assert not season("R" * 24, 20, stages={"green_tip": DAY_ONE + timedelta(days=1)}).infections


def test_models_without_their_dates_say_so_and_the_others_run():
    found = season("R" * 30, 20)
    assert {infection.disease for infection in found.infections} == {"scab", "black_rot"}
    for model in ("Ascospore", "Fire blight", "Sooty blotch", "Frost"):
        assert any(note.startswith(model) and "date" in note for note in found.notes)


def test_last_years_dates_count_as_none():
    dates = dict.fromkeys(("green_tip", "first_bloom", "petal_fall"), date(2024, 4, 1))
    assert season("R" * 30, 20, stages=dates) == season("R" * 30, 20)


def test_a_date_left_from_last_year_does_not_hide_this_years_frost():
    stages = {"green_tip": date(2024, 3, 20), "first_bloom": DAY_ONE}
    found = season("." * 3, [0, -3, 0], stages=stages)
    assert [frost.stage for frost in found.frosts] == ["first_bloom"]
    assert not any(note.startswith("Frost") for note in found.notes)


def test_half_the_spores_are_mature_after_250_degree_days():
    found = season("w" * 24 * 25, 10, gauge=False, stages={"green_tip": DAY_ONE})
    assert found.spores_mature_pct == 50.4


def test_maturity_is_unknown_without_the_weather_since_green_tip():
    found = season("." * 240, stages={"green_tip": DAY_ONE - timedelta(days=20)})
    assert found.spores_mature_pct is None
    assert any("since green tip" in note for note in found.notes)


@pytest.mark.parametrize(
    ("wet_hours", "temp_c", "stages", "details"),
    [
        (8, 20, {}, []),
        (9, 20, {}, ["light on leaves"]),
        (23, 20, {}, ["severe on leaves"]),
        (10, 16, {}, []),
        (10, 16, {"petal_fall": DAY_ONE}, ["on fruit"]),
    ],
)
def test_black_rot(wet_hours, temp_c, stages, details):
    found = infections("black_rot", "R" * wet_hours, temp_c, stages=stages)
    assert [infection.detail for infection in found] == details


def test_fire_blight_heat_is_the_sum_of_four_days():
    found = season("." * 24 * 6, celsius(70), stages={"first_bloom": DAY_ONE})
    assert found.fire_blight_heat == 384
    assert not found.infections  # The flowers stayed dry.


@pytest.mark.parametrize(
    ("history", "petal_fall_days", "events"), [("nearby", 9, 1), ("none", 9, 0), ("nearby", 1, 0)]
)
def test_fire_blight_needs_heat_wetting_and_flowers(history, petal_fall_days, events):
    stages = {"first_bloom": DAY_ONE, "petal_fall": DAY_ONE + timedelta(days=petal_fall_days)}
    hours = "." * 50 + "ww" + "." * 20
    found = infections("fire_blight", hours, celsius(70), stages=stages, blight_history=history)
    assert [event.infected_at for event in found] == [START + timedelta(hours=51)] * events


def test_days_are_those_of_the_orchards_zone():
    stages = {"first_bloom": DAY_ONE + timedelta(days=1)}
    found = season("." * 24, celsius(70), stages=stages, zone=ZoneInfo("Pacific/Auckland"))
    assert found.fire_blight_heat == 12 * 4


def test_sooty_blotch_counts_from_ten_days_after_petal_fall():
    found = season(("w" * 10 + "." * 14) * 40, stages={"petal_fall": DAY_ONE})
    (reached,) = found.infections
    assert found.sooty_blotch_wet_hours == 300
    assert (reached.disease, reached.wet_hours) == ("sooty_blotch", 250)
    assert reached.infected_at == START + timedelta(days=34, hours=9)


@pytest.mark.parametrize(
    ("stage", "days_ago", "low_c", "kill_pct"),
    [
        ("green_tip", 1, -7.7, []),
        ("green_tip", 1, -7.8, [10]),
        ("green_tip", 1, -12.2, [90]),
        ("full_bloom", 1, -2.1, []),
        ("full_bloom", 1, -2.2, [10]),
        ("full_bloom", 1, -3.9, [90]),
        ("green_tip", 30, -2.5, [10]),  # The buds have grown on, though nobody entered it.
        ("green_tip", -2, -15, []),
    ],
)
def test_frost_against_bud_stage(stage, days_ago, low_c, kill_pct):
    stages = {stage: DAY_ONE - timedelta(days=days_ago)}
    found = season("." * 6, [3, 0, low_c, 0, low_c, 4], stages=stages)
    assert [frost.kill_pct for frost in found.frosts] == kill_pct


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from("RRww.?"), st.floats(-5, 35)), min_size=30, max_size=120),
    st.integers(1, 120),
)
def test_later_weather_never_takes_a_warning_back(hours, cut):
    letters, temps_c = zip(*hours, strict=True)
    stages = dict.fromkeys(("green_tip", "first_bloom"), DAY_ONE)

    def warnings(count):
        found = season(letters[:count], temps_c[:count], stages=stages, blight_history="active")
        return {(each.disease, each.start, each.infected_at) for each in found.infections}

    assert warnings(cut) <= warnings(len(hours))
