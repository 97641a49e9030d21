"""Sets a report's figures as CSV, a row for each block. An empty cell is unknown, never zero."""

import csv
import io

from orchard_app.reports.actions import actions
from orchard_app.reports.facts import BlockFacts, Facts

COLUMNS = (
    *("block", "cultivar", "start", "end", "weather_risk", "infections", "scouted"),
    *("examined", "affected", "incidence_pct", "incidence_low_pct", "incidence_high_pct"),
    *("photos", "diseased_photos", "unsure_photos", "diseases", "mean_severity_pct"),
    *("worst_severity_pct", "disease_index", "trend", "audpc_pct_days", "last_scouted"),
    *("completeness_pct", "action"),
)


def render_csv(facts: Facts) -> bytes:
    needs = {action.block: " ".join(action.text.splitlines()) for action in actions(facts)}
    period = {edge: f"{getattr(facts, edge):%Y-%m-%dT%H:%M:%SZ}" for edge in ("start", "end")}
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, extrasaction="ignore")
    writer.writeheader()
    for block in facts.blocks:
        row = _row(block) | period | {"action": needs.get(block.name)}
        writer.writerow({column: safe_cell(value) for column, value in row.items()})
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8.


def _row(block: BlockFacts) -> dict[str, object]:
    row: dict[str, object] = {
        "block": block.name,
        "cultivar": block.risk.block.cultivar,
        "weather_risk": block.risk.level,
        "infections": block.infection_count,
        "scouted": "yes" if block.tally else "no",
        "trend": block.trend,
        "audpc_pct_days": block.audpc,
        "last_scouted": block.visits[-1].day if block.visits else None,
        "completeness_pct": block.completeness_pct,
    }
    if tally := block.tally:
        row |= tally._asdict() | {"diseases": " ".join(tally.diseases)}
        if tally.incidence:
            row |= {f"incidence_{name}": pct for name, pct in tally.incidence._asdict().items()}
    return row


def safe_cell(value: object) -> object:
    """Rounds a number, and keeps a spreadsheet from running a name as a formula."""
    if isinstance(value, float):
        return round(value, 2)
    is_formula = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if is_formula else value
