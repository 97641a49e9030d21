import numpy as np
import pandas as pd
import pytest

from orchard_ingest.cleaning.fitness import humidity_fitness, unfit_spans
from orchard_ingest.cleaning.frames import clean_wide
from tests.ingest.cleaning.parts import changed, frame, noisy

HUMIDITY = "humidity_pct"


def station(days=30, peak=98, rain_mm=None, seed=0):
    """Hourly, dampest at midnight. With a gauge, it rains for four hours of every third night."""
    hours = np.arange(24 * days)
    wide = frame(
        "1h", humidity_pct=noisy(peak - 20, len(hours), seed=seed) + 20 * np.cos(hours * np.pi / 12)
    )
    return wide if rain_mm is None else wide.assign(rain_mm=rain_mm * ((hours + 2) % 72 < 4))


def reasons(now=None, **frames):
    verdicts = humidity_fitness({node: clean_wide(wide) for node, wide in frames.items()}, now)
    return {node: fitness.reason for node, fitness in verdicts.items() if not fitness.fit}


def test_sound_nodes_are_fit():
    assert reasons(a=station(), b=station(peak=95, rain_mm=1, seed=1), c=station(peak=100)) == {}


def test_ten_points_low_is_found_in_a_month_with_no_gauge():
    assert reasons(a=station(peak=88)) == {"a": "humidity never passed 88 % in 30 days"}
    assert reasons(a=station(days=12, peak=88)) == {}


def test_one_brief_peak_does_not_clear_a_low_sensor():
    peaked = changed(station(peak=88), HUMIDITY, [239, 240, 241], by=6)
    assert reasons(a=peaked) == {"a": "humidity reached 90 % for only 3 hours in 30 days"}


def test_rain_or_a_wet_leaf_shows_it_sooner():
    assert "even in wet weather" in reasons(a=station(days=8, peak=86, rain_mm=1))["a"]
    dewy = station(days=8, peak=86)
    assert "a" in reasons(a=dewy.assign(leaf_wet_pct=100.0 * (dewy[HUMIDITY] > 80)))


def test_a_dry_gauge_excuses_a_dry_month():
    assert reasons(a=station(peak=70, rain_mm=0)) == {}


@pytest.mark.parametrize("others", [1, 4])
def test_neighbours_show_it_within_days(others):
    sound = {f"n{seed}": station(days=3, seed=seed) for seed in range(others)}
    assert reasons(low=station(days=3, peak=88), **sound) == {
        "low": "humidity reads 10 points below its neighbours"
    }


def test_the_one_sound_node_among_low_ones_is_not_blamed():
    assert set(reasons(a=station(), b=station(peak=80), c=station(peak=81))) == {"b", "c"}


def test_a_node_far_above_the_others():
    dry = station(days=4, peak=70)
    assert reasons(a=dry, b=dry + 1, c=dry + 25) == {
        "c": "humidity reads 24 points above its neighbours"
    }


def pinned(hours):
    return changed(station(days=10), HUMIDITY, slice(-hours, None), to=100)


def test_six_hours_of_saturation_pass_and_three_days_beside_dry_neighbours_do_not():
    assert reasons(a=pinned(6), b=station(days=10)) == {}
    assert reasons(a=pinned(72), b=station(days=10)) == {
        "a": "humidity stayed pinned at saturation while its neighbours were dry"
    }


def test_three_saturated_days_need_fog_next_door_or_rain():
    assert "three days" in reasons(a=pinned(72))["a"]
    assert reasons(a=pinned(72), b=pinned(72)) == {}
    assert reasons(a=pinned(72).assign(rain_mm=0.5)) == {}


def test_only_the_month_before_now_counts():
    mended = changed(station(days=70), HUMIDITY, slice(0, 24 * 35), by=-12)
    assert reasons(a=mended) == {}
    assert "a" in reasons(mended.index[24 * 33].to_pydatetime(), a=mended)


def test_a_node_with_nothing_to_judge_is_not_accused():
    assert reasons(soil=frame(soil_temp_c=noisy(9, 50)), new=station()[:0], a=station()) == {}
    assert humidity_fitness({}) == {}


def test_spans_cover_the_part_of_a_season_that_reads_low():
    season = changed(station(days=150), HUMIDITY, slice(24 * 50, 24 * 100), by=-12)
    (span,) = unfit_spans(season)
    assert abs(span.start - season.index[24 * 50]) <= pd.Timedelta(days=2)
    assert abs(span.end - season.index[24 * 100]) <= pd.Timedelta(days=2)
    assert unfit_spans(station(days=150)) == unfit_spans(season[:0]) == []
