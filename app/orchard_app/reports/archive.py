"""The reports kept in DIR/reports."""

from pathlib import Path
from typing import NamedTuple


class ReportFiles(NamedTuple):
    name: str
    html: Path
    pdf: Path
    csv: Path


KINDS = ReportFiles._fields[1:]


def report_files(directory: Path, name: str) -> ReportFiles:
    return ReportFiles(name, *(directory / "reports" / f"{name}.{kind}" for kind in KINDS))


def list_reports(directory: Path) -> list[ReportFiles]:
    """Newest first, since a name starts with the end of its period."""
    names = sorted((path.stem for path in directory.glob("reports/*.html")), reverse=True)
    return [report_files(directory, name) for name in names]
