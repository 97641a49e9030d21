"""What the page and the API draw on, and the parameters that they share."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, NamedTuple

from fastapi import Depends, HTTPException, Query, Request

from orchard_app.recording import Recorder
from orchard_app.records import Record, Records
from orchard_app.risk import BlockRisk, RiskBoard
from orchard_app.scouting import Visit, latest_visits, visits
from orchard_app.settings import Block, Settings
from orchard_core.errors import OrchardError, ServerError, UsageError

_DAY = timedelta(hours=25)
_FEW_BLOCKS = 10  # So few are assessed afresh for each request, and more in the background.
_REFRESH_S = (10, 60)  # Between these, the pause is ten times as long as an assessment takes.

log = logging.getLogger(__name__)


class BlockRow(NamedTuple):
    risk: BlockRisk
    visit: Visit | None  # The latest.
    counted: Visit | None  # The latest with a random sample.


@dataclass
class Orchard:
    directory: Path
    settings: Settings
    board: RiskBoard
    recorder: Recorder
    _kept: dict[str, BlockRisk] | None = field(default=None, init=False)

    @property
    def records(self) -> Records:
        return self.recorder.records

    def risks(self, at: datetime | None) -> dict[str, BlockRisk]:
        kept = self._kept
        return kept if kept and at is None else self.board.assess(at)

    def rows(self, at: datetime | None) -> list[BlockRow]:
        """Every block, worst first: by level, then by what scouts last found."""
        latest, risks = latest_visits(self.records, self.settings.zone, at), self.risks(at)
        unlisted = [BlockRisk.unlisted(name) for name in latest if name and name not in risks]
        rows = []
        for risk in [*risks.values(), *unlisted]:
            visit = latest.get(risk.block.name)
            rows.append(BlockRow(risk, visit, visit and self._counted(risk.block, visit, at)))
        return sorted(rows, key=_badness)

    def _counted(self, block: Block, latest: Visit, at: datetime | None) -> Visit | None:
        """A photo taken in passing must not hide last week's incidence."""
        if latest.tally.incidence:
            return latest
        samples = self.records.samples(block.name, end=at)
        if not (times := [sample.time for sample in samples if sample.method == "random"]):
            return None
        around = times[-1] - _DAY, min(times[-1] + _DAY, at or times[-1] + _DAY)
        found = visits(self.records, self.settings.zone, block.name, *around)
        return next((visit for visit in reversed(found) if visit.tally.incidence), None)

    def risk(self, name: str, at: datetime | None) -> BlockRisk:
        if risk := self.risks(at).get(name):
            return risk
        if name in self.records.last_scouted():
            return BlockRisk.unlisted(name)
        raise HTTPException(404, f"There is no block {name!r}.")

    def block_names(self) -> list[str]:
        """The blocks that can be scouted, in the order of the settings."""
        try:
            return [block.name for block in self.board.blocks()]
        except ServerError:  # Scouting goes on while the readings' database is away.
            return [block.name for block in self.settings.blocks]

    def check_block(self, name: str) -> None:
        if name not in self.block_names():
            raise UsageError(f"There is no block {name!r}. Add it to orchard.toml and restart.")

    def record(self, record_id: int) -> Record:
        if record := self.records.get(record_id):
            return record
        raise HTTPException(404, f"There is no diagnosis {record_id}.")

    def in_utc(self, time: datetime | None) -> datetime | None:
        """A time without a zone is the orchard's."""
        if time is None:
            return None
        if not 2000 <= time.year < 2200:
            raise UsageError(f"{time.isoformat()} is not a time between 2000 and 2200.")
        return time.replace(tzinfo=time.tzinfo or self.settings.zone).astimezone(UTC)

    @contextmanager
    def keeping_risks_fresh(self) -> Iterator[None]:
        stopped = threading.Event()
        threading.Thread(target=self._refresh, args=[stopped], name="risk", daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def _refresh(self, stopped: threading.Event) -> None:
        pause_s = 0.0
        while not stopped.wait(pause_s):
            started_s, risks = time.monotonic(), None  # After a failure, nothing old is shown.
            try:
                risks = self.board.assess()
            except Exception as error:
                log.warning(
                    "Risk is unknown: %s", error, exc_info=not isinstance(error, OrchardError)
                )
            took_s = time.monotonic() - started_s
            self._kept = risks if risks and len(risks) > _FEW_BLOCKS else None
            pause_s = min(max(10 * took_s, _REFRESH_S[0]), _REFRESH_S[1])


def _badness(row: BlockRow) -> tuple[int, float, float]:
    incidence = row.counted.tally.incidence if row.counted else None
    severity_pct = row.visit.tally.mean_severity_pct if row.visit else None
    return row.risk.rank, -(incidence.pct if incidence else 0), -(severity_pct or 0)


async def _orchard(request: Request) -> Orchard:
    orchard: Orchard = request.app.state.orchard
    return orchard


TheOrchard = Annotated[Orchard, Depends(_orchard)]


async def _at(
    orchard: TheOrchard,
    at: Annotated[datetime | None, Query(description="Answer as of this time, not now.")] = None,
) -> datetime | None:
    return orchard.in_utc(at)


class Period(NamedTuple):
    start: datetime | None
    end: datetime | None


async def _period(
    orchard: TheOrchard, start: datetime | None = None, end: datetime | None = None
) -> Period:
    return Period(orchard.in_utc(start), orchard.in_utc(end))


At = Annotated[datetime | None, Depends(_at)]
During = Annotated[Period, Depends(_period)]
