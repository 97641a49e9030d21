"""Labelled photos, as every source of training data gives them. No torch is needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from orchard_models.spec import ARCHITECTURE_THRESHOLDS, ORGANS, ModelSpec, Thresholds


@dataclass(frozen=True)
class Example:
    image: Path | NDArray[np.uint8]  # A file, or RGB pixels.
    organ: str  # One of ORGANS.
    diseases: tuple[str, ...] | None  # Empty when healthy; None when not known.
    mask: Path | NDArray[np.uint8] | None = None  # 0 background, 1 sound, 2 and up lesion.
    mask_by: str = "authors"  # A key of MASK_TRUST.
    source: str = ""  # The data set, site or block.
    split: str = "train"
    severity_label: str = ""  # A key of SEVERITY_RANKS, where someone graded the photo.
    window: NDArray[np.float32] | None = None  # The real weather before the photo.


# Who made a mask -> the weight of its outline, and of its lesions, in the loss.
MASK_TRUST = {
    "authors": (1.0, 1.0),
    "authors_lesions_model_outline": (0.5, 1.0),
    "authors_lesions_only": (0.0, 0.2),
    "model": (0.5, 0.25),
    "drawn": (0.5, 0.25),
    "empty": (1.0, 0.0),
}
SEVERITY_RANKS = {"general": 1, "serious": 2}


@dataclass(frozen=True)
class Photos:
    """N examples, decoded and stretched to the model's size."""

    examples: Sequence[Example]
    images: NDArray[np.uint8]  # (N, H, W, 3) RGB.
    masks: NDArray[np.uint8]  # (N, H, W); zeros where an example has none.


@dataclass(frozen=True)
class WeatherPool:
    """M stretches of real weather, for the simulated pairing of photos that have none."""

    windows: NDArray[np.float32]  # (M, hours, quantities)
    suitability: NDArray[np.float32]  # (M, D) in 0..1: how well each suits each disease.


def spec_for(arch: str, examples: Sequence[Example], known: ModelSpec | None = None) -> ModelSpec:
    """A spec with the diseases that `known` has, then those that the examples add."""
    organs = {name: set(on) for name, on in known.disease_organs.items()} if known else {}
    for name, organ in sorted({(d, e.organ) for e in examples for d in e.diseases or ()}):
        organs.setdefault(name, set()).add(organ)
    return ModelSpec(
        arch=arch,
        diseases=tuple(organs),
        disease_organs={name: tuple(sorted(on, key=ORGANS.index)) for name, on in organs.items()},
        thresholds=ARCHITECTURE_THRESHOLDS.get(arch, Thresholds()),
    )
