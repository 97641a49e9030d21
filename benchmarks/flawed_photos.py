"""Spoils training photos by simulation, and counts how many the retake advice catches.

Usage: python -m benchmarks.flawed_photos PHOTOS
"""

import random
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from orchard_app.commands.model.tables import print_tables
from orchard_fusion.datasets.sources import read_examples
from orchard_fusion.evaluation.outcomes import for_each_picture
from orchard_fusion.examiner import Examiner
from orchard_fusion.verdict import judge

PHOTO_COUNT = 300
GAMMA = 2.2
GRAIN_LEVELS = 1.5
SUBPIXELS = 8


def shaken(picture: np.ndarray, rng: np.random.Generator, length_px: int) -> np.ndarray:
    side, angle = length_px + 2, rng.uniform(0, np.pi)
    streak = np.zeros((SUBPIXELS * side, SUBPIXELS * side), np.float32)
    reach = length_px * np.array([np.cos(angle), np.sin(angle)])
    ends = (np.int32(SUBPIXELS / 2 * (side + way * reach)).tolist() for way in (-1, 1))
    kernel = cv2.resize(cv2.line(streak, *ends, 1, 2), (side, side), interpolation=cv2.INTER_AREA)
    return cv2.filter2D(picture, -1, kernel / kernel.sum())


def exposed(picture: np.ndarray, _rng: np.random.Generator, stops: int) -> np.ndarray:
    return picture * 2 ** (stops / GAMMA)


FLAWS = {
    **{f"shaken by {px} px": partial(shaken, length_px=px) for px in (5, 9, 15)},
    "out of focus": lambda picture, _rng: cv2.GaussianBlur(picture, (0, 0), 2),
    **{f"{stops:+} stops": partial(exposed, stops=stops) for stops in (1, 2, 3, -4)},
}


def spoiled(picture: np.ndarray, flaw: str, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    grainy = FLAWS[flaw](picture, rng).clip(0, 255) + rng.normal(0, GRAIN_LEVELS, picture.shape)
    pixels = cv2.cvtColor(grainy.round().clip(0, 255).astype(np.uint8), cv2.COLOR_RGB2BGR)
    jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)


def main(photos: str) -> None:
    training = [e for e in read_examples(Path(photos)) if e.split == "train"]
    apples = [e for e in training if e.organ in ("leaf", "fruit")]
    examples, examiner = random.Random(0).sample(apples, PHOTO_COUNT), Examiner(threads=1)

    def outcome(flaw: str | None, row: int, picture: np.ndarray) -> tuple[bool, bool, bool]:
        picture = spoiled(picture, flaw, row) if flaw else picture
        prediction, diseased = examiner.predict(picture, None), bool(examples[row].diseases)
        found = examiner.conclude(picture, prediction)
        return (
            bool(found.retake) or found.status == "rejected",
            diseased and judge(prediction, examiner.model.spec).status == "healthy",
            diseased and found.status == "healthy",
        )

    rows = {}
    for flaw in None, *FLAWS:
        counts = np.sum(for_each_picture(examples, partial(outcome, flaw)), axis=0).tolist()
        names = "advised", "healthy to the model", "called healthy"
        rows[flaw or "as it was"] = dict(zip(names, counts, strict=True))
    diseased_count = sum(bool(e.diseases) for e in examples)
    print_tables({f"of {PHOTO_COUNT}, {diseased_count} diseased": rows}, as_json=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
