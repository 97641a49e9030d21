"""A photo that the model finds unclear is judged again, turned and mirrored."""

from dataclasses import replace

import numpy as np

from orchard_fusion.arrays import Bytes, Floats
from orchard_models.runtime import Model, Prediction

CLEARLY_ABSENT, CLEARLY_PRESENT = 0.25, 0.85


def look_again(model: Model, image: Bytes, window: Floats | None, first: Prediction) -> Prediction:
    """The probabilities become means of four views. The mask stays that of the first."""
    assert first.healthy is not None and first.diseases is not None
    findings = np.append(first.diseases, first.healthy)
    open_findings = (findings > CLEARLY_ABSENT) & (findings < CLEARLY_PRESENT)
    if findings.max() >= CLEARLY_PRESENT and not open_findings.any():
        return first
    mirrored = image.transpose(1, 0, 2)
    views = image[::-1, ::-1], mirrored, mirrored[::-1, ::-1]
    looks = [first, *(model.predict(np.ascontiguousarray(view), window) for view in views)]
    names = "organ", "healthy", "diseases"
    return replace(first, **{n: np.mean([getattr(look, n) for look in looks], 0) for n in names})
