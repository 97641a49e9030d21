from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchard_core.errors import InputError
from orchard_ingest.files.reader import read_weather


def table(stamps):
    return "time,air_temp_c\n" + "".join(f'"{stamp}",{n / 100}\n' for n, stamp in enumerate(stamps))


def times_of(weather):
    return list(weather.only_node().index)


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-05-28T14:30:00Z",
        "2024-05-28 20:00+05:30",
        "2024-05-28T10:30:00.000-0400",
        "2024-05-28 16:30:00+02",
        "2024-05-28 10:30 EDT",
        "Tue, 28 May 2024 14:30:00 GMT",
        "Tue May 28 14:30:00 UTC 2024",
        "20240528T143000Z",
        "1716906600",
    ],
)
def test_a_time_with_its_own_zone_ignores_tz(read, stamp):
    assert times_of(read(table([stamp]), "Asia/Tokyo")) == [pd.Timestamp("2024-05-28 14:30Z")]


@pytest.mark.parametrize(
    "stamp",
    [
        "2024/5/28 16:30",
        "28-May-2024 4:30 pm",
        "May 28, 2024 at 4:30 p.m.",
        "28. Mai 2024, 16:30 Uhr",
        "16:30 28/05/2024",
        "20240528-163000",
        "202405281630",
        "2024-05-28_16:30:00",
    ],
)
def test_spellings_of_local_time(read, stamp):
    assert times_of(read(table([stamp]), "Europe/Zurich")) == [pd.Timestamp("2024-05-28 14:30Z")]


def test_times_without_a_zone_are_refused_unless_one_is_usual(read):
    text = table(["2024-05-28 16:30"])
    with pytest.raises(InputError, match="--tz"):
        read(text, zone=None)
    weather = read(text, zone=None, usual_zone=ZoneInfo("Europe/Zurich"))
    assert times_of(weather) == [pd.Timestamp("2024-05-28 14:30Z")]


def test_an_offset_that_lost_its_sign_is_not_utc(read):
    with pytest.raises(InputError, match="--tz"):
        read("Date Time GMT 04:00,Temp C\n2024-05-28 16:30,12\n", zone=None)


def test_date_order_follows_from_passing_midnight(read):
    assert times_of(read(table(["04/08/21 23:50", "04/09/21 00:00"])))[0].month == 4
    assert times_of(read(table(["04/08/21 23:50", "05/08/21 00:00"])))[0].month == 8


@pytest.mark.parametrize("second", ["01/02/2024 11:00", "01/03/2024 11:00"])
def test_date_order_that_nothing_shows_is_asked_for(read, second):
    text = table(["01/02/2024 10:00", second])
    with pytest.raises(InputError, match=r"01/02/2024.*--date-order dmy or --date-order mdy"):
        read(text)
    assert times_of(read(text, date_order="dmy"))[0].month == 2


def test_a_wrong_date_order_is_an_error(read):
    with pytest.raises(InputError, match=r"line 2.*--date-order"):
        read(table(["28/05/2024 10:00", "28/05/2024 11:00"]), date_order="mdy")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    zone=st.sampled_from(
        ["Europe/Zurich", "America/New_York", "Europe/Dublin", "Pacific/Auckland"]
    ),
    start=st.sampled_from(["03-08", "03-29", "04-04", "09-26", "10-25", "11-01", "12-30"]),
    minutes=st.sampled_from([10, 30, 60]),
    spelling=st.sampled_from(["%d.%m.%Y %H:%M", "%m/%d/%y %I:%M %p", "%y.%m.%d %H:%M:%S"]),
    newest_first=st.booleans(),
)
def test_wall_clock_times_come_back_as_the_instants_they_were(
    tmp_path_factory, zone, start, minutes, spelling, newest_first
):
    instants = pd.date_range(
        f"2024-{start}", periods=5760 // minutes, freq=f"{minutes}min", tz="UTC"
    )
    header, *rows = table(instants.tz_convert(zone).strftime(spelling)).splitlines()
    path = tmp_path_factory.mktemp("times") / "station.csv"
    path.write_text("\n".join([header, *(reversed(rows) if newest_first else rows)]))
    frame = read_weather(path, ZoneInfo(zone)).only_node()
    assert list(frame.index) == list(instants)
    assert frame["air_temp_c"].is_monotonic_increasing


def test_a_logger_that_ignores_daylight_saving_is_read_as_winter_time(read):
    wall = pd.date_range("2024-03-09", "2024-03-12", freq="10min")
    weather = read(table(wall), "America/New_York")
    assert times_of(weather) == list(wall.tz_localize("Etc/GMT+5"))
    assert any("--tz Etc/GMT+4" in note for note in weather.notes)


def test_one_stamp_in_the_skipped_hour_is_the_clock_changing_late(read):
    stamps = [f"2024-03-31 {clock}" for clock in ("01:50", "02:00", "03:10", "03:20", "03:30")]
    expected = pd.date_range("2024-03-31 00:50Z", periods=5, freq="10min")
    assert times_of(read(table(stamps), "Europe/Zurich")) == list(expected)


def test_doubled_rows_in_the_repeated_hour_stay_doubles(read):
    instants = pd.date_range("2024-10-26 22:00Z", periods=30, freq="10min")
    header, *rows = table(instants.tz_convert("Europe/Zurich").strftime("%F %R")).splitlines()
    text = "\n".join([header, *(row for row in rows for _ in range(2))])
    assert times_of(read(text, "Europe/Zurich")) == list(instants)


@pytest.mark.parametrize("clock", ["", " 07:00"])
def test_daily_summaries_are_refused_before_any_other_question(read, clock):
    text = table([f"2024-05-{day}{clock}" for day in (20, 21, 22)])
    with pytest.raises(InputError, match=r"daily summaries.*--allow-daily"):
        read(text, zone=None)
    assert len(read(text, allow_daily=True).only_node()) == 3


def test_a_date_written_once_a_day(read):
    text = "date,time,temp\n2024-05-28,23:00,1\n,23:30,2\n2024-05-29,0:00,3\n,0:30,4\n"
    assert times_of(read(text)) == list(pd.date_range("2024-05-28 23:00Z", periods=4, freq="30min"))


def test_two_columns_of_times_need_a_choice(read):
    text = "start time,end time,temp\n2024-05-28 10:00,2024-05-28 11:00,12\n"
    with pytest.raises(InputError, match="--column time="):
        read(text)
    assert times_of(read(text, columns={"time": "end"}))[0].hour == 11
