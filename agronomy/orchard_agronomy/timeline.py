"""Places a run of hours in the orchard's calendar."""

from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from orchard_agronomy.weather import Bools, Ints

HOUR = timedelta(hours=1)


class Timeline:
    """Hour 0 begins at `start`; days are those of the orchard's zone."""

    def __init__(self, start: datetime, hours: int, zone: tzinfo) -> None:
        self.start = start
        self.day_numbers = _day_numbers(start, hours, zone)

    def time(self, hour: int | np.integer) -> datetime:
        return self.start + int(hour) * HOUR

    def day(self, hour: int | np.integer) -> date:
        return date.fromordinal(self.day_numbers[hour])

    def during(self, first: date, last: date) -> Bools:
        """Marks the hours of these days, both included."""
        return (self.day_numbers >= first.toordinal()) & (self.day_numbers <= last.toordinal())

    def by_day(self, marked: Bools) -> list[Ints]:
        """The indices of the marked hours, a list for each day that has any."""
        hours = np.flatnonzero(marked)
        if not len(hours):
            return []
        return np.split(hours, np.flatnonzero(np.diff(self.day_numbers[hours])) + 1)


@lru_cache(maxsize=16)  # An orchard's nodes mostly share one timeline.
def _day_numbers(start: datetime, hours: int, zone: tzinfo) -> NDArray[np.int64]:
    days = ((start + hour * HOUR).astimezone(zone).toordinal() for hour in range(hours))
    return np.fromiter(days, np.int64, hours)
