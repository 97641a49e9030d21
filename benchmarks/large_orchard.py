"""Builds a large simulated orchard, with a season that ends now, for benchmarks to read."""

import hashlib
import io
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from PIL import Image

from orchard_app.demo import weather
from orchard_app.recording import THUMBNAIL_PX
from orchard_app.records import Assessment, Disease, Pictures, Records, Sample, Source
from orchard_app.settings import SETTINGS_FILE
from orchard_fusion.drawn import draw_leaf
from orchard_fusion.overlay import overlay
from orchard_ingest.stores import open_store

ZONE = ZoneInfo("Europe/Zurich")
SEASON = 5 * weather.SPAN  # 175 days, at a reading every ten minutes.
FINDINGS_A_VISIT = 10
_DISEASES = ("scab", "rust", "black_rot")


def build(directory: Path, blocks: int = 200, diagnoses: int = 20_000) -> None:
    """A node a block, and weekly visits. The diagnoses are made up: no model runs."""
    now = datetime.now(UTC).replace(microsecond=0)
    names = {f"Block {number:03}": f"node-{number:03}" for number in range(1, blocks + 1)}
    _write_settings(directory, names, now)
    with open_store(directory) as store:
        for block, node in names.items():
            ends = [now - weather.SPAN * back for back in reversed(range(SEASON // weather.SPAN))]
            store.add_frame(node, pd.concat(weather.simulated(end, ZONE, block) for end in ends))
    _scout(directory, list(names), diagnoses // blocks // FINDINGS_A_VISIT, now)


def _write_settings(directory: Path, nodes: dict[str, str], now: datetime) -> None:
    first_day = (now - SEASON).date()
    stages = {"green_tip": 2, "first_bloom": 28, "petal_fall": 40}
    lines = [f'timezone = "{ZONE}"']
    for block, node in nodes.items():
        lines += ("[[blocks]]", f'name = "{block}"', f'nodes = ["{node}"]')
        lines += (f"stages.{name} = {first_day + timedelta(days)}" for name, days in stages.items())
    directory.mkdir(parents=True, exist_ok=True)
    (directory / SETTINGS_FILE).write_text("\n".join(lines))


def _scout(directory: Path, blocks: list[str], visits: int, now: datetime) -> None:
    rng = np.random.default_rng(0)
    leaf = Image.fromarray(overlay(*draw_leaf("scab", 0)))
    # Only the last visit's pictures are ever shown, so the others can be small.
    shown, unseen = (Pictures(*[_jpeg(leaf, px)] * 2) for px in (THUMBNAIL_PX, 8))
    original = directory / "leaf.jpg"
    original.write_bytes(unseen.overlay_jpeg)
    with closing(Records(directory)) as records:
        for block in blocks:
            for week in range(visits):
                time = now - timedelta(weeks=week, days=1)
                sample = Sample(f"{block}-{week}", block, time, examined=100)
                records.save_sample(sample)
                source = Source(hashlib.sha256(sample.id.encode()).hexdigest(), "leaf.jpg", time)
                pictures = unseen if week else shown
                findings = [(_made_up(rng), pictures) for _ in range(FINDINGS_A_VISIT)]
                records.add(original, source, findings, sample=sample)
    original.unlink()


def _made_up(rng: np.random.Generator) -> Assessment:
    if rng.random() < 0.3:
        return Assessment("healthy", "leaf", severity_pct=0.0)
    disease = Disease(str(rng.choice(_DISEASES)), 0.9)
    return Assessment("diseased", "leaf", (disease,), round(rng.uniform(0.5, 18), 1))


def _jpeg(picture: Image.Image, side_px: int) -> bytes:
    encoded = io.BytesIO()
    picture.resize((side_px, side_px)).save(encoded, "JPEG")
    return encoded.getvalue()
