"""Runs every model over one node's weather and one block's stage dates."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, tzinfo
from operator import attrgetter

import numpy as np

from orchard_agronomy import black_rot, fire_blight, scab
from orchard_agronomy.events import Frost, Infection, Season
from orchard_agronomy.stages import BUD_KILL, BlightHistory, Stage, StageDates, tenderest_stage
from orchard_agronomy.timeline import Timeline
from orchard_agronomy.weather import Bools, Floats, HourlyWeather, Ints, runs
from orchard_agronomy.wetness import (
    DRY_HOURS,
    RequiredHours,
    infection_progress,
    leaf_wetness,
    rainless_periods,
    wet_periods,
)

SOOTY_BLOTCH_WET_HOURS = 250  # Counted from ten days after petal fall (Virginia Tech).
_SOOTY_BLOTCH_DELAY = timedelta(days=10)

# How far a stage's date reaches. These are our own generous bounds, not published ones.
DATES_LAST = timedelta(days=245)  # After that they are last season's.
_DORMANCY = timedelta(days=90)
_LONGEST_BLOOM = timedelta(days=28)
_FROST_SEASON = timedelta(days=100)
_FROST_ENDED_BY_HOURS = 8
_KNOWN_SHARE = 0.8  # A running total needs this share of its hours.


@dataclass(frozen=True)
class Site:
    """What the models need to know besides the weather."""

    zone: tzinfo = UTC
    stages: StageDates = field(default_factory=dict)
    blight_history: BlightHistory = "nearby"
    dry_hours: int = DRY_HOURS


def assess_season(weather: HourlyWeather, start: datetime, site: Site) -> Season:
    """Judge at least one hour of weather, the first of which begins at `start`."""
    return _Assessment(weather, start, site).season()


class _Assessment:
    def __init__(self, weather: HourlyWeather, start: datetime, site: Site) -> None:
        self.weather = weather
        self.site = site
        self.timeline = Timeline(start, len(weather), site.zone)
        self.wetness = leaf_wetness(weather)
        self.notes: list[str] = []

    def season(self) -> Season:
        self._note_stuck_sensor()
        dormant = self._dormant_hours()
        periods = wet_periods(self.wetness, ended_by_dry_hours=self.site.dry_hours)
        periods = [hours for hours in periods if not dormant[hours[-1]]]
        spores_mature_pct = self._spores_mature_pct()
        blight, blight_heat = self._fire_blight()
        blotch, blotch_hours = self._sooty_blotch()
        infections = [*self._scab(periods, spores_mature_pct), *self._black_rot(periods)]
        return Season(
            infections=sorted(infections + blight + blotch, key=attrgetter("start")),
            frosts=self._frosts(),
            wetness=self.wetness.source(np.flatnonzero(self.wetness.known)[-24:]),
            scab_progress_pct=self._scab_progress_pct(periods),
            rainless_wet_until=self._rainless_wet_until(dormant),
            spores_mature_pct=_last(spores_mature_pct),
            sooty_blotch_wet_hours=blotch_hours,
            fire_blight_heat=blight_heat,
            notes=self.notes,
        )

    def _note_stuck_sensor(self) -> None:
        if len(hours := np.flatnonzero(self.wetness.stuck)):
            self.notes.append(
                f"The wetness sensor seems stuck in {len(hours):,} hours, last on "
                f"{self.timeline.day(hours[-1])}. Humidity and rain stand in for it: check it."
            )

    def _date_of(self, model: str, *stages: Stage) -> date | None:
        """The earliest date of these stages in their latest season, with a note if that is past."""
        days = [self.site.stages[stage] for stage in stages if stage in self.site.stages]
        day = min((day for day in days if max(days) - day <= DATES_LAST), default=None)
        if day is None or self.timeline.day(-1) - day > DATES_LAST:
            wanted = stages[0].replace("_", " ") if len(stages) < 3 else "a bud stage"
            self.notes.append(f"{model} needs this season's date of {wanted}.")
        return day

    def _dormant_hours(self) -> Bools:
        if green_tip := self._date_of("Leaving out wet periods on dormant trees", "green_tip"):
            return self.timeline.during(green_tip - _DORMANCY, green_tip - timedelta(days=1))
        return np.zeros(len(self.weather), np.bool_)

    def _rainless_wet_until(self, dormant: Bools) -> datetime | None:
        """The end of the last spell that would have infected, had the gauge shown rain."""
        needs = (scab.required_wet_hours, black_rot.light_leaf_wet_hours)
        for hours in rainless_periods(self.wetness, self.weather.rain_mm, self.site.dry_hours)[
            ::-1
        ]:
            infects = any(self._infected_hour(hours, need) is not None for need in needs)
            if infects and not dormant[hours[-1]]:
                self.notes.append(
                    "Leaves were wet long enough for an infection with no rain in the gauge, last "
                    f"on {self.timeline.day(hours[-1])}. That counts as dew, but a blocked or "
                    "unplugged gauge looks the same."
                )
                return self.timeline.time(hours[-1])
        return None

    def _infected_hour(self, hours: Ints, required_hours: RequiredHours) -> int | None:
        reached = infection_progress(self.weather.air_temp_c[hours], required_hours) >= 1
        return int(hours[reached.argmax()]) if reached.any() else None

    def _mean_temp_c(self, hours: Ints) -> float:
        temps_c = self.weather.air_temp_c[hours]
        return float("nan") if np.isnan(temps_c).all() else round(float(np.nanmean(temps_c)), 1)

    def _infection(
        self, disease: str, hours: Ints, infected: int, detail: str, lesions_due: date | None = None
    ) -> Infection:
        return Infection(
            disease=disease,
            start=self.timeline.time(hours[0]),
            end=self.timeline.time(hours[-1]),
            infected_at=self.timeline.time(infected),
            wet_hours=len(hours),
            mean_temp_c=self._mean_temp_c(hours),
            wetness=self.wetness.source(hours),
            detail=detail,
            lesions_due=lesions_due,
        )

    def _scab(self, periods: list[Ints], spores_mature_pct: Floats) -> list[Infection]:
        found = []
        for hours in periods:
            if (infected := self._infected_hour(hours, scab.required_wet_hours)) is None:
                continue
            incubation = timedelta(days=scab.incubation_days(self._mean_temp_c(hours)))
            mature_pct = spores_mature_pct[infected]
            detail = "" if np.isnan(mature_pct) else f"{mature_pct:.0f} % of ascospores mature"
            due = self.timeline.day(infected) + incubation
            found.append(self._infection("scab", hours, infected, detail, due))
        return found

    def _scab_progress_pct(self, periods: list[Ints]) -> float | None:
        if not periods or len(self.weather) - 1 - periods[-1][-1] >= self.site.dry_hours:
            return None
        temps_c = self.weather.air_temp_c[periods[-1]]
        progress = infection_progress(temps_c, scab.required_wet_hours)
        return 100.0 if progress.max() >= 1 else float(np.floor(100 * progress[-1]))

    def _spores_mature_pct(self) -> Floats:
        """For each hour; NaN before green tip, and wherever too much weather is missing."""
        mature_pct = np.full(len(self.weather), np.nan)
        if not (green_tip := self._date_of("Ascospore maturity", "green_tip")):
            return mature_pct
        days = self.timeline.by_day(self.timeline.during(green_tip, green_tip + DATES_LAST))
        if not days:
            return mature_pct
        hours, firsts = np.concatenate(days), [day[0] - days[0][0] for day in days]
        temps_c, rain_mm = self.weather.air_temp_c[hours], self.weather.rain_mm[hours]
        mean_c = (np.fmin.reduceat(temps_c, firsts) + np.fmax.reduceat(temps_c, firsts)) / 2
        known = ~np.isnan(mean_c)
        if self.timeline.day(hours[0]) > green_tip or known.mean() < _KNOWN_SHARE:
            self.notes.append("Ascospore maturity is unknown: weather since green tip is missing.")
            return mature_pct
        mean_c = np.interp(np.arange(len(days)), np.flatnonzero(known), mean_c[known])
        degree_days = scab.ascospore_degree_days(mean_c, np.add.reduceat(rain_mm, firsts))
        daily_pct = [scab.mature_ascospores_pct(total) for total in degree_days]
        mature_pct[hours] = np.repeat(daily_pct, [len(day) for day in days])
        return mature_pct

    def _black_rot(self, periods: list[Ints]) -> list[Infection]:
        petal_fall = self._date_of("Black rot on fruit", "petal_fall")
        fruiting = self._since(petal_fall)
        found = []
        for hours in periods:
            on_leaves = self._infected_hour(hours, black_rot.light_leaf_wet_hours)
            on_fruit = None
            if fruiting[hours[-1]]:
                on_fruit = self._infected_hour(hours, black_rot.fruit_wet_hours)
            parts = {} if on_fruit is None else {"on fruit": on_fruit}
            if on_leaves is not None:
                severe = self._infected_hour(hours, black_rot.severe_leaf_wet_hours) is not None
                parts[f"{'severe' if severe else 'light'} on leaves"] = on_leaves
            if parts:
                infected = min(parts.values())
                found.append(self._infection("black_rot", hours, infected, ", ".join(parts)))
        return found

    def _since(self, day: date | None) -> Bools:
        if day is None:
            return np.zeros(len(self.weather), np.bool_)
        return self.timeline.during(day, day + DATES_LAST)

    def _fire_blight(self) -> tuple[list[Infection], float | None]:
        if not (first := self._date_of("Fire blight", "first_bloom", "full_bloom")):
            return [], None
        if "first_bloom" not in self.site.stages:
            self.notes.append("Fire blight misses the first flowers without a date of first bloom.")
        last = self.site.stages.get("petal_fall", first + _LONGEST_BLOOM)
        days = self.timeline.by_day(self.timeline.during(first, last))
        high, extreme = fire_blight.HEAT_LIMITS[self.site.blight_history]
        hourly_heat = np.nan_to_num(fire_blight.hourly_heat(self.weather.air_temp_c))
        found, heat_now = [], None
        for index, hours in enumerate(days):
            since = days[max(0, index + 1 - fire_blight.HEAT_DAYS)][0]
            heat = np.cumsum(hourly_heat[since : hours[-1] + 1])[-len(hours) :]
            rained = np.nancumsum(self.weather.rain_mm[hours]) >= fire_blight.WETTING_RAIN_MM
            wet = self.wetness.wet[hours] | (self.weather.rain_mm[hours] > 0)
            wetted = rained | (np.cumsum(self.wetness.wet[hours]) >= fire_blight.WETTING_HOURS)
            if (infected := wetted & (heat >= high)).any():
                detail = f"{'extreme' if heat[-1] >= extreme else 'high'} risk, heat {heat[-1]:.0f}"
                first_hour = hours[infected.argmax()]
                found.append(self._infection("fire_blight", hours[wet], first_hour, detail))
            if hours[-1] == len(self.weather) - 1:
                heat_now = round(float(heat[-1]), 1)
        return found, heat_now

    def _sooty_blotch(self) -> tuple[list[Infection], int | None]:
        petal_fall = self._date_of("Sooty blotch", "petal_fall")
        counted = self._since(petal_fall and petal_fall + _SOOTY_BLOTCH_DELAY)
        if not petal_fall or not counted.any():
            return [], None
        hours = np.flatnonzero(counted & self.wetness.wet)
        unseen_days = max(0, (self.timeline.day(0) - petal_fall - _SOOTY_BLOTCH_DELAY).days)
        if self.wetness.known[counted].sum() < _KNOWN_SHARE * (counted.sum() + 24 * unseen_days):
            self.notes.append(
                "Sooty blotch hours are too low: weather since petal fall is missing."
            )
        found = []
        if len(needed := hours[:SOOTY_BLOTCH_WET_HOURS]) == SOOTY_BLOTCH_WET_HOURS:
            found.append(self._infection("sooty_blotch", needed, needed[-1], "threshold reached"))
        return found, len(hours) if counted[-1] else None

    def _frosts(self) -> list[Frost]:
        if not (first := self._date_of("Frost damage", *BUD_KILL)):
            return []
        low_c = self.weather.low_temp_c
        stages: dict[int, Stage] = {}
        for hour in np.flatnonzero(
            self.timeline.during(first, first + _FROST_SEASON) & (low_c < 0)
        ):
            stage = tenderest_stage(self.site.stages, self.timeline.day(hour))
            if stage and low_c[hour] <= BUD_KILL[stage].ten_pct_c:
                stages[int(hour)] = stage
        found = []
        killing = np.isin(np.arange(len(low_c)), list(stages))
        for hours in runs(killing, ended_by_hours=_FROST_ENDED_BY_HOURS):
            coldest = hours[low_c[hours].argmin()]
            stage, lowest_c = stages[coldest], float(low_c[coldest])
            kill_pct = 90 if lowest_c <= BUD_KILL[stage].ninety_pct_c else 10
            start, end = self.timeline.time(hours[0]), self.timeline.time(hours[-1])
            found.append(Frost(start, end, round(lowest_c, 1), stage, kill_pct))
        return found


def _last(values: Floats) -> float | None:
    return None if np.isnan(values[-1]) else round(float(values[-1]), 1)
