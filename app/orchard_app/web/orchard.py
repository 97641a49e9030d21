"""What the page and the API draw on, and the parameters that they share."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, NamedTuple

from fastapi import Depends, HTTPException, Query, Request

from orchard_app.recording import Recorder
from orchard_app.records import Record, Records
from orchard_app.risk import BlockRisk, RiskBoard
from orchard_app.scouting import Visit, latest_visits
from orchard_app.settings import Block, Settings
from orchard_core.errors import OrchardError, ServerError, UsageError

_QUICK_S = 0.1  # An assessment this quick is made afresh for each request.
_REFRESH_S = (10, 60)  # A slower one is kept, and made again after ten times its duration.

log = logging.getLogger(__name__)


class BlockRow(NamedTuple):
    risk: BlockRisk
    visit: Visit | None  # The latest.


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
        visits = latest_visits(self.records, self.settings.zone, at)
        risks = self.risks(at)
        unlisted = [_unlisted(name) for name in visits if name and name not in risks]
        rows = [
            BlockRow(risk, visits.get(risk.block.name)) for risk in [*risks.values(), *unlisted]
        ]
        return sorted(rows, key=_badness)

    def risk(self, name: str, at: datetime | None) -> BlockRisk:
        if risk := self.risks(at).get(name):
            return risk
        if name in self.records.last_scouted():
            return _unlisted(name)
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
            self._kept = risks if took_s > _QUICK_S else None
            pause_s = min(max(10 * took_s, _REFRESH_S[0]), _REFRESH_S[1])


def _unlisted(name: str) -> BlockRisk:
    return BlockRisk.unknown(Block(name), "This block is not in orchard.toml.")


def _badness(row: BlockRow) -> tuple[int, float, float]:
    tally = row.visit.tally if row.visit else None
    incidence_pct = tally.incidence.pct if tally and tally.incidence else 0
    return row.risk.rank, -incidence_pct, -((tally and tally.mean_severity_pct) or 0)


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
