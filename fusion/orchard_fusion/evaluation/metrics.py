"""The figures of a set of outcomes. One that the labels can't support is left out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from orchard_agronomy.scales import horsfall_barratt_grade
from orchard_fusion.arrays import Floats
from orchard_fusion.evaluation.outcomes import HEALTHY, Outcome
from orchard_models.examples import SEVERITY_RANKS
from orchard_models.networks.sparse_moe_sam import EXPERT_NAMES
from orchard_models.spec import LESION, SEVERAL_DISEASES, SOUND

Figures = dict[str, float]
Table = dict[str, Figures]  # By row name.

ALL_SOURCES = "all"
CALIBRATION_BINS = 10


class Bin(NamedTuple):
    photos: int
    confidence: float
    right: float


def mean(values: Iterable[float]) -> float:
    listed = list(values)
    return float(np.mean(listed)) if listed else np.nan


def measured(figures: Figures) -> Figures:
    return {name: value for name, value in figures.items() if np.isfinite(value)}


def truth_of(outcome: Outcome) -> set[str]:
    """Empty unless the photo is a labelled apple leaf or fruit."""
    example = outcome.example
    if example.organ not in ("leaf", "fruit") or example.diseases is None:
        return set()
    return set(example.diseases or [HEALTHY])


def findings_of(outcome: Outcome) -> set[str]:
    """Empty when the model declined: candidates are no findings."""
    return set(outcome.named or [HEALTHY]) if outcome.answer else set()


def single_truths(outcomes: Iterable[Outcome]) -> list[tuple[str, Outcome]]:
    """The healthy and single-disease photos, each with its label."""
    truths = ((truth_of(outcome), outcome) for outcome in outcomes)
    return [(min(t), o) for t, o in truths if len(t) == 1 and SEVERAL_DISEASES not in t]


def by_source(
    measure: Callable[[Sequence[Outcome]], Figures], outcomes: Sequence[Outcome]
) -> Table:
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[outcome.example.source].append(outcome)
    table = {source: row for source in sorted(groups) if (row := measure(groups[source]))}
    return table | ({ALL_SOURCES: measure(outcomes)} if len(table) > 1 else {})


def naming(outcomes: Sequence[Outcome]) -> Figures:
    """A declined photo counts against accuracy and recall. The last four are means of classes."""
    labelled, singles = [o for o in outcomes if truth_of(o)], single_truths(outcomes)
    if not labelled:
        return {}
    classes, bins = per_class(labelled).values(), calibration(labelled)
    figures = {
        "photos": len(labelled),
        "right": mean(o.answer == truth for truth, o in singles),
        "wrong": mean(o.answer not in (truth, None) for truth, o in singles),
        "declined": mean(o.answer is None for _, o in singles),
        "called_healthy": mean(o.answer == HEALTHY for o in labelled if o.example.diseases),
        "exact_set": mean(findings_of(o) == truth_of(o) for o in labelled),
        "calibration_error": mean(
            abs(b.confidence - b.right) for b in bins for _ in range(b.photos)
        ),
    }
    for name in "precision", "recall", "f1", "specificity":
        figures[name] = mean(row[name] for row in classes if name in row)
    return measured(figures)


def per_class(outcomes: Sequence[Outcome]) -> Table:
    pairs = [(truth_of(o), findings_of(o)) for o in outcomes if truth_of(o)]
    table = {}
    for name in sorted({name for truth, _ in pairs for name in truth}):
        true, found = np.array([(name in truth, name in named) for truth, named in pairs]).T
        both = int((true & found).sum())
        figures = {
            "photos": int(true.sum()),
            "precision": both / max(1, int(found.sum())),
            "recall": both / int(true.sum()),
            "f1": 2 * both / int(true.sum() + found.sum()),
            "specificity": mean(~found[~true]),
        }
        table[name] = measured(figures)
    return table


def calibration(outcomes: Sequence[Outcome]) -> list[Bin]:
    """How often the likeliest finding is among the true ones, by its probability."""
    bins = defaultdict(list)
    for outcome in filter(truth_of, outcomes):
        name, confidence = max(outcome.probabilities.items(), key=lambda pair: pair[1])
        place = min(int(confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)
        bins[place].append((confidence, name in truth_of(outcome)))
    return [Bin(len(pairs), *np.mean(pairs, axis=0).tolist()) for _, pairs in sorted(bins.items())]


def masks(outcomes: Sequence[Outcome]) -> Figures:
    """Overlaps count the pixels of the whole set together."""
    scored = [(o, o.overlap) for o in outcomes if o.overlap and o.overlap.pixels[SOUND:].any()]
    if not scored:
        return {}
    ious = _ious(np.sum([overlap.pixels for _, overlap in scored], axis=0))
    own = np.sum([o.network_overlap.pixels for o, _ in scored if o.network_overlap], axis=0)
    severities = [(o.severity_pct or 0.0, _true_severity_pct(lap.pixels)) for o, lap in scored]
    distances = (overlap.hausdorff_px for _, overlap in scored)
    figures = {
        "photos": len(scored),
        "miou": float(np.nanmean(ious)),
        "lesion_iou": ious[LESION],
        "network_lesion_iou": _ious(own)[LESION],
        "dice": 2 * ious[LESION] / (1 + ious[LESION]),
        "hausdorff_px": mean(distance for distance in distances if distance is not None),
        "severity_error_points": mean(abs(found - true) for found, true in severities),
        "grade_accuracy": mean(len(set(map(horsfall_barratt_grade, s))) == 1 for s in severities),
    }
    return measured(figures)


def _ious(pixels: Floats) -> list[float]:
    both = pixels.diagonal()
    with np.errstate(invalid="ignore"):
        return list(map(float, both / (pixels.sum(0) + pixels.sum(1) - both)))


def _true_severity_pct(pixels: Floats) -> float:
    return float(100 * pixels[LESION].sum() / pixels[SOUND:].sum())


def not_apple(outcomes: Sequence[Outcome]) -> Figures:
    others = [o for o in outcomes if o.example.organ in ("other_plant", "none")]
    declined = mean(outcome.answer is None for outcome in others)
    return {"photos": len(others), "declined": declined} if others else {}


def severity_ranking(outcomes: Sequence[Outcome]) -> Table:
    """For each disease, how often the photo that people graded worse gets the higher severity."""
    graded = defaultdict(list)
    for truth, outcome in single_truths(outcomes):
        rank = SEVERITY_RANKS.get(outcome.example.severity_label)
        if rank and outcome.severity_pct is not None:
            graded[truth].append((rank, outcome.severity_pct))
    table: Table = {}
    for disease, pairs in sorted(graded.items()):
        ranks, severities = np.array(pairs).T
        signs = np.sign(severities[:, None] - severities)[ranks[:, None] > ranks]
        if signs.size:
            table[disease] = {"photos": len(pairs), "in_order": (mean(signs) + 1) / 2}
    return table


def expert_use(outcomes: Sequence[Outcome]) -> Table:
    """The share of positions that choose each expert. A mixture's shares add up to two."""
    uses = [outcome.expert_use for outcome in outcomes if outcome.expert_use is not None]
    if not uses:
        return {}
    shares = np.mean(uses, axis=0).tolist()
    return {name: {"use": share} for name, share in zip(EXPERT_NAMES, shares, strict=True)}


def tables(outcomes: Sequence[Outcome]) -> dict[str, Table]:
    found = {
        "naming": by_source(naming, outcomes),
        "classes": per_class(outcomes),
        "masks": by_source(masks, outcomes),
        "severity_ranking": severity_ranking(outcomes),
        "not_apple": by_source(not_apple, outcomes),
        "experts": expert_use(outcomes),
    }
    return {title: table for title, table in found.items() if table}
