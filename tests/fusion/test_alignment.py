from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchard_fusion.alignment import Place, find_block, hourly_table, window_span
from orchard_fusion.attention import summarise_attention
from orchard_models.spec import WINDOW_QUANTITIES

START = datetime(2024, 5, 1, tzinfo=UTC)
TIMES = pd.date_range(START, periods=40 * 144, freq="10min")
HOURS_SINCE_START = pd.DataFrame({"air_temp_c": np.arange(len(TIMES)) / 6, "rain_mm": 0.5}, TIMES)
TEMPERATURE, RAIN = map(WINDOW_QUANTITIES.index, ("air_temp_c", "rain_mm"))


def test_window_holds_hourly_means_and_rain_sums():
    window = hourly_table(HOURS_SINCE_START).window(START + timedelta(hours=600, minutes=50))
    assert window.shape == (504, len(WINDOW_QUANTITIES))
    assert window[-1, TEMPERATURE] == pytest.approx(599 + 3.5 / 6)
    assert (window[:, RAIN] == 3).all()
    assert np.isnan(np.delete(window, [TEMPERATURE, RAIN], axis=1)).all()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(-30 * 1440, 70 * 1440))
def test_window_depends_only_on_the_readings_in_its_span(minutes):
    time = START + timedelta(minutes=minutes)
    start, end = window_span(time)
    assert end <= time
    np.testing.assert_array_equal(
        hourly_table(HOURS_SINCE_START).window(time),
        hourly_table(HOURS_SINCE_START[(start < TIMES) & (end >= TIMES)]).window(time),
    )


def test_an_hour_without_readings_is_unknown_not_dry():
    gappy = HOURS_SINCE_START.copy()
    gappy.iloc[1:7] = np.nan
    assert np.isnan(hourly_table(gappy).window(START + timedelta(hours=1))[-1, RAIN])


@pytest.mark.parametrize(
    ("place", "block"),
    [
        ((46.0005, 6.0019), "west"),
        ((46.0005, 6.0021), "east"),
        ((46.0011, 6.001), "west"),  # 11 m outside.
        ((46.003, 6.001), None),
        ((46.011, 6.0), "hill"),
        ((-46.0005, 6.001), None),
    ],
)
def test_place_selects_block(place, block):
    blocks = {
        "west": [(46, 6), (46.001, 6), (46.001, 6.002), (46, 6.002)],
        "east": [(46, 6.002), (46.001, 6.002), (46.001, 6.004), (46, 6.004)],
        "hill": [(46.01, 6)],
        "unmapped": [],
    }
    assert find_block(Place(*place), blocks) == block


def test_attention_names_the_day_and_only_measured_quantities():
    end = START + timedelta(days=30)
    shares = np.full((21, len(WINDOW_QUANTITIES)), 0.001, np.float32)
    shares[-12, RAIN] = 0.8
    window = hourly_table(HOURS_SINCE_START).window(end)
    attention = summarise_attention(shares, window, WINDOW_QUANTITIES, end)
    assert max(attention.days, key=attention.days.get) == 12
    assert set(attention.quantities) == {"air_temp_c", "rain_mm"}
    assert attention.describe().startswith("Weather attended to: 2024-05-19 (95%)")
