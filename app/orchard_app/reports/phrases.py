"""How reports, alerts and the demo put a finding into words."""

import math
from collections.abc import Iterable
from datetime import date, datetime
from zoneinfo import ZoneInfo

from orchard_agronomy.events import Frost, Infection
from orchard_app.scouting import Tally

NOTHING = "–"
REACH_BACK_ADVICE = (
    "A curative spray reaches back 2 to 4 days from the start of a wet period; its label governs. "
    "Sprays are not logged here, so check whether the block was protected."
)


def words(name: str) -> str:
    return "disease complex" if name == "complex" else name.replace("_", " ")


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(words, names))


def commonest(diseases: Iterable[str], shown: int = 3) -> str:
    names = list(diseases)
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return listed(names[:shown]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def day(when: date) -> str:
    return f"{when.day} {when:%b}"


def moment(time: datetime, zone: ZoneInfo) -> str:
    local = time.astimezone(zone)
    return f"{local:%a} {day(local)} {local:%H:%M}"


def percent(value: float | None) -> str:
    """Rounding never turns a little into none, nor nearly all into all."""
    if value is None:
        return NOTHING
    if 0 < value < 0.05:
        return "<0.1 %"
    digits = 1 if 0 < value < 9.95 or 99.5 <= value < 100 else 0
    return f"{min(value, 99.9) if value < 100 else value:.{digits}f} %"


def celsius(value: float) -> str:
    return NOTHING if math.isnan(value) else f"{value:.1f} °C"


def incidence(tally: Tally) -> str:
    if not tally.incidence:
        return "no random sample"
    return f"{percent(tally.incidence.pct)} of {tally.examined:,}"


def infection(event: Infection, zone: ZoneInfo) -> str:
    detail = f" ({event.detail})" if event.detail else ""
    due = f" Lesions are due about {day(event.lesions_due)}." if event.lesions_due else ""
    return (
        f"{words(event.disease).capitalize()} infection{detail}: {event.wet_hours} {event.wetness} "
        f"wet hours at {celsius(event.mean_temp_c)} from {moment(event.start, zone)}.{due}"
    )


def frost(event: Frost, zone: ZoneInfo) -> str:
    return (
        f"Frost of {celsius(event.low_c)} from {moment(event.start, zone)}, "
        f"at {words(event.stage)}: {event.kill_pct} % of the buds or more are likely dead."
    )


def severity(tally: Tally, threshold_pct: float) -> str | None:
    """None while severity is below the threshold."""
    if (tally.mean_severity_pct or 0) < threshold_pct:
        return None
    return (
        f"Mean severity is {percent(tally.mean_severity_pct)} in "
        f"{counted(tally.diseased_photos, 'diseased photo')} ({commonest(tally.diseases)}), "
        f"past the threshold of {threshold_pct:g} %."
    )
