"""Bud stages, and the cold that kills buds at each. Plain Python."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Literal, NamedTuple, get_args

Stage = Literal[
    "silver_tip",
    "green_tip",
    "half_inch_green",
    "tight_cluster",
    "first_pink",
    "full_pink",
    "first_bloom",
    "full_bloom",
    "petal_fall",
]
BlightHistory = Literal["none", "nearby", "active"]
StageDates = Mapping[Stage, date]

STAGES: tuple[Stage, ...] = get_args(Stage)
STAGE_TRUSTED_FOR = timedelta(days=7)


class BudKill(NamedTuple):
    """Half an hour at these temperatures kills 10 % and 90 % of the buds."""

    ten_pct_c: float
    ninety_pct_c: float


# Penn State Extension, "Orchard Frost: Critical Temperatures for Various Fruits".
BUD_KILL: dict[Stage, BudKill] = {
    "silver_tip": BudKill(-9.4, -16.7),
    "green_tip": BudKill(-7.8, -12.2),
    "half_inch_green": BudKill(-5.0, -9.4),
    "tight_cluster": BudKill(-2.8, -6.1),
    "first_pink": BudKill(-2.2, -4.4),
    "full_pink": BudKill(-2.2, -3.9),
    "first_bloom": BudKill(-2.2, -3.9),
    "full_bloom": BudKill(-2.2, -3.9),
    "petal_fall": BudKill(-2.2, -3.9),
}


def last_dated_stage(dates: StageDates, day: date) -> Stage | None:
    return next((stage for stage in reversed(STAGES) if dates.get(stage, date.max) <= day), None)


def tenderest_stage(dates: StageDates, day: date) -> Stage | None:
    """The furthest that the buds may have come, since they grow on whether dated or not."""
    reached = last_dated_stage(dates, day)
    if reached is None or day - dates[reached] < STAGE_TRUSTED_FOR:
        return reached
    ahead = [STAGES.index(stage) for stage in dates if STAGES.index(stage) > STAGES.index(reached)]
    return STAGES[min(ahead, default=len(STAGES)) - 1]
