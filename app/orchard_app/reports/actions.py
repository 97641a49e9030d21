"""What needs doing in each block, most urgent first."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from orchard_app.records import NO_BLOCK
from orchard_app.reports import phrases
from orchard_app.reports.document import Badge
from orchard_app.reports.facts import BlockFacts, Facts
from orchard_app.risk.levels import LESIONS_SOON

# Most urgent first.
_URGENCIES = _INFECTION, _FROST, _SEVERITY, _UNKNOWN, _WATCH, _NODE, _SCOUT = (
    Badge("Infection", "alert"),
    Badge("Frost", "alert"),
    Badge("Severity", "alert"),
    Badge("Unknown", "unknown"),
    Badge("Watch", "watch"),
    Badge("Node", "watch"),
    Badge("Scout", "watch"),
)


class Action(NamedTuple):
    badge: Badge
    block: str
    text: str  # A line for each need.


def actions(facts: Facts) -> list[Action]:
    """One for each block that needs any, marked by its most urgent need."""
    found = []
    for block in facts.blocks:
        needs = [*_weather_needs(block, facts), *_scouting_needs(block, facts)]
        needs.sort(key=lambda need: _URGENCIES.index(need[0]))
        if needs:
            found.append(Action(needs[0][0], block.name, "\n".join(text for _, text in needs)))
    return sorted(found, key=lambda action: _URGENCIES.index(action.badge))


def _weather_needs(block: BlockFacts, facts: Facts) -> Iterator[tuple[Badge, str]]:
    risk, zone = block.risk, facts.settings.zone
    for start, events in groupby(risk.recent_infections(facts.end), attrgetter("start")):
        names = " and ".join(phrases.words(event.disease) for event in events).capitalize()
        yield _INFECTION, f"{names} infection, wet from {phrases.moment(start, zone)}."
    for frost in block.frosts:
        yield _FROST, phrases.frost(frost, zone)
    if risk.level == "unknown":
        consequence = "" if risk.block.name == NO_BLOCK else " Infections may go unseen."
        yield _UNKNOWN, risk.reason + consequence
    elif risk.level == "watch" and risk.season and (progress := risk.season.scab_progress_pct):
        yield _WATCH, f"A wet period is {progress:.0f} % of the way to a scab infection."
    for node in risk.nodes:
        if node.state != "ok" and node.name != risk.node:
            yield _NODE, f"Node {node.name} is {node.state}. {node.reason}"
        elif node.state == "ok" and node.health and node.health.faults:
            yield (
                _NODE,
                f"Node {node.name} reports faults in: {phrases.listed(node.health.faults)}.",
            )


def _scouting_needs(block: BlockFacts, facts: Facts) -> Iterator[tuple[Badge, str]]:
    today = facts.end.astimezone(facts.settings.zone).date()
    due = block.risk.lesions_due(today)
    if due and due[0] <= today + max(LESIONS_SOON, facts.end - facts.start):
        yield _SCOUT, f"Scout for scab lesions from {phrases.day(due[0])}."
    if not block.tally:
        return
    if text := phrases.severity(block.tally, facts.settings.alerts.severity_pct):
        yield _SEVERITY, text
    if block.trend == "rising":
        before, last = (phrases.percent(share.pct) for _, share in block.progress[-2:])
        yield _WATCH, f"Incidence rose from {before} to {last}."
    if unsure := block.tally.unsure_photos:
        yield _SCOUT, f"Review {phrases.counted(unsure, 'unsure photo')}."
