"""Sets a report as one HTML file that needs nothing else, so that it can be mailed."""

import base64
from pathlib import Path

import jinja2

from orchard_app.reports import document
from orchard_app.reports.document import Document, Line


def render_html(report: Document) -> bytes:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("orchard_app.reports", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(kind=_kind, points=_points, data_url=_data_url)
    page = templates.get_template("report.html").render(report=report, style=document)
    return document.unbreakable(page).encode()


def _kind(part: object) -> str:
    return type(part).__name__


def _points(line: Line) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in line.points)


def _data_url(jpeg: Path) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.read_bytes()).decode()}"
