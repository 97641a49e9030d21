"""What weather does to the answers: the same photos alone, and with each kind of window."""

from collections.abc import Sequence

import cv2
import numpy as np

from orchard_fusion.arrays import Bytes, Floats, stretch
from orchard_fusion.evaluation.metrics import Figures, Table, masks, mean, measured, naming
from orchard_fusion.evaluation.outcomes import Outcome, examine, for_each_picture
from orchard_fusion.examiner import Examiner
from orchard_models.examples import Example, WeatherPool

ALONE, OWN, SUITED = "photo alone", "own weather", "suited weather"
CONFIDENT = 0.8  # The probability of an answer that weather should not overturn.
GAP_HOURS = 7 * 24
SCORES = (
    *("photos", "right", "wrong", "exact_set", "precision", "recall", "f1"),
    *("calibration_error", "miou", "grade_accuracy"),
)

Trials = dict[tuple[str, str], list[Outcome]]  # By the photos' quality and the kind of window.


def sensor_trials(
    examiner: Examiner, examples: Sequence[Example], pool: WeatherPool | None, seed: int
) -> Trials:
    """With a pool, every photo gets simulated pairings. Without, photos use their own windows."""
    examples = [
        example
        for example in examples
        if example.organ in ("leaf", "fruit") and (pool or example.window is not None)
    ]
    if not examples:
        return {}

    def try_windows(row: int, picture: Bytes) -> dict[tuple[str, str], Outcome]:
        example, random = examples[row], np.random.default_rng([seed, row])
        windows = _windows(example, pool, examiner.model.spec.diseases, random)
        return {
            (quality, kind): examine(examiner, example, seen, window)
            for quality, seen in (("clear", picture), ("degraded", degrade(picture, random)))
            for kind, window in windows.items()
        }

    photos = for_each_picture(examples, try_windows)
    return {trial: [photo[trial] for photo in photos] for trial in photos[0]}


def sensor_table(trials: Trials) -> Table:
    return {
        f"{quality}, {kind}": _compare(trials[quality, ALONE], outcomes)
        for (quality, kind), outcomes in trials.items()
    }


def with_weather(trials: Trials) -> list[Outcome]:
    """The clear photos, with their own weather or else with suited weather."""
    return trials.get(("clear", OWN)) or trials.get(("clear", SUITED), [])


def degrade(picture: Bytes, random: np.random.Generator) -> Bytes:
    """As a cheap camera sees it at dusk: soft, dim and grainy."""
    soft = cv2.GaussianBlur(stretch(picture, 256), (0, 0), 2.5)
    return (0.55 * soft + random.normal(0, 5, soft.shape)).clip(0, 255).astype(np.uint8)


def _windows(
    example: Example, pool: WeatherPool | None, diseases: Sequence[str], random: np.random.Generator
) -> dict[str, Floats | None]:
    if pool is None:
        assert example.window is not None
        return {ALONE: None, OWN: example.window, "gappy": _gappy(example.window, random)}
    has = np.isin(diseases, example.diseases or ())
    odds = (pool.suitability @ has / max(1, has.sum())) ** 2 + 0.01  # As training draws them.
    suited = pool.windows[random.choice(len(odds), p=odds / odds.sum())]
    return {
        ALONE: None,
        SUITED: suited,
        "unrelated weather": pool.windows[random.integers(len(odds))],
        "gappy": _gappy(suited, random),
    }


def _gappy(window: Floats, random: np.random.Generator) -> Floats:
    """The window with a week missing, and one of its sensors."""
    damaged, start = window.copy(), random.integers(len(window) - GAP_HOURS + 1)
    damaged[start : start + GAP_HOURS] = np.nan
    damaged[:, random.permutation(np.flatnonzero(np.isfinite(window).any(0)))[:1]] = np.nan
    return damaged


def _compare(alone: Sequence[Outcome], helped: Sequence[Outcome]) -> Figures:
    pairs = list(zip(alone, helped, strict=True))
    confident = [(a, b) for a, b in pairs if a.answer and a.probabilities[a.answer] >= CONFIDENT]
    scores = masks(helped) | naming(helped)
    figures = {name: scores.get(name, np.nan) for name in SCORES}
    return measured(
        figures
        | {
            "confident_overturned": mean(a.answer != b.answer for a, b in confident),
            "probability_shift": mean(_largest_shift(a, b) for a, b in pairs),
            "severity_shift_points": mean(
                abs((a.severity_pct or 0) - (b.severity_pct or 0)) for a, b in pairs
            ),
        }
    )


def _largest_shift(before: Outcome, after: Outcome) -> float:
    return max(abs(after.probabilities[name] - p) for name, p in before.probabilities.items())
