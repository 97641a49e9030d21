"""The demo's weekly scouting, with drawn leaves or the user's photos."""

import itertools
import os
import random
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from orchard_app.demo.orchard import BLOCKS, DemoBlock
from orchard_app.recording import Recorder
from orchard_app.records import Sample
from orchard_fusion.drawn import draw_leaf, save_drawn
from orchard_fusion.results import Diagnosis

EXAMINED = 60
HEALTHY_PHOTOS = 2  # At each visit, besides every affected leaf.
LEAF_PX = 384
_VISITS_DAYS_AGO = (15, 8, 1)
_FIRST_TO_LAST_VISIT = 30  # So many of the user's photos are sure to be in this week's report.


class Shot(NamedTuple):
    sample: Sample
    path: Path
    take: Callable[[], None] | None = None  # Draws the photo, with its own time and place.


def drawn_shots(folder: Path, now: datetime) -> list[Shot]:
    shots: list[Shot] = []
    for block, visit, sample in _samples(now):
        usual_pct = block.severity_pct * (visit + 1) / len(block.finds)
        for condition in [block.disease] * block.finds[visit] + ["healthy"] * HEALTHY_PHOTOS:
            seed = len(shots)
            severity_pct = max(2.0, usual_pct * random.Random(seed).uniform(0.5, 1.5))
            path = folder / f"drawn-leaf-{seed + 1}.jpg"
            take = partial(_draw, path, condition, seed, severity_pct, sample.time, block.centre)
            shots.append(Shot(sample, path, take))
    return shots


def dealt_shots(photos: Sequence[Path], now: datetime) -> list[Shot]:
    """Deal photos out to the visits, as if each visit had photographed its whole sample."""
    samples = [sample for *_, sample in _samples(now)]
    latest = [sample for sample in samples if now - sample.time < timedelta(weeks=1)]
    first = itertools.islice(itertools.cycle(latest), _FIRST_TO_LAST_VISIT)
    return list(map(Shot, itertools.chain(first, itertools.cycle(samples)), photos))


def diagnose_shots(recorder: Recorder, shots: Sequence[Shot]) -> Iterator[Diagnosis]:
    """Record every shot, then each sample with the number that it examined."""

    def judge(shot: Shot) -> Diagnosis:
        if shot.take:
            shot.take()
        at = None if shot.take else shot.sample.time
        return recorder.diagnose_and_record(shot.path, sample=shot.sample, at=at)[0]

    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        yield from pool.map(judge, shots)
    for sample, is_drawn in {shot.sample: bool(shot.take) for shot in shots}.items():
        seen = recorder.records.observations(sample_id=sample.id)
        if judged := sum(each.status != "rejected" for each in seen):
            recorder.records.save_sample(sample if is_drawn else replace(sample, examined=judged))


def _samples(now: datetime) -> Iterator[tuple[DemoBlock, int, Sample]]:
    for visit, days_ago in enumerate(_VISITS_DAYS_AGO):
        for block in (block for block in BLOCKS if visit < len(block.finds)):
            time = now - timedelta(days=days_ago)
            yield block, visit, Sample(f"demo-{block.node}-{visit}", block.name, time, EXAMINED)


def _draw(
    path: Path,
    condition: str,
    seed: int,
    severity_pct: float,
    time: datetime,
    place: tuple[float, float],
) -> None:
    picture, _ = draw_leaf(condition, seed, severity_pct, LEAF_PX)
    save_drawn(path, picture, time, place)
