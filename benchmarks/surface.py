"""The error of the surface figure on rendered fruit, whose lesion share is known."""

import tempfile
from pathlib import Path

import numpy as np

from orchard_fusion.diagnosis import Diagnoser
from tests.fusion.films import Fruit, encode, lesion_pct, survey_with_true_masks

FRUITS = 12
FRAMES_PER_TURN = 60
RATE = 15


def measure(seed: int, diagnoser: Diagnoser, folder: Path) -> list[list[float]]:
    """With true masks and with the model's: the errors of a frame, a turn, and 1.5 turns."""
    fruit = Fruit(seed, lesions=1 + seed % 6)
    longer = list(fruit.turn(1.5, FRAMES_PER_TURN * 3 // 2 + 1, seed))
    films = longer[: FRAMES_PER_TURN + 1], longer
    stills = longer[:FRAMES_PER_TURN:5]
    clips = [encode(folder / f"{len(f)}.mp4", (p for p, _ in f), rate=RATE) for f in films]
    ways = [
        ([lesion_pct(m) for _, m in stills], [survey_with_true_masks(f, RATE) for f in films]),
        (
            [diagnoser.examiner.examine(p, None)[0].severity_pct or 0 for p, _ in stills],
            [diagnoser.diagnose(clip) for clip in clips],
        ),
    ]
    return [
        [
            float(np.abs(np.array(frames_pct) - fruit.lesion_pct).mean()),
            *((found.severity_pct or 0) - fruit.lesion_pct for found in turns),
            sum(bool(found.surface and found.surface.closed) for found in turns),
        ]
        for frames_pct, turns in ways
    ]


def main() -> None:
    diagnoser = Diagnoser(threads=1)
    with tempfile.TemporaryDirectory() as folder:
        errors = np.array([measure(seed, diagnoser, Path(folder)) for seed in range(FRUITS)])
    for masks, (frame, turn, longer, closed) in zip(
        ("true", "model's"), errors.transpose(1, 2, 0), strict=True
    ):
        print(
            f"surface, {masks} masks, error in points: one frame {frame.mean():.2f}, "
            f"one turn {np.abs(turn).mean():.2f} (worst {np.abs(turn).max():.2f}); "
            f"1.5 turns differ by {np.abs(longer - turn).mean():.2f} "
            f"(worst {np.abs(longer - turn).max():.2f}); {closed.sum():.0f} of {2 * FRUITS} close"
        )


if __name__ == "__main__":
    main()
