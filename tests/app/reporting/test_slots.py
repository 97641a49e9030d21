from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchard_app.records.database import open_database
from orchard_app.schedule.slots import MOST_LATE_REPORTS, due_periods, mark_served
from orchard_app.settings import Schedule
from tests.app.reporting.parts import DAY, HOUR, NOW

ZURICH = ZoneInfo("Europe/Zurich")
DAILY = Schedule("daily", "day", at="02:30")


def served(directory, clock_readings, schedule=DAILY):
    periods = []
    with closing(open_database(directory)) as database:
        for now in clock_readings:
            for period in due_periods(database, schedule, ZURICH, now):
                with database.transaction() as connection:
                    assert mark_served(connection, schedule, period.end)
                assert period.end <= now
                periods.append(period)
    return periods


@pytest.mark.parametrize(
    ("first", "expected"),
    [("2025-03-29", ["01:30", "01:00", "00:30"]), ("2025-10-25", ["00:30", "00:30", "01:30"])],
)
def test_an_hour_that_the_clocks_skip_or_repeat_gives_one_report(tmp_path, first, expected):
    start = datetime.fromisoformat(first).replace(tzinfo=UTC)
    periods = served(tmp_path, (start + step * HOUR / 3 for step in range(3 * 60)))
    assert [f"{period.end:%H:%M}" for period in periods] == expected
    assert all(earlier.end == later.start for earlier, later in pairwise(periods))


def test_a_weekly_report_covers_its_week(tmp_path):
    ((start, end),) = served(tmp_path, [NOW, NOW + 8 * DAY], Schedule("w", "week", "friday"))
    assert (f"{end.astimezone(ZURICH):%a %H:%M}", end - start) == ("Fri 06:00", 7 * DAY)


def test_a_long_outage_is_covered_by_a_few_reports(tmp_path):
    periods = served(tmp_path, [NOW, NOW + 30 * DAY])
    assert len(periods) == MOST_LATE_REPORTS and periods[0].start <= NOW
    assert all(earlier.end == later.start for earlier, later in pairwise(periods))


@pytest.mark.parametrize("wrong", [datetime(1970, 1, 2, tzinfo=UTC), NOW + 3650 * DAY])
def test_a_wildly_wrong_clock_does_not_disturb_the_reports_after_it(tmp_path, wrong):
    periods = served(tmp_path, [NOW, NOW + DAY, wrong, NOW + DAY, NOW + 2 * DAY])
    assert [period.end.day for period in periods if period.end.year == NOW.year] == [13, 14]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(0, 6 * 24 * 60), max_size=12))
def test_however_the_clock_jumps_each_day_is_reported_once(tmp_path_factory, minutes):
    start = datetime(2025, 10, 23, 12, tzinfo=UTC)
    clock = [start, *(start + timedelta(minutes=each) for each in minutes), start + 6 * DAY]
    periods = served(tmp_path_factory.mktemp("slots"), clock)
    assert [period.end.day for period in periods] == list(range(24, 30))
