"""A photo is judged again, turned and mirrored, where that is worth the time."""

from dataclasses import replace

import numpy as np

from orchard_fusion.arrays import Bytes, Floats
from orchard_models.runtime import Model, Prediction

CLEARLY_ABSENT, CLEARLY_PRESENT = 0.25, 0.85
OTHER_VIEWS = range(3)


def look_again(model: Model, image: Bytes, window: Floats | None, first: Prediction) -> Prediction:
    """An unclear photo's probabilities become means of four views. The mask stays the first's."""
    assert first.healthy is not None and first.diseases is not None
    findings = np.append(first.diseases, first.healthy)
    open_findings = (findings > CLEARLY_ABSENT) & (findings < CLEARLY_PRESENT)
    if findings.max() >= CLEARLY_PRESENT and not open_findings.any():
        return first
    looks = [first, *(model.predict(_turned(image, view), window) for view in OTHER_VIEWS)]
    names = "organ", "healthy", "diseases"
    return replace(first, **{n: np.mean([getattr(look, n) for look in looks], 0) for n in names})


def outline_again(model: Model, image: Bytes, first: Prediction) -> Prediction:
    """The mask becomes the mean of four views."""
    assert first.tissue is not None
    masks = [first.tissue]
    for view in OTHER_VIEWS:
        tissue = model.predict(_turned(image, view)).tissue
        assert tissue is not None
        masks.append(np.stack([_turned(logits, view) for logits in tissue]))
    return replace(first, tissue=np.mean(masks, 0))


def _turned(grid: Floats, view: int) -> Floats:
    """Half a turn, or mirrored on either diagonal. Each undoes itself."""
    mirrored = grid.swapaxes(0, 1)
    return np.ascontiguousarray((grid[::-1, ::-1], mirrored, mirrored[::-1, ::-1])[view])
