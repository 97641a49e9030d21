"""Writes a report's three files."""

from collections.abc import Sequence
from datetime import UTC
from pathlib import Path

from orchard_app.records.files import PhotoFiles
from orchard_app.reports.archive import ReportFiles, report_files
from orchard_app.reports.content import compose
from orchard_app.reports.facts import Facts
from orchard_app.reports.html import render_html
from orchard_app.reports.pdf import render_pdf
from orchard_app.reports.spreadsheet import render_csv
from orchard_core.files import replacing


def write_report(
    directory: Path, facts: Facts, label: str = "report", notices: Sequence[str] = ()
) -> ReportFiles:
    """`label` ends the files' names, and must be safe in one."""
    report = compose(facts, PhotoFiles(directory), notices)
    files = report_files(directory, f"{facts.end.astimezone(UTC):%Y-%m-%dT%H%M%SZ}-{label}")
    html = render_html(report)
    # The HTML comes last, since it is what lists a report as finished.
    contents = {
        files.csv: render_csv(facts),
        files.pdf: render_pdf(report, html.decode()),
        files.html: html,
    }
    files.html.parent.mkdir(exist_ok=True)
    for path, content in contents.items():
        with replacing(path) as file:
            file.write(content)
    return files
