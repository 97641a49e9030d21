"""Gathers what a report says of each block, from the records, the store and the risk board."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pandas as pd

from orchard_agronomy import scales
from orchard_agronomy.events import Frost, Infection
from orchard_agronomy.season import DATES_LAST
from orchard_agronomy.timeline import HOUR
from orchard_app import scouting
from orchard_app.records import Record, Records
from orchard_app.risk import BlockRisk, RiskBoard
from orchard_app.scouting import Tally, Visit
from orchard_app.settings import Settings
from orchard_core.errors import ServerError
from orchard_ingest.stores import Store
from orchard_models.spec import WINDOW_DAYS

WORST_PHOTOS = 4
MANY_BLOCKS = 50  # From here on each shows half as many, so that the PDF can still be mailed.
WINTER_BREAK = timedelta(days=90)  # Visits before a pause this long were last season's.


@dataclass(frozen=True)
class Completeness:
    measured_pct: dict[str, float]  # Of the period's hours, those with a good reading.
    rejected: dict[str, int]  # Readings, by fault.

    @property
    def pct(self) -> float:
        """For the two quantities that every infection model needs."""
        return min(self.measured_pct.get(name, 0.0) for name in ("air_temp_c", "humidity_pct"))


@dataclass(frozen=True)
class Weather:
    hourly: pd.DataFrame  # From the report's `chart_start`.
    completeness: Completeness


@dataclass(frozen=True)
class BlockFacts:
    risk: BlockRisk
    weather: Weather | None
    infections: list[Infection]  # This and the next two are the period's.
    frosts: list[Frost]
    tally: Tally | None  # None if nobody scouted.
    visits: list[Visit]  # The season's.
    worst: list[Record]  # Of the period, or else of the last visit.

    @property
    def name(self) -> str:
        return self.risk.block.name or "No block"

    @property
    def infection_count(self) -> int | None:
        """None where a node that can't be trusted found none."""
        return len(self.infections) or (None if self.risk.level == "unknown" else 0)

    @property
    def completeness_pct(self) -> float:
        return self.weather.completeness.pct if self.weather else 0.0

    @property
    def progress(self) -> list[tuple[int, scales.Incidence]]:
        """The day number and incidence of each visit with a random sample."""
        found = ((visit.day.toordinal(), visit.tally.incidence) for visit in self.visits)
        return [(day, incidence) for day, incidence in found if incidence]

    @property
    def trend(self) -> str | None:
        """A change counts once the intervals of the last two visits no longer overlap."""
        if len(self.progress) < 2:
            return None
        (_, before), (_, last) = self.progress[-2:]
        if last.pct == before.pct:
            return "level"
        if last.low_pct > before.high_pct:
            return "rising"
        return "falling" if last.high_pct < before.low_pct else "unclear"

    @property
    def audpc(self) -> float | None:
        if len(self.progress) < 2:
            return None
        days, shares = zip(*self.progress, strict=True)
        return scales.audpc(days, [share.pct for share in shares])


@dataclass(frozen=True)
class Facts:
    settings: Settings
    start: datetime
    end: datetime
    blocks: list[BlockFacts]  # Worst first.
    outage: str | None  # Why there is no weather.
    unjudged_nodes: int


def chart_start(start: datetime, end: datetime) -> datetime:
    """Charts reach back to the weather that explains today's lesions."""
    return min(start, end - timedelta(days=WINDOW_DAYS))


def gather(records: Records, board: RiskBoard, start: datetime, end: datetime) -> Facts:
    outage, weather = None, {}
    try:
        risks = board.assess(end)
        for node in {risk.node for risk in risks.values() if risk.node and risk.season}:
            hourly = board.hourly(node, end).loc[chart_start(start, end) :]
            weather[node] = Weather(hourly, _completeness(board.store, node, start, end))
    except ServerError as error:
        outage, weather = str(error), {}
        risks = {
            each.name: BlockRisk.unknown(each, "Weather can't be read.")
            for each in board.settings.blocks
        }
    for name, last in records.last_scouted(end).items():
        if name not in risks and end - last < DATES_LAST:
            risks[name] = BlockRisk.unlisted(name)
    photos = WORST_PHOTOS if len(risks) < MANY_BLOCKS else WORST_PHOTOS // 2
    zone = board.settings.zone
    blocks = [
        _block_facts(records, zone, risk, weather.get(risk.node or ""), start, end, photos)
        for risk in risks.values()
    ]
    return Facts(board.settings, start, end, blocks, outage, board.unjudged_nodes)


def _block_facts(
    records: Records,
    zone: ZoneInfo,
    risk: BlockRisk,
    weather: Weather | None,
    start: datetime,
    end: datetime,
    photos: int,
) -> BlockFacts:
    name, season = risk.block.name, risk.season
    tally = scouting.tally(
        records.samples(name, start, end), records.observations(name, start, end)
    )
    scouted = bool(tally.examined or tally.picked or tally.photos)
    since = min(start, end - DATES_LAST)
    visits = _this_season(scouting.visits(records, zone, name, since, end))
    photos_from = start
    if visits and not scouted:
        photos_from = datetime.combine(visits[-1].day, datetime.min.time(), zone)
    return BlockFacts(
        risk,
        weather,
        infections=[each for each in season.infections if each.end + HOUR > start]
        if season
        else [],
        frosts=[each for each in season.frosts if each.end + HOUR > start] if season else [],
        tally=tally if scouted else None,
        visits=visits,
        worst=records.diagnoses(
            name, photos_from, end, status="diseased", worst_first=True, limit=photos
        ),
    )


def _this_season(visits: Sequence[Visit]) -> list[Visit]:
    pauses = enumerate((later.day - earlier.day for earlier, later in pairwise(visits)), 1)
    return list(visits[max((at for at, pause in pauses if pause >= WINTER_BREAK), default=0) :])


def _completeness(store: Store, node: str, start: datetime, end: datetime) -> Completeness:
    readings = store.read_flagged(node, start, end)
    readings = readings[readings["time"] < end]
    good = readings[readings["flag"] == "good"]
    hours = ((good["time"] - start) // HOUR).groupby(good["quantity"], observed=True).nunique()
    measured_pct = dict.fromkeys(map(str, readings["quantity"].unique()), 0.0)
    for quantity, count in hours.items():
        measured_pct[str(quantity)] = min(100.0, 100 * count / ((end - start) / HOUR))
    rejected: Counter[str] = Counter()
    for flag, count in readings["flag"][readings["raw"].notna()].value_counts().items():
        if count and flag != "good":
            rejected[str(flag).partition("+")[0]] += count
    return Completeness(measured_pct, dict(rejected.most_common()))
