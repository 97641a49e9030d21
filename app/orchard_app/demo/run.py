"""The demo's three steps, and what it tells the user on the way."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Table
from rich.text import Text

from orchard_app.demo import scouting, weather
from orchard_app.demo.orchard import BLOCKS, NODES_FOLDER, SITE
from orchard_app.recording import Recorder
from orchard_app.reports.actions import actions
from orchard_app.reports.archive import ReportFiles
from orchard_app.reports.content import overview_row
from orchard_app.reports.document import Badge
from orchard_app.reports.facts import Facts, gather
from orchard_app.reports.writing import write_report
from orchard_app.risk import RiskBoard
from orchard_app.settings import Settings
from orchard_edge_node.replay import replay
from orchard_ingest.pipeline import Pipeline

_TONE_STYLES = {"alert": "bold red", "watch": "yellow", "unknown": "magenta", "fine": "green"}
_LOGGED_EVERY_S = 5


class Demo:
    def __init__(
        self, directory: Path, settings: Settings, pipeline: Pipeline, now: datetime
    ) -> None:
        self._directory = directory
        self._settings = settings
        self._pipeline = pipeline
        self._now = now
        self._recorder = Recorder(directory, settings, pipeline.store, threads=1)
        self._progress = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)

    def send_readings(self, recorded: pd.DataFrame | None) -> None:
        """Without a recorded series, the weather is made up."""
        url, sent = self._pipeline.mqtt_url, 0
        title = f"Simulated nodes send their readings to {url}"
        with self._step(1, title, len(BLOCKS)) as advance:
            for number, block in enumerate(BLOCKS):
                series = recorded
                if series is None:
                    series = weather.simulated(self._now, self._settings.zone, block.name)
                folder = self._directory / NODES_FOLDER / block.node
                sent += replay(
                    url, SITE, block.node, folder, weather.exposure(series, number)
                ).sampled
                advance()
        self._say(f"{sent:,} readings from {len(BLOCKS)} nodes were cleaned and stored.")

    def diagnose(self, photos: Sequence[Path] | None) -> int:
        """Without photos, leaves are drawn. Returns how many files could not be read."""
        statuses: Counter[str] = Counter()
        with TemporaryDirectory() as folder:
            if photos is None:
                shots, what = scouting.drawn_shots(Path(folder), self._now), "drawn leaves"
            else:
                shots, what = scouting.dealt_shots(photos, self._now), "photos"
            title = f"The model judges {len(shots):,} {what}, each with its block's weather"
            with self._step(2, title, len(shots)) as advance:
                for diagnosis in scouting.diagnose_shots(self._recorder, shots):
                    statuses[diagnosis.status] += 1
                    if diagnosis.status == "error":
                        self._say(f"Error: {diagnosis.message}")
                    advance()
        unread = statuses.pop("error", 0)
        counts = [f"{count:,} {status}" for status, count in statuses.most_common()]
        self._say(", ".join(counts + ([f"{unread} unreadable"] if unread else [])) + ".")
        return unread

    def report(self) -> tuple[Facts, ReportFiles]:
        with self._step(3, "Infection models run, and the week's report is written", 1):
            board = RiskBoard(self._settings, self._pipeline.store)
            facts = gather(self._recorder.records, board, self._now - timedelta(weeks=1), self._now)
            return facts, write_report(self._directory, facts, "demo")

    @contextmanager
    def _step(self, number: int, title: str, total: int) -> Iterator[Callable[[], None]]:
        """A bar on a terminal; in a log, a line now and then."""
        self._progress.print(Text.assemble((f"{number}/3", "bold green"), " ", title))
        columns = TextColumn("   "), BarColumn(), MofNCompleteColumn()
        is_log = not self._progress.is_terminal
        with Progress(*columns, console=self._progress, transient=True, disable=is_log) as bar:
            task, logged_s = bar.add_task("", total=total), time.monotonic()

            def advance() -> None:
                nonlocal logged_s
                bar.advance(task)
                if is_log and time.monotonic() - logged_s > _LOGGED_EVERY_S:
                    self._say(f"{bar.tasks[0].completed:,.0f} of {total:,}")
                    logged_s = time.monotonic()

            yield advance

    def _say(self, text: str) -> None:
        self._progress.print(f"    {text}")


def print_summary(facts: Facts, files: ReportFiles) -> None:
    console = Console(highlight=False, markup=False)
    headings = ("Block", "Weather risk", "Diseases seen", "Incidence", "Severity", "Data")
    overview = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name, risk, _infections, *found in map(overview_row, facts.blocks):
        overview.add_row(_styled(name), _styled(risk), *map(_styled, found))
    needs = Table.grid(padding=(0, 2))
    for action in actions(facts):
        needs.add_row(_styled(action.badge), action.block, action.text)
    console.print()
    console.print(overview)
    console.print("\nWhat needs action", style="bold")
    console.print(needs if needs.rows else "Nothing.")
    console.print("\nThe report", style="bold")
    for path in files[1:]:
        console.print(str(path), soft_wrap=True)


def _styled(cell: str | Badge) -> Text:
    return Text(cell.text, _TONE_STYLES[cell.tone]) if isinstance(cell, Badge) else Text(cell)
