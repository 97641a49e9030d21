"""Past reports, and a new one on request."""

from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse

from orchard_app.reports.archive import KINDS, ReportFiles, list_reports
from orchard_app.reports.facts import gather
from orchard_app.web.orchard import TheOrchard
from orchard_app.web.rendering import as_json

router = APIRouter()

# A report carries its style and pictures within itself, and runs no script.
_REPORT_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
)


@router.get("/reports")
def past_reports(orchard: TheOrchard) -> Response:
    """Newest first."""
    return as_json([links_of(files) for files in list_reports(orchard.directory)])


@router.post("/reports")
def new_report(orchard: TheOrchard) -> Response:
    """Write a report of the last week. It is kept, and sent to nobody."""
    from orchard_app.reports.writing import write_report  # The PDF library is slow to load.

    now = datetime.now(UTC)
    facts = gather(orchard.records, orchard.board, now - timedelta(weeks=1), now)
    return as_json(links_of(write_report(orchard.directory, facts)), 201)


@router.get("/reports/{file_name}")
def get_report(orchard: TheOrchard, file_name: str) -> FileResponse:
    kept = (getattr(files, kind) for files in list_reports(orchard.directory) for kind in KINDS)
    if path := next((path for path in kept if path.name == file_name and path.exists()), None):
        is_html = path.suffix == ".html"
        return FileResponse(
            path, headers={"content-security-policy": _REPORT_POLICY} if is_html else {}
        )
    raise HTTPException(404, f"There is no report {file_name!r}.")


def links_of(files: ReportFiles) -> dict[str, str]:
    links = {kind: f"/api/v1/reports/{quote(getattr(files, kind).name)}" for kind in KINDS}
    return {"name": files.name, **links}
