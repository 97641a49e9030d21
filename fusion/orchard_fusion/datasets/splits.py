"""Divides examples for training and checking. Copies of one photo always stay together."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from orchard_core.errors import UsageError
from orchard_fusion.media import content_hash
from orchard_models.examples import Example

SPLIT_OF_FIFTH = ("train", "train", "train", "val", "test")  # 6:2:2


class Fold(NamedTuple):
    name: str
    train: list[Example]
    held_out: list[Example]


def with_split(example: Example) -> Example:
    """Where none is given, the photo's bytes decide.

    So renaming photos, or adding more, never moves one that was trained on into `val` or `test`.
    """
    if example.split:
        return example
    return replace(example, split=SPLIT_OF_FIFTH[int(_identity(example), 16) % 5])


def k_folds(examples: Sequence[Example], count: int) -> list[Fold]:
    """Each fold gets its share of every site's classes."""
    identities = [_identity(example) for example in examples]
    classes = {
        key: (e.source, str(e.diseases)) for key, e in zip(identities, examples, strict=True)
    }
    if len(classes) < count:
        raise UsageError(f"{count} folds need at least {count} different photos.")
    dealt = sorted(classes, key=lambda key: (classes[key], key))
    fold_of = {key: f"fold-{1 + place % count}" for place, key in enumerate(dealt)}
    return _folds(examples, [fold_of[key] for key in identities])


def site_folds(examples: Sequence[Example]) -> list[Fold]:
    sites = [example.source for example in examples]
    if len(set(sites)) < 2:
        raise UsageError(
            "Leaving a site out needs two. Name a folder for each, or add a source column."
        )
    return _folds(examples, sites)


def _folds(examples: Sequence[Example], names: list[str]) -> list[Fold]:
    pairs = list(zip(examples, names, strict=True))
    return [
        Fold(held, [e for e, n in pairs if n != held], [e for e, n in pairs if n == held])
        for held in sorted(set(names))
    ]


def _identity(example: Example) -> str:
    if not isinstance(example.image, Path):
        return hashlib.sha256(example.image.tobytes()).hexdigest()
    with suppress(OSError):  # Decoding names the missing file later.
        return content_hash(example.image)
    return "0"
