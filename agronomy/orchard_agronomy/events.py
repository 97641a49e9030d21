"""What the models find. Times are UTC, and name an hour by its beginning."""

from dataclasses import dataclass
from datetime import date, datetime

from orchard_agronomy.stages import Stage
from orchard_agronomy.wetness import WetnessSource


@dataclass(frozen=True)
class Infection:
    disease: str
    start: datetime  # The period's first wet hour.
    end: datetime  # Its last wet hour so far.
    infected_at: datetime  # The hour in which the model's condition was first met.
    wet_hours: int
    mean_temp_c: float
    wetness: WetnessSource
    detail: str = ""
    lesions_due: date | None = None


@dataclass(frozen=True)
class Frost:
    start: datetime
    end: datetime
    low_c: float
    stage: Stage
    kill_pct: int  # 10 or 90: at least this share of the buds is likely dead.


@dataclass(frozen=True)
class Season:
    """The events, oldest first, and where each running total stands at the last hour.

    A total is None where its model does not run: out of season, or for a reason in `notes`.
    """

    infections: list[Infection]
    frosts: list[Frost]
    wetness: WetnessSource
    scab_progress_pct: float | None  # How far the wet period now open has come to infection.
    rainless_wet_until: datetime | None  # End of the last period that a dead gauge would hide.
    spores_mature_pct: float | None
    sooty_blotch_wet_hours: int | None
    fire_blight_heat: float | None
    notes: list[str]
