"""Raises one alert for each infection, frost, silent node and severity past the threshold."""

from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta
from itertools import takewhile
from typing import NamedTuple

from orchard_app import scouting
from orchard_app.records import Records
from orchard_app.reports import phrases
from orchard_app.reports.facts import WINTER_BREAK
from orchard_app.risk import BlockRisk, RiskBoard
from orchard_app.risk.levels import REACH_BACK
from orchard_app.schedule import ledger, outbox
from orchard_app.settings import Settings
from orchard_app.settings.schema import AlertKind

OLDEST_SILENCE = timedelta(days=30)  # A node last heard before this is history, not news.
_FITNESS_WAVERS = timedelta(days=2)  # A node unfit again within this time is the same fault.
MOST_NAMED_IN_TITLE = 3


class Alert(NamedTuple):
    kind: AlertKind
    place: str  # The block or node.
    what: str  # With the place, it tells one run of events from another.
    start: datetime
    end: datetime
    text: str
    evidence: tuple[str, datetime] | None = None  # The node and time of the reading behind it.


def weather_alerts(board: RiskBoard, now: datetime, *, with_nodes: bool = True) -> Iterator[Alert]:
    for risk in board.assess(now).values():
        yield from _events(risk, board.settings, now)
        if with_nodes:
            yield from _nodes(risk, now)


def severity_alerts(records: Records, settings: Settings, now: datetime) -> Iterator[Alert]:
    """Visits in a row that are past the threshold are one event."""
    zone, threshold_pct = settings.zone, settings.alerts.severity_pct
    for block, (day, tally) in scouting.latest_visits(records, zone).items():
        end = datetime.combine(day, time(), zone)
        if now - end > REACH_BACK or not (text := phrases.severity(tally, threshold_pct)):
            continue
        visits = reversed(scouting.visits(records, zone, block, now - WINTER_BREAK))
        *_, first = takewhile(lambda visit: phrases.severity(visit.tally, threshold_pct), visits)
        start = datetime.combine(first.day, time(), zone)
        yield Alert("severity", block or "No block", "severity", start, end, text)


def announce(records: Records, settings: Settings, alerts: Sequence[Alert]) -> None:
    """Queue the alerts that are new, in one message for each recipient."""
    with records.database.transaction() as connection:
        new = [
            alert
            for alert in alerts
            if not (alert.evidence and ledger.was_imported(connection, *alert.evidence))
            and ledger.note_event(connection, alert.what, alert.place, alert.start, alert.end)
        ]
        for recipient in settings.recipients:
            if wanted := [alert for alert in new if alert.kind in recipient.alerts]:
                outbox.post(connection, [recipient.name], _message(settings.name, wanted))


def _events(risk: BlockRisk, settings: Settings, now: datetime) -> Iterator[Alert]:
    if not risk.node:
        return
    block, zone = risk.block.name, settings.zone
    for event in risk.recent_infections(now):
        what, text = f"{phrases.words(event.disease)} infection", phrases.infection(event, zone)
        evidence = (risk.node, event.infected_at)
        yield Alert("infection", block, what, event.start, event.end, text, evidence)
    for frost in risk.recent_frosts(now):
        what = "frost" if frost.kill_pct < 90 else "severe frost"
        evidence = (risk.node, frost.end)
        yield Alert(
            "frost", block, what, frost.start, frost.end, phrases.frost(frost, zone), evidence
        )


def _nodes(risk: BlockRisk, now: datetime) -> Iterator[Alert]:
    for node in risk.nodes:
        if node.state != "ok" and node.last_time and now - node.last_time < OLDEST_SILENCE:
            start = node.last_time if node.state == "silent" else now - _FITNESS_WAVERS
            text = f"The node is {node.state}. {node.reason}"
            evidence = (node.name, node.last_time)
            yield Alert("silent_node", node.name, f"{node.state} node", start, now, text, evidence)


def _message(orchard: str, alerts: Sequence[Alert]) -> outbox.Message:
    places = list(dict.fromkeys(alert.place for alert in alerts))
    where = ", ".join(places) if len(places) <= MOST_NAMED_IN_TITLE else f"{len(places)} places"
    title = f"{orchard}: {', '.join(dict.fromkeys(alert.what for alert in alerts))} ({where})"
    lines = [f"{alert.place}: {alert.text}" for alert in alerts]
    if any(alert.kind == "infection" for alert in alerts):
        lines.append(phrases.REACH_BACK_ADVICE)
    return outbox.Message(title, "\n\n".join(lines))
