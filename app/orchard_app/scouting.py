"""What scouting found: incidence from random samples, severity from every photo."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, datetime, time
from statistics import fmean
from typing import NamedTuple
from zoneinfo import ZoneInfo

from orchard_agronomy import scales
from orchard_app.records import Observation, Records, Sample


class Tally(NamedTuple):
    """Picked photos overstate disease, so they count toward severity but never incidence."""

    examined: int  # In random samples, less those still unsure.
    affected: int
    incidence: scales.Incidence | None
    disease_index: float | None  # McKinney's, on Horsfall-Barratt grades, over `examined`.
    picked: int  # Examined in picked samples.
    photos: int  # Of a leaf or fruit, in a sample or not.
    diseased_photos: int
    unsure_photos: int
    diseases: dict[str, int]  # Photos that show each, the commonest first.
    mean_severity_pct: float | None  # Of the diseased photos.
    worst_severity_pct: float | None


class Visit(NamedTuple):
    """A block's scouting on one day of the orchard's calendar."""

    day: date
    tally: Tally


def tally(samples: Sequence[Sample], observations: Sequence[Observation]) -> Tally:
    judged = [seen for seen in observations if seen.status != "rejected"]
    diseased = [seen for seen in judged if seen.status == "diseased"]
    severities = [seen.severity_pct for seen in diseased if seen.severity_pct is not None]
    names = Counter(name for seen in diseased for name in seen.diseases.split(",") if name)
    examined, affected, grades = _count_random(samples, judged)
    return Tally(
        examined=examined,
        affected=affected,
        incidence=scales.incidence(affected, examined) if examined else None,
        disease_index=_disease_index(examined, affected, grades),
        picked=sum(sample.examined for sample in samples if sample.method == "picked"),
        photos=len(judged),
        diseased_photos=len(diseased),
        unsure_photos=sum(seen.status == "unsure" for seen in judged),
        diseases=dict(names.most_common()),
        mean_severity_pct=fmean(severities) if severities else None,
        worst_severity_pct=max(severities, default=None),
    )


def sample_tally(records: Records, sample: Sample) -> Tally:
    return tally([sample], records.observations(sample_id=sample.id))


def visits(
    records: Records,
    zone: ZoneInfo,
    block: str,
    start: datetime | None = None,
    end: datetime | None = None,
) -> list[Visit]:
    """A block's visits, oldest first."""
    samples: dict[date, list[Sample]] = defaultdict(list)
    observations: dict[date, list[Observation]] = defaultdict(list)
    for sample in records.samples(block, start, end):
        samples[sample.time.astimezone(zone).date()].append(sample)
    for seen in records.observations(block, start, end):
        if seen.status != "rejected":
            observations[datetime.fromtimestamp(seen.time_s, zone).date()].append(seen)
    days = sorted({*samples, *observations})
    return [Visit(day, tally(samples[day], observations[day])) for day in days]


def latest_visits(
    records: Records, zone: ZoneInfo, end: datetime | None = None
) -> dict[str, Visit]:
    """Each block's last visit before `end`. A block that nobody scouted is absent."""
    latest = {}
    for block, last in records.last_scouted(end).items():
        midnight = datetime.combine(last.astimezone(zone), time(), zone)
        latest[block] = visits(records, zone, block, midnight, end)[-1]
    return latest


def _count_random(
    samples: Sequence[Sample], observations: Sequence[Observation]
) -> tuple[int, int, list[int]]:
    """The number examined, the number affected, and the grades of those photographed."""
    by_sample = defaultdict(list)
    for seen in observations:
        by_sample[seen.sample_id].append(seen)
    examined = affected = 0
    grades: list[int] = []
    for sample in samples:
        if sample.method != "random":
            continue
        photos = by_sample[sample.id]
        diseased = [seen for seen in photos if seen.status == "diseased"]
        grades += (
            scales.horsfall_barratt_grade(seen.severity_pct)
            for seen in diseased
            if seen.severity_pct is not None
        )
        if sample.affected is None:
            unsure = sum(seen.status == "unsure" for seen in photos)
            examined += max(sample.examined, len(photos)) - unsure
            affected += len(diseased)
        else:
            examined += sample.examined
            affected += sample.affected
    return examined, affected, grades


def _disease_index(examined: int, affected: int, grades: Sequence[int]) -> float | None:
    """Affected leaves that nobody photographed are taken to be like those that were."""
    if not examined or (affected and not grades):
        return None
    return scales.disease_index(grades) * affected / examined if affected else 0.0
