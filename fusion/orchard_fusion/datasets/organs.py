"""Tells leaves from fruit, with the default model, where the labels don't."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from orchard_core.errors import InputError
from orchard_fusion.arrays import stretch
from orchard_fusion.datasets.decoding import read_picture
from orchard_models.examples import Example
from orchard_models.runtime import Model
from orchard_models.spec import ORGANS

LEAST_CLASS_SHARE = 0.25  # A disease's rarer organ below this is taken for the model's mistake.
OTHER_ORGAN = {"leaf": "fruit", "fruit": "leaf"}

log = logging.getLogger(__name__)


def with_organs(examples: Sequence[Example]) -> list[Example]:
    if all(example.organ for example in examples):
        return list(examples)
    model = Model()
    seen = [replace(e, organ=e.organ or _look(model, e)) for e in examples]
    in_class, on_organ = (
        Counter(e.diseases for e in seen),
        Counter((e.diseases, e.organ) for e in seen),
    )
    found = []
    for given, example in zip(examples, seen, strict=True):
        share = on_organ[example.diseases, example.organ] / in_class[example.diseases]
        stray = not given.organ and example.diseases and share < LEAST_CLASS_SHARE
        found.append(replace(example, organ=OTHER_ORGAN[example.organ]) if stray else example)
    guessed = Counter(e.organ for given, e in zip(examples, found, strict=True) if not given.organ)
    log.warning(
        "Where the labels name no organ, the default model saw %d leaves and %d fruit.",
        *map(guessed.__getitem__, OTHER_ORGAN),
    )
    return found


def _look(model: Model, example: Example) -> str:
    try:
        organs = model.predict(stretch(read_picture(example), model.spec.image_px)).organ
    except InputError:  # Decoding names the file later.
        return "leaf"
    assert organs is not None
    return max(OTHER_ORGAN, key=lambda organ: organs[ORGANS.index(organ)])
