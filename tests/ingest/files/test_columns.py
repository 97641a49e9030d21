"""Which column is taken for what, in which unit, and for which site."""

import pandas as pd
import pytest

from orchard_core.errors import InputError, UsageError
from orchard_ingest.files.vocabulary import meaning_of


def table(columns, step="10min"):
    frame = pd.DataFrame(columns)
    frame.index = pd.date_range("2024-05-28", periods=len(frame), freq=step, name="time")
    return frame.to_csv()


NAMES = {
    "air_temp_c": "Temp|AIRTEMP|AirT_Avg|T2M|Ta|TT_TU|tempf|outTemp|Außentemperatur|Temp. ext.|"
    "Air Temp (℉)|Temperatur 2m [°C]|temp_c|Outdoor Temperature(℃)|Temperature 10 min avg|"
    "Dry bulb temperature|Air temperature 200 cm|T107_C|Temperature (*C)|bme280_temperature",
    "humidity_pct": "RH|rh_pct|RelHum|Humidité|HR (%)|Rel. Feuchte|Luftfeuchtigkeit|outHumidity|"
    "Hygrométrie|RH avg 1 hr|r.F. (%)",
    "soil_temp_c": "soil.temp|SoilT_Avg|Tsoil|Bodentemp. 10cm|T sol|soil_temperature_0_to_7cm|"
    "Soil Temp 4 in|SOILTEMP",
    "pressure_hpa": "Bar|BP_kPa|Luftdruck|Pression atmosphérique|baromrelin|p (mbar)|Abs Pres, kPa",
    "rain_mm": "Rainfall|PRCP|Pluviométrie|Regen|dailyrainin|Rain 10 min|Precip (inches)",
    "leaf_wet_pct": "Leaf Wetness (minutes)|Wetness, %|Blattfeuchte|Humectation|LW|leafwet1",
    "gas_ppm": "gas_ppm|CO2 (ppm)|MQ135",
    None: "Dew Point Temp|Indoor Temperature|inTemp|tempinf|Innentemperatur|cpu_temp|PTemp|"
    "Wind Chill|Soil Moisture|Bodenfeuchte|v.pressure|Vapor Pressure|Absolute Humidity|"
    "leaf.wet.mV|Leaf Temp|Niederschlagsdauer|temp_flag|gas_volts|Monthly Rain|"
    "precipitation_probability|"
    "Water Temp|Wet Bulb Temp|Pressure Trend|temperature_std|Wind (km/hr)|Sunshine (hr)|Tdew",
}


@pytest.mark.parametrize("quantity", NAMES)
def test_names(quantity):
    meanings = {name: meaning_of(name) for name in NAMES[quantity].split("|")}
    taken = {name: m and not m.is_extreme and m.quantity for name, m in meanings.items()}
    assert taken == dict.fromkeys(taken, quantity)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("temp", [12, 85, 14, 191], [12, 85, 14, 191]),
        ("temp", [50, 59, 68], [10, 15, 20]),
        ("Temp (°F)", [32, 41], [0, 5]),
        ("temp", ["(3.5)", "2.5-", "−1,5", "１２", "1.2E+01"], [-3.5, -2.5, -1.5, 12, 12]),
        ("pressure", [101.3, 99], [1013, 990]),
        ("pressure", ["1,013", "998"], [1013, 998]),
        ("pressure (hPa)", ["1.013", "998"], [1013, 998]),
        ("pressure (Pa)", ["101,325", "99,800"], [1013.25, 998]),
        ("pressure (Pa)", ["101.325", "99.800"], [1013.25, 998]),
        ("pressure", ["29,921"], [1013.2415]),
        ("Rain (mm/h)", [0, 6, 1.2], [0, 1, 0.2]),
        ("rain_mm_h", [0, 6, 1.2], [0, 1, 0.2]),
        ("Regenintensität [mm/min]", [0, 0.1], [0, 1]),
        ("Rain rate (mm/day)", [0, 144], [0, 1]),
        ("Daily rain (mm)", [0, 0.2, 0.2, 1.0, 0, 0.4], [0, 0.2, 0, 0.8, 0, 0.4]),
        ("Rain accumulated", [0, 5, 0, 5, 5.2], [0, 5, 0, 0, 0.2]),
        ("Cumul de pluie", [0, 0.6, 0.4, 1, 0.2], [0, 0.6, 0.4, 1, 0.2]),
        ("rain", [0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6], [0, *[1, 0] * 6]),
        ("rain", [0, 0.2, 0.2, 0.2, 0.2, 0], [0, 0.2, 0.2, 0.2, 0.2, 0]),
        ("leaf wetness", [0, 5, 10], [0, 50, 100]),
        ("leaf wetness", ["dry", "wet"], [0, 100]),
        ("leaf wetness (s)", [0, 300], [0, 50]),
    ],
)
def test_values(read, name, cells, expected):
    assert list(read(table({name: cells})).only_node().iloc[:, 0]) == pytest.approx(expected)


def test_a_rate_is_not_stretched_over_a_gap(read):
    lines = table({"rain mm/h": [6] * 20}).splitlines()
    assert set(read("\n".join(lines[:6] + lines[14:])).only_node()["rain_mm"]) == {1}


