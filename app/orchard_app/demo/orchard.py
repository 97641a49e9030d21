"""The demo's blocks, and its folder."""

import json
import time
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

from orchard_app.records.database import DATABASE_FILE
from orchard_app.settings import SETTINGS_FILE
from orchard_core.errors import UsageError
from orchard_ingest.stores import sqlite

SITE = "demo"
NODES_FOLDER = "demo-nodes"

_FIRST_LINE = "# Written by `orchard demo`, which moves this orchard aside when it runs again."
_EARLIER_FOLDER = "earlier"
_DATABASES = (DATABASE_FILE, sqlite.FILE_NAME)
_OWN_FILES = (*(f"{name}*" for name in _DATABASES), "records", "reports", NODES_FOLDER)
_STAGE_DAYS_AGO = {"green_tip": 33, "tight_cluster": 22, "first_bloom": 13, "petal_fall": 4}


class DemoBlock(NamedTuple):
    name: str
    cultivar: str
    centre: tuple[float, float]
    node: str
    warmer_c: float
    disease: str  # That its drawn leaves show.
    finds: tuple[int, ...]  # Affected leaves at each weekly visit; a shorter list stops early.
    severity_pct: float  # At the last visit.


BLOCKS = (
    DemoBlock("North", "Gala", (46.406, 6.230), "north-1", 0.0, "scab", (2, 6, 21), 16),
    DemoBlock(
        "Riverside", "Golden Delicious", (46.398, 6.236), "river-1", -0.4, "rust", (2, 5, 7), 5
    ),
    DemoBlock("Hilltop", "Topaz", (46.412, 6.221), "hill-1", 0.6, "scab", (0, 0, 0), 0),
    DemoBlock("Old Orchard", "Fuji", (46.401, 6.219), "old-1", 0.2, "black_rot", (2, 4), 4),
)


def make_room(directory: Path) -> Path | None:
    """Move an earlier demo aside, and say where to. A real orchard is never touched."""
    settings = directory / SETTINGS_FILE
    found = [path for pattern in (*_OWN_FILES, SETTINGS_FILE) for path in directory.glob(pattern)]
    if not found:
        return None
    if not (settings.is_file() and settings.read_bytes().startswith(_FIRST_LINE.encode())):
        raise UsageError(
            f"{directory} holds {found[0].name}, which no demo wrote. "
            "Give --dir a new folder, so that simulated data never mixes with yours."
        )
    earlier = directory / _EARLIER_FOLDER / time.strftime("%Y-%m-%dT%H%M%SZ", time.gmtime())
    earlier.mkdir(parents=True, exist_ok=True)
    for path in found:
        path.replace(earlier / path.name)
    return earlier


def made_by_demo(photo: Path, directory: Path) -> bool:
    """A folder of photos may hold the demo's own folder, with the overlays of its last run."""
    own = (directory.absolute() / name for name in ("records", _EARLIER_FOLDER))
    return any(map(photo.absolute().is_relative_to, own))


def write_settings(directory: Path, zone: str, notice: str, spring_day: date | None) -> None:
    """With `spring_day`, the blocks get stage dates that put it just after petal fall."""
    lines = [_FIRST_LINE, 'name = "Demo orchard"', f'timezone = "{zone}"']
    lines.append(f"notice = {json.dumps(notice, ensure_ascii=False)}")
    for block in BLOCKS:
        lines += ("", "[[blocks]]", f'name = "{block.name}"', f'cultivar = "{block.cultivar}"')
        lines += (f"centre = {list(block.centre)}", f'nodes = ["{block.node}"]')
        if spring_day:
            lines += (
                f"stages.{stage} = {spring_day - timedelta(days=days)}"
                for stage, days in _STAGE_DAYS_AGO.items()
            )
    directory.mkdir(parents=True, exist_ok=True)
    (directory / SETTINGS_FILE).write_text("\n".join(lines) + "\n", "utf-8", "replace")
