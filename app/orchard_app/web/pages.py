"""The pages. Each reads what it shows and hands it to a template."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from orchard_agronomy.fire_blight import HEAT_LIMITS
from orchard_agronomy.season import SOOTY_BLOTCH_WET_HOURS
from orchard_app.records import NO_BLOCK
from orchard_app.reports.archive import list_reports
from orchard_app.risk import LEVELS, BlockRisk
from orchard_app.scouting import visits
from orchard_app.web.api.diagnoses import RecordId
from orchard_app.web.api.reports import links_of
from orchard_app.web.charts import TimeAxis, scouting_panels, weather_panels
from orchard_app.web.guard import MAX_UPLOAD_BYTES
from orchard_app.web.login import COOKIE
from orchard_app.web.orchard import At, Orchard, TheOrchard
from orchard_app.web.rendering import page

PHOTOS_A_PAGE = 24
RANGES = {7: "Week", 30: "Month", 240: "Season"}
_LONG_AGO = timedelta(days=1)

router = APIRouter(include_in_schema=False)


@router.get("/")
def today(request: Request, orchard: TheOrchard, at: At) -> Response:
    rows, moment = orchard.rows(at), _moment(orchard, at)
    heard = [node.last_time for row in rows for node in row.risk.nodes if node.last_time]
    last_heard = max(heard, default=moment["now"])
    levels = Counter(row.risk.level for row in rows)
    return page(
        request,
        "today.html",
        rows=rows,
        levels={level: levels[level] for level in LEVELS if levels[level]},
        all_silent_since=last_heard if moment["now"] - last_heard > _LONG_AGO else None,
        has_unplaced=any(
            orchard.records.diagnoses(NO_BLOCK, end=at, status=status, limit=1)
            for status in ("diseased", "healthy", "unsure")
        ),
        unjudged_nodes=orchard.board.unjudged_nodes,
        **moment,
    )


@router.get("/block")
def block(
    request: Request,
    orchard: TheOrchard,
    at: At,
    name: str,
    node: str | None = None,
    days: Annotated[int, Query(ge=1, le=max(RANGES))] = 7,
) -> Response:
    risk, moment, zone = orchard.risk(name, at), _moment(orchard, at), orchard.settings.zone
    scouted = visits(orchard.records, zone, name, end=at)
    scouted_days = (moment["today"] - scouted[0].day).days if scouted else 0
    scouting_axis = TimeAxis(
        moment["now"] - timedelta(days=1.05 * scouted_days + 7), moment["now"] + _LONG_AGO, zone
    )
    return page(
        request,
        "block.html",
        risk=risk,
        visits=scouted,
        samples=orchard.records.samples(name, end=at),
        scouting_axis=scouting_axis,
        scouting_panels=scouting_panels(scouted, scouting_axis),
        photos=orchard.records.diagnoses(name, end=at, limit=PHOTOS_A_PAGE // 2),
        blight_limits=HEAT_LIMITS[risk.block.blight_history],
        blotch_limit=SOOTY_BLOTCH_WET_HOURS,
        days=days,
        ranges=RANGES,
        **_weather(orchard, risk, node or risk.node, days, moment["now"]),
        **moment,
    )


@router.get("/photos")
def photos(
    request: Request,
    orchard: TheOrchard,
    at: At,
    block: str = NO_BLOCK,
    worst: bool = False,
    skip: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Response:
    found = orchard.records.diagnoses(
        block, end=at, worst_first=worst, limit=PHOTOS_A_PAGE + 1, offset=skip
    )
    return page(
        request,
        "photos.html",
        block=block,
        worst=worst,
        photos=found[:PHOTOS_A_PAGE],
        skip_next=skip + PHOTOS_A_PAGE if len(found) > PHOTOS_A_PAGE else None,
        **_moment(orchard, at),
    )


@router.get("/diagnoses/{record_id}")
def diagnosis(
    request: Request, orchard: TheOrchard, record_id: RecordId, card: bool = False
) -> Response:
    """With `card`, only the part that the scripts put into another page."""
    record = orchard.record(record_id)
    named = (disease.name for disease in record.current.diseases)
    return page(
        request,
        "card.html" if card else "diagnosis.html",
        record=record,
        has_surface=orchard.records.files.picture(record, "surface") is not None,
        diseases=sorted({*orchard.recorder.diagnoser.examiner.model.spec.diseases, *named}),
        blocks=orchard.block_names(),
    )


@router.get("/scout")
def scout(request: Request, orchard: TheOrchard) -> Response:
    return page(request, "scout.html", blocks=orchard.block_names(), max_bytes=MAX_UPLOAD_BYTES)


@router.get("/nodes")
def nodes(request: Request, orchard: TheOrchard, at: At) -> Response:
    placed = [(node, risk.block.name) for risk in orchard.risks(at).values() for node in risk.nodes]
    placed.sort(key=lambda pair: (pair[0].state == "ok", pair[0].name))
    return page(request, "nodes.html", placed=placed, **_moment(orchard, at))


@router.get("/reports")
def reports(request: Request, orchard: TheOrchard, at: At) -> Response:
    past = [links_of(files) for files in list_reports(orchard.directory)]
    return page(request, "reports.html", reports=past, **_moment(orchard, at))


@router.get("/login")
def login_form(request: Request) -> Response:
    if request.state.admitted or not request.app.state.login:
        return RedirectResponse("/", 303)
    return page(request, "login.html", wrong=False)


@router.post("/login")
async def log_in(request: Request, wanted: Annotated[str, Query(alias="next")] = "/") -> Response:
    login = request.app.state.login
    password = dict(parse_qsl((await request.body()).decode("latin-1"))).get("password", "")
    if not login or not login.is_password(password.encode(), request):
        return page(request, "login.html", 401, wrong=True)
    response = RedirectResponse("/" + wanted.lstrip("/\\"), 303)  # Always a page of this site.
    login.remember(request, response)
    return response


@router.post("/logout")
def log_out() -> Response:
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response


def _moment(orchard: Orchard, at: datetime | None) -> dict[str, Any]:
    now = at or datetime.now(UTC)
    return {"at": at, "now": now, "today": now.astimezone(orchard.settings.zone).date()}


def _weather(
    orchard: Orchard, risk: BlockRisk, node: str | None, days: int, now: datetime
) -> dict[str, Any]:
    axis = TimeAxis(now - timedelta(days=days), now, orchard.settings.zone)
    flagged = orchard.board.store.read_flagged(node, axis.start, axis.end) if node else None
    return {
        "shown_node": node,
        "weather_axis": axis,
        "weather_panels": [] if flagged is None else weather_panels(flagged, axis),
        "bands": axis.bands(risk.season.infections if risk.season else []),
    }
