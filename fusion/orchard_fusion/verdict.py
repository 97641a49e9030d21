"""Turns a model's outputs into a status, diseases, a mask and a severity that agree."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from orchard_fusion.arrays import Bytes, Floats
from orchard_models.runtime import Prediction
from orchard_models.spec import BACKGROUND, LESION, ORGANS, SOUND, ModelSpec

SMALLEST_ORGAN_SHARE = 0.005
MOST_CANDIDATES = 3
LEAST_CANDIDATE_PROBABILITY = 0.1
NEAR_PEAK = 0.6  # A disease too faint for the mask gets the pixels this near its likeliest.


@dataclass(frozen=True)
class Finding:
    name: str
    probability: float
    area_pct: float | None = None  # Its share of the leaf or fruit; None without a mask.


@dataclass(frozen=True, eq=False)
class Verdict:
    status: str
    organ: str | None = None
    diseases: list[Finding] = field(default_factory=list)
    severity_pct: float | None = None
    mask: Bytes | None = None  # 0 background, 1 sound, 2 and up in the order of `diseases`.
    message: str | None = None


@dataclass(frozen=True, eq=False)
class Tissue:
    outline: Bytes  # True on the leaf or fruit.
    lesion: Floats  # Probability; 0 off the leaf or fruit.

    @classmethod
    def of(cls, logits: Floats) -> "Tissue":
        outline = np.maximum(logits[SOUND], logits[LESION]) > logits[BACKGROUND]
        lesion = 1 / (1 + np.exp(np.minimum(logits[SOUND] - logits[LESION], 50)))
        return cls(outline, lesion * outline)

    def share_pct(self, pixels: Bytes) -> float:
        return 100 * int(np.count_nonzero(pixels)) / int(np.count_nonzero(self.outline))


def judge(prediction: Prediction, spec: ModelSpec) -> Verdict:
    assert prediction.organ is not None and prediction.diseases is not None
    organs = dict(zip(ORGANS, prediction.organ.tolist(), strict=True))
    tissue = None if prediction.tissue is None else Tissue.of(prediction.tissue)
    if organs["none"] >= spec.thresholds.no_plant or (
        tissue and tissue.outline.mean() < SMALLEST_ORGAN_SHARE
    ):
        empty = np.zeros(tissue.outline.shape, np.uint8) if tissue else None
        return Verdict("rejected", mask=empty, message="No leaf or fruit was found to judge.")

    organ = max("leaf", "fruit", key=organs.__getitem__)
    ranked = [
        Finding(name, probability)
        for name, probability in zip(spec.diseases, prediction.diseases.tolist(), strict=True)
        if organ in spec.disease_organs[name]
    ]
    ranked.sort(key=lambda finding: -finding.probability)
    status, message = _decide(prediction, spec, ranked, tissue)
    named = _named(status, ranked, spec)
    if tissue is None:
        return Verdict(status, organ, named, message=message)

    mask = _draw_mask(tissue, named, prediction, spec, each_has_area=status == "diseased")
    measured = [
        Finding(finding.name, finding.probability, tissue.share_pct(mask == value))
        for value, finding in enumerate(named, LESION)
    ]
    return Verdict(status, organ, measured, tissue.share_pct(mask >= LESION), mask, message)


def _decide(
    prediction: Prediction, spec: ModelSpec, ranked: list[Finding], tissue: Tissue | None
) -> tuple[str, str | None]:
    """A leaf is healthy only if that output, the diseases and the mask all say so."""
    assert prediction.organ is not None and prediction.healthy is not None
    limits, healthy = spec.thresholds, float(prediction.healthy)
    likeliest = ranked[0].probability if ranked else 0.0
    if prediction.organ[ORGANS.index("other_plant")] >= limits.other_plant:
        return "unsure", "This may not be an apple leaf or fruit."
    if likeliest >= limits.diseased and healthy < limits.healthy:
        return "diseased", None
    if healthy < limits.healthy or likeliest >= limits.diseased:
        return "unsure", "The signs fit no one disease well enough. Have a person look."
    if tissue and tissue.share_pct(tissue.lesion >= limits.lesion) > limits.healthy_lesion_pct:
        return "unsure", "There are marks, but of no known disease. Have a person look."
    return "healthy", None


def _named(status: str, ranked: list[Finding], spec: ModelSpec) -> list[Finding]:
    if status == "healthy":
        return []
    if status == "diseased":
        return ranked[:1] + [f for f in ranked[1:] if f.probability >= spec.thresholds.present]
    others = ranked[1:MOST_CANDIDATES]
    return ranked[:1] + [f for f in others if f.probability >= LEAST_CANDIDATE_PROBABILITY]


def _draw_mask(
    tissue: Tissue,
    named: list[Finding],
    prediction: Prediction,
    spec: ModelSpec,
    *,
    each_has_area: bool,
) -> Bytes:
    mask = tissue.outline.astype(np.uint8)
    if not named:
        return mask
    lesions = tissue.lesion >= spec.thresholds.lesion
    if each_has_area and np.count_nonzero(lesions) < len(named):
        likeliest = np.partition(tissue.lesion.ravel(), -len(named))[-len(named) :]
        lesions = tissue.lesion >= NEAR_PEAK * likeliest.min()
    owners = np.zeros(np.count_nonzero(lesions), np.uint8)
    if len(named) > 1 and prediction.disease_maps is not None:
        maps = [prediction.disease_maps[spec.diseases.index(f.name)] for f in named]
        scores = np.stack([cv2.resize(one, mask.shape[::-1])[lesions] for one in maps])
        owners = _share_out(scores, each_has_area)
    mask[lesions] = LESION + owners
    return mask


def _share_out(scores: Floats, each_has_area: bool) -> Bytes:
    """Give each lesion pixel to a disease, from logits (diseases, pixels)."""
    owners = scores.argmax(0)
    if each_has_area:
        margins = scores - scores.max(0)
        for disease, margin in enumerate(margins):
            counts = np.bincount(owners, minlength=len(scores))
            if not counts[disease]:  # It takes the pixels that it lost most narrowly.
                spare = np.flatnonzero(owners == counts.argmax())
                closest = spare[np.argsort(-margin[spare])]
                owners[closest[: max(1, len(spare) // 20)]] = disease
    return owners.astype(np.uint8)
