"""The JSON API. docs/web.md describes it, and /api/v1/openapi.json lists it."""

from fastapi import APIRouter

from orchard_app.web.api import diagnoses, exports, reports, samples, weather

router = APIRouter(prefix="/api/v1")
for _part in (weather, samples, diagnoses, reports, exports):
    router.include_router(_part.router)
