"""Blocks, nodes and their weather."""

from datetime import UTC, datetime
from typing import Any

from fastapi import APIRouter, HTTPException, Response

from orchard_app.risk import BlockRisk
from orchard_app.scouting import Visit, visits
from orchard_app.web.orchard import At, During, TheOrchard
from orchard_app.web.rendering import as_json

router = APIRouter()


@router.get("/blocks")
def list_blocks(orchard: TheOrchard, at: At) -> Response:
    """Every block's level, recent infections and latest scouting, worst first."""
    now = at or datetime.now(UTC)
    today = now.astimezone(orchard.settings.zone).date()
    blocks = [
        _block(risk)
        | {
            "infections": risk.recent_infections(now),
            "frosts": risk.recent_frosts(now),
            "lesions_due": risk.lesions_due(today),
            "latest_visit": visit and _visit(visit),
            "latest_incidence": counted and _visit(counted),
        }
        for risk, visit, counted in orchard.rows(at)
    ]
    return as_json(blocks)


@router.get("/blocks/{name:path}")
def get_block(orchard: TheOrchard, name: str, at: At) -> Response:
    """One block's whole season: events, running totals and visits."""
    risk = orchard.risk(name, at)
    scouted = visits(orchard.records, orchard.settings.zone, name, end=at)
    return as_json(_block(risk) | {"season": risk.season, "visits": list(map(_visit, scouted))})


@router.get("/nodes")
def list_nodes(orchard: TheOrchard, at: At) -> Response:
    """Each node's state, and its last health message."""
    nodes = {node.name: node for risk in orchard.risks(at).values() for node in risk.nodes}
    return as_json([nodes[name] for name in sorted(nodes)])


@router.get("/weather")
def hourly_weather(orchard: TheOrchard, node: str, during: During) -> Response:
    """The hours of this season that the models ran on; null where unknown."""
    if not any(node in risk.block.nodes for risk in orchard.risks(during.end).values()):
        raise HTTPException(404, f"There is no node {node!r}.")
    hourly = orchard.board.hourly(node, during.end).truncate(before=during.start).round(2)
    rows = hourly.rename_axis("time").reset_index()
    body = rows.to_json(orient="records", date_format="iso", date_unit="s")
    return Response(body, media_type="application/json")


def _block(risk: BlockRisk) -> dict[str, Any]:
    return {
        "name": risk.block.name,
        "cultivar": risk.block.cultivar,
        "level": risk.level,
        "reason": risk.reason,
        "node": risk.node,
        "nodes": risk.nodes,
    }


def _visit(visit: Visit) -> dict[str, Any]:
    incidence = visit.tally.incidence
    return {
        "day": visit.day,
        **visit.tally._asdict(),
        "incidence": incidence and incidence._asdict(),
    }
