"""The background work of `orchard serve`: reports, alerts, deliveries and InfluxDB's copies."""

import logging
import re
import threading
import time
import zlib
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from orchard_app.dashboards.publisher import PUBLISH_EVERY_S, Publisher
from orchard_app.exporting import export_records
from orchard_app.records import Records
from orchard_app.reports.actions import actions
from orchard_app.reports.content import period
from orchard_app.reports.facts import Facts, gather
from orchard_app.risk import RiskBoard
from orchard_app.schedule import alerts, outbox, slots
from orchard_app.settings import Schedule, Settings
from orchard_core.errors import OrchardError, ServerError

EXPORT_EVERY_S = 2
CHECK_EVERY_S = 5
ALERT_EVERY_S = 30
RECONNECT_S = 600  # After our own outage every node looks silent, until its backlog is in.
WAIT_FOR_WEATHER = timedelta(hours=1)  # Then a report goes out without it.
MOST_ACTIONS_IN_MESSAGE = 20

log = logging.getLogger(__name__)


class Scheduler:
    """As a context manager it runs each job on a thread of its own, so none holds up another."""

    def __init__(self, directory: Path, settings: Settings, board: RiskBoard) -> None:
        self._directory = directory
        self._settings = settings
        self._board = board
        self._records = Records(directory)
        self.courier = outbox.Courier(self._records.database, settings.recipients)
        self._listening_since: datetime | None = None
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        jobs = {
            self.write_due_reports: CHECK_EVERY_S,
            self.raise_alerts: ALERT_EVERY_S,
            self.courier.deliver: CHECK_EVERY_S,
            self._export: EXPORT_EVERY_S,
            Publisher(self._board).publish: PUBLISH_EVERY_S,
        }
        for job, every_s in jobs.items():
            self._threads.append(
                threading.Thread(target=self._repeat, args=(job, every_s), daemon=True)
            )
            self._threads[-1].start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._stopping.set()
        deadline = time.monotonic() + CHECK_EVERY_S  # A job cut short is done again at next start.
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def write_due_reports(self, now: datetime) -> None:
        database, zone = self._records.database, self._settings.zone
        for schedule in self._settings.schedules:
            for start, end in slots.due_periods(database, schedule, zone, now):
                facts = gather(self._records, self._board, start, end)
                if facts.outage and now - end < WAIT_FOR_WEATHER:
                    raise ServerError(f"{facts.outage} Report {schedule.name!r} waits for it.")
                self._publish(schedule, facts)

    def raise_alerts(self, now: datetime) -> None:
        if not self._settings.recipients:
            return
        found = list(alerts.severity_alerts(self._records, self._settings, now))
        since, self._listening_since = self._listening_since or now, None
        try:
            settled = abs(now - since).total_seconds() >= RECONNECT_S
            found += alerts.weather_alerts(self._board, now, with_nodes=settled)
            self._listening_since = since
        finally:
            alerts.announce(self._records, self._settings, found)

    def _publish(self, schedule: Schedule, facts: Facts) -> None:
        from orchard_app.reports.writing import write_report  # The PDF library is slow to load.

        files = write_report(self._directory, facts, _file_label(schedule.name))
        attachments = (files.pdf, files.csv, files.html)
        message = outbox.Message(
            f"{self._settings.name}: {schedule.name} report",
            _summary(facts),
            tuple(str(path.relative_to(self._directory)) for path in attachments),
        )
        everyone = [recipient.name for recipient in self._settings.recipients]
        with self._records.database.transaction() as connection:
            if slots.mark_served(connection, schedule, facts.end):
                outbox.post(connection, everyone if schedule.to is None else schedule.to, message)

    def _export(self, _now: datetime) -> None:
        export_records(self._records, self._settings.servers.influx)

    def _repeat(self, job: Callable[[datetime], None], every_s: float) -> None:
        """A failure is logged once, and the job is tried again at its next turn."""
        last_failure = None
        while True:
            try:
                job(datetime.now(UTC))
                last_failure = None
            except Exception as error:
                if str(error) != last_failure:
                    expected = isinstance(error, OrchardError | OSError)
                    log.error("%s", error, exc_info=not expected)
                last_failure = str(error)
            if self._stopping.wait(every_s):
                return


def _file_label(name: str) -> str:
    """Different names never share a label."""
    label = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:40]
    return label if label == name else f"{label}-{zlib.crc32(name.encode()):08x}"


def _summary(facts: Facts) -> str:
    """The text of the message, which is all that a chat shows."""
    needs = [f"{action.block}: {action.text}" for action in actions(facts)]
    if len(needs) > MOST_ACTIONS_IN_MESSAGE:
        more = len(needs) - MOST_ACTIONS_IN_MESSAGE
        needs[MOST_ACTIONS_IN_MESSAGE:] = [f"{more} more blocks are in the report."]
    return "\n\n".join([period(facts), *(needs or ["No action is listed."])])
