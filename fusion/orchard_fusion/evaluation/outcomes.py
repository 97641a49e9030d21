"""Runs labelled photos through a model, and keeps what the figures need of each answer."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import cpu_count
from typing import TypeVar

import cv2
import numpy as np

from orchard_core.errors import InputError
from orchard_fusion.arrays import Bytes, Floats, fit_mask
from orchard_fusion.datasets.decoding import read_mask, read_picture
from orchard_fusion.examiner import Examiner
from orchard_models.examples import Example
from orchard_models.spec import LESION, SEVERAL_DISEASES

HEALTHY = "healthy"
HAUSDORFF_SIDE_PX = 256

Result = TypeVar("Result")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Overlap:
    """A mask against the true one."""

    pixels: Floats  # (3, 3) counts: true class by found class.
    hausdorff_px: float | None  # Between their lesions; None unless both have some.

    @classmethod
    def of(cls, found: Bytes, truth: Bytes) -> "Overlap":
        found, truth = np.minimum(fit_mask(found, truth), LESION), np.minimum(truth, LESION)
        pixels = np.bincount((3 * truth + found).ravel(), minlength=9).reshape(3, 3)
        return cls(pixels, hausdorff_px(found == LESION, truth == LESION))


@dataclass(frozen=True)
class Outcome:
    example: Example
    status: str
    named: tuple[str, ...]
    severity_pct: float | None
    probabilities: dict[str, float]  # Of HEALTHY and of each disease.
    overlap: Overlap | None = None  # Of the diagnosis's mask, where people drew the true one.
    network_overlap: Overlap | None = None  # Of the network's own, whatever the status.
    expert_use: Floats | None = None  # (experts,) shares of the positions.

    @property
    def answer(self) -> str | None:
        """HEALTHY or the first disease; None if the model declined."""
        if self.status == "diseased":
            return next((name for name in self.named if name != SEVERAL_DISEASES), SEVERAL_DISEASES)
        return HEALTHY if self.status == "healthy" else None


def hausdorff_px(one: Bytes, other: Bytes) -> float | None:
    """The farthest that a pixel of either area lies from the other, on a 256 px photo."""
    if not (one.any() and other.any()):
        return None
    farthest = max(
        cv2.distanceTransform((~to).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[of].max()
        for of, to in ((one, other), (other, one))
    )
    return float(farthest) * HAUSDORFF_SIDE_PX / max(one.shape)


def examine(
    examiner: Examiner, example: Example, picture: Bytes, window: Floats | None = None
) -> Outcome:
    """A mask counts only where people drew both outline and lesions."""
    prediction = examiner.predict(picture, window)
    found = examiner.conclude(picture, prediction)
    assert prediction.diseases is not None and prediction.healthy is not None
    probabilities = dict(
        zip(examiner.model.spec.diseases, prediction.diseases.tolist(), strict=True)
    )
    overlap = network_overlap = None
    if example.mask is not None and example.mask_by == "authors" and prediction.tissue is not None:
        truth = read_mask(example.mask)
        overlap = Overlap.of(np.zeros_like(truth) if found.mask is None else found.mask, truth)
        network_overlap = Overlap.of(prediction.tissue.argmax(0).astype(np.uint8), truth)
    return Outcome(
        example=example,
        status=found.status,
        named=tuple(finding.name for finding in found.diseases),
        severity_pct=found.severity_pct,
        probabilities={HEALTHY: float(prediction.healthy), **probabilities},
        overlap=overlap,
        network_overlap=network_overlap,
        expert_use=None if prediction.routing is None else (prediction.routing > 0).mean((1, 2)),
    )


def examine_all(examiner: Examiner, examples: Sequence[Example]) -> list[Outcome]:
    """From the photos alone."""
    return for_each_picture(
        examples, lambda row, picture: examine(examiner, examples[row], picture)
    )


def for_each_picture(
    examples: Sequence[Example], work: Callable[[int, Bytes], Result]
) -> list[Result]:
    """Calls `work` with each row and picture, on every core. Unreadable files are left out."""

    def attempt(row: int) -> Result | None:
        try:
            return work(row, read_picture(examples[row]))
        except InputError as error:
            log.warning("Left out: %s", error)
            return None

    with ThreadPoolExecutor(cpu_count()) as pool:
        results = [done for done in pool.map(attempt, range(len(examples))) if done is not None]
    if not results:
        raise InputError("None of the labelled photos could be read.")
    return results
