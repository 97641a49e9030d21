"""The frames in which the camera stays on one leaf or fruit, and their one answer."""

from collections import Counter
from dataclasses import replace

import numpy as np

from orchard_fusion.results import Diagnosis
from orchard_fusion.video.fruit import FruitViews
from orchard_fusion.video.sighting import Sighting, movement_px

# A second's dwell always holds this many examined frames over this long.
MIN_DWELL_FRAMES, MIN_DWELL_S = 4, 0.42
SURE_DWELL_S = 0.8  # However low the frame rate.
# How far the subject may move, in its own widths: until it counts as dwelt on, and afterwards.
SETTLING_REACH = 0.25
LEAVING_REACH = 0.6
KEPT_FRAMES = 15


class Dwell:
    def __init__(self, first: Sighting) -> None:
        self.start_s = self.end_s = first.time_s
        self.fruit = FruitViews()
        self._last = first
        self._frames = 1
        self._drift_px = np.zeros(2)
        self._organs: Counter[str | None] = Counter()
        self._kept: list[Sighting] = []
        self._keep(first)

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s

    @property
    def settled(self) -> bool:
        return self.duration_s >= (
            MIN_DWELL_S if self._frames >= MIN_DWELL_FRAMES else SURE_DWELL_S
        )

    def prolong(self, time_s: float) -> None:
        self.end_s = time_s
        self._frames += 1

    def extend(self, sighting: Sighting) -> bool:
        """Take the frame in, unless the camera has moved on."""
        movement = movement_px(self._last, sighting)
        if movement is None:
            return False
        self._drift_px += movement
        reach = float(np.linalg.norm(self._drift_px)) / sighting.width_px
        if reach > (LEAVING_REACH if self.settled else SETTLING_REACH):
            return False
        if self.fruit.turning:
            self._drift_px *= 0.8  # A hand that turns a fruit wanders.
        self._last = sighting
        self.prolong(sighting.time_s)
        if reach < SETTLING_REACH or self.fruit.turning:
            self._keep(sighting)
        return True

    def typical(self) -> Sighting:
        """Of the sharpest frames, those with the commonest answer; of those, the middle one."""
        kept = [each for each in self._kept if not each.answer.retake] or self._kept
        commonest = Counter(_gist(each.answer) for each in kept).most_common(1)[0][0]
        agreeing = [each for each in kept if _gist(each.answer) == commonest]
        agreeing.sort(key=lambda each: each.answer.severity_pct or 0)
        return agreeing[len(agreeing) // 2]

    def conclude(self) -> Diagnosis:
        found = self.typical().answer
        if self._organs["fruit"] > self._organs.total() / 2:
            found = self.fruit.conclude(found)
        return replace(found, start_s=round(self.start_s, 2), end_s=round(self.end_s, 2))

    def _keep(self, sighting: Sighting) -> None:
        self._organs[sighting.answer.organ] += 1
        if sighting.answer.organ == "fruit":
            self.fruit.add(sighting)
        self._kept.append(sighting)
        self._kept.sort(key=lambda each: (bool(each.answer.retake), -each.sharpness))
        del self._kept[KEPT_FRAMES:]


def _gist(answer: Diagnosis) -> tuple[str, tuple[str, ...]]:
    return answer.status, tuple(disease.name for disease in answer.diseases[:1])
