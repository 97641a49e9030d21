"""Keeps each node's season by the hour, and reads only its end again as readings arrive."""

import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import pandas as pd

from orchard_agronomy.events import Season
from orchard_agronomy.season import DATES_LAST, Site
from orchard_agronomy.timeline import HOUR
from orchard_app.risk.hourly import by_hour, judged_hours, no_hours, season_of
from orchard_ingest.stores import NodeSpan, Store

_SPAN = DATES_LAST + timedelta(days=64)  # From the start of one month to the end of another.
_TAIL = timedelta(days=6)  # A new reading can change flags and fills this far back.
_TAIL_READ_EVERY_S = 120  # Late readings don't move a node's last time, so look for them too.
_ALL_READ_EVERY_S = 3600
_SEASONS_KEPT = 256  # One node may speak for every block.


def season_start(now: datetime) -> datetime:
    """Where the history for `now` begins. It moves once a month."""
    return (now - DATES_LAST).replace(day=1, hour=0, minute=0, second=0, microsecond=0)


@dataclass
class History:
    """One node's hours, as they were when `span` was its first and last time."""

    span: NodeSpan
    hourly: pd.DataFrame
    all_read_s: float
    tail_read_s: float = field(default_factory=time.monotonic)
    _seasons: dict[tuple[str, int], Season] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._judged_hours = judged_hours(self.hourly)

    def until(self, now: datetime) -> pd.DataFrame:
        return self.hourly.iloc[: self.hourly.index.searchsorted(now)]

    def last_time(self, now: datetime) -> datetime | None:
        """The last reading up to `now`; to the hour, if later ones have come."""
        if self.span.last <= now:
            return self.span.last
        heard = self.until(now).dropna(how="all").index
        return min(now, heard[-1].to_pydatetime() + HOUR) if len(heard) else None

    def last_judged_hour(self, now: datetime) -> datetime | None:
        count = int(self._judged_hours.searchsorted(now))
        return self._judged_hours[count - 1].to_pydatetime() if count else None

    def judged_hours(self, start: datetime, end: datetime) -> int:
        return int(self._judged_hours.searchsorted(end) - self._judged_hours.searchsorted(start))

    def season(self, block: str, site: Site, now: datetime) -> Season | None:
        hours = int(self.hourly.index.searchsorted(now))
        if not hours:
            return None
        season = self._seasons.pop((block, hours), None) or season_of(
            self.hourly.iloc[:hours], site
        )
        self._seasons[block, hours] = season  # Last, as the most recently used.
        if len(self._seasons) > _SEASONS_KEPT:
            del self._seasons[next(iter(self._seasons))]
        return season


def read_history(store: Store, span: NodeSpan, start: datetime, known: History | None) -> History:
    """A node's hours from `start` on, reusing what is `known` where it still stands."""
    clock_s = time.monotonic()
    end = min(span.last + timedelta(seconds=1), start + _SPAN)
    start = max(start, span.first.replace(minute=0, second=0, microsecond=0))
    if (
        not known
        or known.span.first != span.first
        or clock_s - known.all_read_s > _ALL_READ_EVERY_S
    ):
        return History(span, _read_hours(store, span.name, start, end), clock_s)
    if known.span == span and clock_s - known.tail_read_s < _TAIL_READ_EVERY_S:
        return known
    tail_start = (known.span.last - _TAIL).replace(minute=0, second=0, microsecond=0)
    tail = _read_hours(store, span.name, max(start, tail_start), end)
    hourly = pd.concat([known.until(tail_start), tail]).asfreq("h")
    if known.span == span and hourly.equals(known.hourly):
        known.tail_read_s = clock_s
        return known
    return History(span, hourly, known.all_read_s)


def _read_hours(store: Store, node: str, start: datetime, end: datetime) -> pd.DataFrame:
    return by_hour(store.read_flagged(node, start, end)) if start < end else no_hours()
