"""Puts the pages, the API, /health and /metrics together behind the guard."""

import logging
import shutil
from pathlib import Path

import anyio
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from orchard_app.web import api, pages
from orchard_app.web.api.diagnoses import UPLOADS_FOLDER
from orchard_app.web.guard import Guard
from orchard_app.web.login import Login
from orchard_app.web.orchard import Orchard
from orchard_app.web.rendering import as_json, refusal
from orchard_core import __version__
from orchard_core.errors import OrchardError, UsageError
from orchard_ingest.pipeline import Pipeline

STATIC = Path(__file__).parent / "static"
DIAGNOSES_AT_ONCE = 2  # Bounds the memory that large photos take; other uploads wait.

log = logging.getLogger(__name__)


def create_app(orchard: Orchard, pipeline: Pipeline, login: Login | None) -> FastAPI:
    app = FastAPI(
        title="Orchardwatch",
        version=__version__,
        openapi_url="/api/v1/openapi.json",
        docs_url=None,  # These two load their scripts from other sites.
        redoc_url=None,
    )
    app.state.orchard, app.state.pipeline, app.state.login = orchard, pipeline, login
    app.state.diagnosing = anyio.CapacityLimiter(DIAGNOSES_AT_ONCE)
    shutil.rmtree(orchard.directory / UPLOADS_FOLDER, ignore_errors=True)  # Left by a crash.
    (orchard.directory / UPLOADS_FOLDER).mkdir(exist_ok=True)

    app.add_api_route("/health", _health)
    app.add_api_route("/metrics", _metrics)
    app.add_api_route("/offline.js", _offline_script, include_in_schema=False)
    app.include_router(api.router)
    app.include_router(pages.router)
    app.mount("/static", StaticFiles(directory=STATIC))
    for error in (HTTPException, RequestValidationError, OrchardError, OSError, ClientDisconnect):
        app.add_exception_handler(error, _refuse)
    app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(Guard, login=login)
    return app


def _health(request: Request) -> Response:
    """200 while readings get through, else 503. The details need a login."""
    health = request.app.state.pipeline.health()
    return as_json(
        health if request.state.admitted else {"ok": health["ok"]}, 200 if health["ok"] else 503
    )


def _metrics(request: Request) -> Response:
    """Counts and lag, for Prometheus."""
    return Response(request.app.state.pipeline.metrics(), media_type=CONTENT_TYPE_LATEST)


def _offline_script() -> Response:
    """A service worker looks after the paths below its own, so this one lies at the root."""
    return FileResponse(STATIC / "offline.js")


def _refuse(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return refusal(request, error.status_code, error.detail)
        case RequestValidationError():
            first = error.errors()[0]
            field = [part for part in first["loc"] if isinstance(part, str)][-1]
            advice = " Send a JSON object, as application/json." if field == "body" else ""
            return refusal(request, 422, f"{field}: {first['msg']}.{advice}")
        case UsageError():
            return refusal(request, 422, str(error))
        case ClientDisconnect():
            return Response(status_code=400)
    log.warning("%s: %s", request.scope["path"], error)
    return refusal(request, 503, str(error))