@pytest.mark.parametrize(
    ("columns", "quantity", "unit", "last"),
    [
        ({"temp": [30, 35, 41]}, "air_temp_c", "F", 5),
        ({"temp": [10, 14, 23], "bar": [30, 30, 30]}, "air_temp_c", "°f", -5),
        ({"pressure": [750, 750]}, "pressure_hpa", "mmHg", 999.918),
        ({"temp C": [9, 9], "rain": [0.01, 0.02]}, "rain_mm", "in", 0.508),
        ({"temp F": [50, 50], "rain": [0.2, 0.6]}, "rain_mm", "mm/h", 0.1),
    ],
)
def test_a_unit_that_the_values_leave_open_is_asked_for(read, columns, quantity, unit, last):
    with pytest.raises(InputError, match=f"--unit {quantity}="):
        read(table(columns))
    frame = read(table(columns), units={quantity: unit}).only_node()
    assert frame[quantity].iloc[-1] == pytest.approx(last)


@pytest.mark.parametrize(("dew_point", "air_temp_c"), [(23.3, 0), (25.8, 32)])
def test_a_dew_point_tells_frost_from_heat(read, dew_point, air_temp_c):
    text = table({"Temp Out": [32], "Out Hum": [70], "Dew Pt.": [dew_point], "Bar": [30]})
    assert read(text).only_node()["air_temp_c"].item() == air_temp_c


def test_a_winter_in_fahrenheit_is_not_taken_for_a_summer(read):
    text = table({"temp": [5, 12, 19, 25, 36, 20]})
    assert read(text).only_node()["air_temp_c"].max() == 36
    with pytest.raises(InputError, match="--unit air_temp_c=F"):
        read(text.replace("-05-", "-01-"))


def test_two_series_under_one_clock_are_not_merged_unasked(read):
    north, south = (table({"plot": name, "temp": [len(name)] * 20}) for name in ("N", "South"))
    with pytest.raises(InputError, match="--column site=NAME"):
        read(north + south)
    assert list(read(north + south, columns={"site": "plot"}).nodes) == ["N", "South"]
    assert len(read(north + south, columns={"site": "none"}).only_node()) == 20


def test_an_unknown_unit_lists_the_known(read):
    with pytest.raises(UsageError, match="F, C, K"):
        read(table({"temp": [1, 2]}), units={"air_temp_c": "R"})


def test_wetness_on_some_other_scale_is_left_out_and_named(read):
    text = table({"temp": [12] * 60, "leaf wet min": [0, 15] * 30}, "h")
    weather = read(text)
    assert "leaf_wet_pct" not in weather.only_node()
    assert any("--unit leaf_wet_pct=" in note for note in weather.notes)
    assert read(text, units={"leaf_wet_pct": "0-15"}).only_node()["leaf_wet_pct"].max() == 100


def test_two_thermometers_need_a_choice(read):
    text = table({"temp1": [1, 2], "temp2": [3, 4], "rh": [80, 81]})
    with pytest.raises(InputError, match=r'2 "temp1", 3 "temp2".*--column air_temp_c='):
        read(text)
    for choice in ("temp2", "3"):
        assert read(text, columns={"air_temp_c": choice}).only_node()["air_temp_c"].iloc[0] == 3
    assert list(read(text, columns={"air_temp_c": "none"}).only_node()) == ["humidity_pct"]


def test_unknown_names_can_be_given(read):
    text = table({"ch1": [1, 2], "ch2": [80, 81]})
    with pytest.raises(InputError, match=r'--column.*"ch1"'):
        read(text)
    assert list(read(text, columns={"humidity_pct": "ch2"}).only_node()["humidity_pct"]) == [80, 81]


@pytest.mark.parametrize(
    ("names", "sites"),
    [
        (["AirTemp_S01", "RelHum_S01", "AirTemp_S02", "RelHum_S02"], ["S01", "S02"]),
        (["T1", "RH1", "T2", "RH2"], ["1", "2"]),
        (["AIGLE - Temp", "AIGLE - Humidité", "SION - Temp", "SION - Humidité"], ["AIGLE", "SION"]),
    ],
)
def test_sensors_side_by_side_are_sites(read, names, sites):
    text = table({name: [n, n] for n, name in enumerate(names, 11)})
    weather = read(text)
    assert list(weather.nodes) == sites
    with pytest.raises(InputError, match=f"{', '.join(sites)}.*--site"):
        weather.only_node()
    assert list(read(text, site=sites[1]).only_node().iloc[0]) == [13, 14]


def test_a_column_of_sites(read):
    text = table({"Standort": ["Süd", "Nord", "süd ", "Su\u0308d"], "temp": [1, 2, 3, 4]})
    assert {name: len(frame) for name, frame in read(text).nodes.items()} == {"Nord": 1, "Süd": 3}
    with pytest.raises(InputError, match="--site one of Nord, Süd"):
        read(text, site="West")


def test_notes_say_what_was_taken_and_what_was_judged(read):
    notes = read(table({"Temp Out": [60, 61], "RH (%)": [80, 81]})).notes
    assert 'air_temp_c from "Temp Out", in F, judged from its values (--unit)' in notes
    assert 'humidity_pct from "RH (%)", in %' in notes
