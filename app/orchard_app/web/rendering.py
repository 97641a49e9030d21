"""Turns values into HTML, JSON and the words that the page uses for them."""

from datetime import date, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
import msgspec
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from orchard_agronomy.scales import horsfall_barratt_grade
from orchard_agronomy.season import DATES_LAST
from orchard_app.reports import phrases
from orchard_app.risk.levels import REACH_BACK, spoken
from orchard_core.quantities import QUANTITIES


@jinja2.pass_context
def _local(context: jinja2.runtime.Context, time: datetime, pattern: str = "%a {} %b %H:%M") -> str:
    local = time.astimezone(context["zone"])
    return local.strftime(pattern.format(local.day))


@jinja2.pass_context
def _day(context: jinja2.runtime.Context, when: date) -> str:
    """With its year, if it could be mistaken for this season's."""
    day = when.astimezone(context["zone"]).date() if isinstance(when, datetime) else when
    return phrases.day(day) + (f" {day.year}" if context["today"] - day > DATES_LAST else "")


def _percent(value: float | None) -> str:
    return phrases.percent(value).replace(" ", "\N{NO-BREAK SPACE}")


@jinja2.pass_context
def _report_title(context: jinja2.runtime.Context, name: str) -> str:
    """A report's name is the end of its period, then its label."""
    stamp, _, label = name.partition("Z-")
    try:
        end = datetime.fromisoformat(f"{stamp}Z")
    except ValueError:
        return name
    return f"{_local(context, end, '%a {} %b %Y, %H:%M')} · {label}"


@jinja2.pass_context
def _link(context: jinja2.runtime.Context, path: str, **query: object) -> str:
    """A link that keeps the time being looked back at."""
    given = {
        name: value
        for name, value in {"at": context.get("at"), **query}.items()
        if value is not None
    }
    return f"{path}?{urlencode(given)}".rstrip("?")


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_templates.filters |= {
    "local": _local,
    "day": _day,
    "percent": _percent,
    "report_title": _report_title,
    "spoken": spoken,
    "grade": horsfall_barratt_grade,
    "words": phrases.words,
}
_templates.globals |= {"link": _link, "REACH_BACK": REACH_BACK, "QUANTITIES": QUANTITIES}


def page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    orchard = request.app.state.orchard
    admitted = getattr(request.state, "admitted", False)
    common = {
        "orchard_name": orchard.settings.name if admitted else "Orchardwatch",
        "notice": orchard.settings.notice if admitted else "",
        "zone": orchard.settings.zone,
        "path": request.scope["path"],
        "admitted": admitted,
        "has_login": request.app.state.login is not None,
        "at": None,
    }
    return HTMLResponse(_templates.get_template(template).render(common | values), status)


def as_json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def refusal(request: Request, status: int, message: str) -> Response:
    """One line that says what is wrong: as a page for browsers, as JSON for the rest."""
    if request.scope["path"].startswith("/api/") or "text/html" not in request.headers.get(
        "accept", ""
    ):
        return as_json({"error": message}, status)
    return page(request, "refusal.html", status, message=message)
