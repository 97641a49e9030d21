"""The risk board's answers as points: what the Today page shows, for Grafana."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from orchard_agronomy.events import Frost, Infection
from orchard_app.dashboards.mirror import Fields, Points, Scope, key, mirror, present, to_ms
from orchard_app.dashboards.upkeep import ALL_TIME, node_tag, stored_nodes
from orchard_app.risk.history import season_start
from orchard_app.risk.levels import BlockRisk, NodeState
from orchard_ingest.influx import Influx

STATE_EVERY_MS = 600_000  # A state is written over until the next of these, to keep history small.

_LEVEL_CODES = {"low": 0, "unknown": 1, "watch": 2, "infection": 3}
_STATE_CODES = {"ok": 0, "unfit": 1, "silent": 2}
_CUT_SHORT = timedelta(days=14)  # An event this near the start of the board's history may be.


def publish_risks(influx: Influx, risks: Sequence[BlockRisk], now: datetime) -> None:
    slot_ms = to_ms(now) // STATE_EVERY_MS * STATE_EVERY_MS
    slot = Scope(slot_ms, slot_ms + 1)
    mirror(influx, "block_risk", slot, {key(slot_ms, block=r.block.name): _risk(r) for r in risks})
    mirror(influx, "node_state", slot, _node_states(risks, set(stored_nodes(influx)), slot_ms, now))

    # Late readings can move or withdraw an event. Those of earlier seasons are left alone.
    scope = Scope(to_ms(season_start(now) + _CUT_SHORT), ALL_TIME.stop_ms)
    seasons = {risk.block.name: risk.season for risk in risks if risk.season}
    infections = {
        key(to_ms(event.start), block=block, disease=event.disease): _infection(event)
        for block, season in seasons.items()
        for event in season.infections
    }
    frosts = {
        key(to_ms(event.start), block=block): _frost(event)
        for block, season in seasons.items()
        for event in season.frosts
    }
    for measurement, events in (("infection", infections), ("frost", frosts)):
        inside = {at: fields for at, fields in events.items() if at.time_ms >= scope.start_ms}
        mirror(influx, measurement, scope, inside)


def _risk(risk: BlockRisk) -> Fields:
    fields: dict[str, float | str | None] = {
        "level": risk.level,
        "level_code": _LEVEL_CODES[risk.level],
        "reason": risk.reason,
        "wetness": risk.season.wetness if risk.season else "",
    }
    if risk.season and risk.level != "unknown":
        fields |= {
            "scab_progress_pct": risk.season.scab_progress_pct,
            "spores_mature_pct": risk.season.spores_mature_pct,
            "sooty_blotch_wet_hours": risk.season.sooty_blotch_wet_hours,
            "fire_blight_heat": risk.season.fire_blight_heat,
        }
    return present(fields)


def _node_states(
    risks: Sequence[BlockRisk], stored: Collection[str], slot_ms: int, now: datetime
) -> Points:
    nodes = {node.name: node for risk in risks for node in risk.nodes}
    return {
        key(slot_ms, node=node_tag(name, stored)): _node_state(node, now)
        for name, node in nodes.items()
    }


def _node_state(node: NodeState, now: datetime) -> Fields:
    silence = round((now - node.last_time).total_seconds() / 60, 1) if node.last_time else None
    return present(
        {
            "state": node.state,
            "state_code": _STATE_CODES[node.state],
            "reason": node.reason,
            "silent_min": silence,
        }
    )


def _infection(event: Infection) -> Fields:
    return {
        "end_ms": to_ms(event.end),
        "infected_ms": to_ms(event.infected_at),
        "wet_hours": event.wet_hours,
        "mean_temp_c": event.mean_temp_c,
        "wetness": event.wetness,
        "detail": event.detail,
        "lesions_due": event.lesions_due.isoformat() if event.lesions_due else "",
    }


def _frost(event: Frost) -> Fields:
    return {
        "end_ms": to_ms(event.end),
        "low_c": event.low_c,
        "stage": event.stage,
        "kill_pct": event.kill_pct,
    }
