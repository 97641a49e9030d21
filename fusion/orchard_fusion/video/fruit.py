"""One answer for a fruit from all the sides that were filmed."""

from collections import Counter, defaultdict
from dataclasses import replace
from statistics import fmean
from weakref import WeakKeyDictionary

import numpy as np

from orchard_fusion.arrays import Bytes
from orchard_fusion.results import Diagnosis, sentences
from orchard_fusion.verdict import Finding
from orchard_fusion.video.sighting import Sighting
from orchard_fusion.video.sphere import View, make_view
from orchard_fusion.video.surface import unwrap
from orchard_fusion.video.turn import Turn
from orchard_models.spec import LESION, SOUND

MIN_SPREAD_DEG = 40.0
MIN_FOLLOWED_SHARE = 0.6
ROUND_DEG = 400.0  # A run this long has seen every side, whatever was lost besides.
TURNING_DEG_S = 10.0
# A lesion faces the camera for a quarter of a turn, so a minority of frames must be enough.
MIN_DISEASED_SHARE = 0.12
MIN_DISEASED_FRAMES = 2
MIN_HEALTHY_SHARE = 0.6
WELL_SEEN_PCT = 80

NOT_STITCHED = (
    "The frames could not be stitched into one surface, so this answer is from single frames. "
    "Turn the fruit slowly, in even light, with few fingers in the way."
)
NOT_TURNED = (
    "The fruit was not seen to turn, so no surface was stitched: this answer is from single frames."
)


class FruitViews:
    def __init__(self) -> None:
        self._turn: Turn | None = None
        self._longest: Turn | None = None
        self._names: WeakKeyDictionary[View, list[str]] = WeakKeyDictionary()
        self._statuses: Counter[str] = Counter()
        self._probabilities: defaultdict[str, list[float]] = defaultdict(list)
        self._worst: Diagnosis | None = None
        self._last_s = 0.0

    @property
    def step_s(self) -> float:
        return self._turn.step_s if self._turn and not self._turn.full else np.inf

    @property
    def turning(self) -> bool:
        return self._turn is not None and self._turn.speed_deg_s > TURNING_DEG_S

    def add(self, sighting: Sighting) -> None:
        answer = sighting.answer
        if answer.retake:
            return
        self._statuses[answer.status] += 1
        if answer.status == "diseased":
            for disease in answer.diseases:
                self._probabilities[disease.name].append(disease.probability)
            self._worst = max(self._worst or answer, answer, key=lambda a: a.severity_pct or 0)
        if self._turn and self._turn.full:
            return
        view = None if answer.mask is None else make_view(sighting.picture, answer.mask)
        if view is None:
            return
        self._names[view] = [disease.name for disease in answer.diseases]
        if self._turn:
            self._turn.follow(view, sighting.time_s - self._last_s)
        if self._turn is None or self._turn.lost:
            self._turn = Turn(view)
        self._longest = max(self._longest or self._turn, self._turn, key=lambda t: t.followed)
        self._last_s = sighting.time_s

    def conclude(self, typical: Diagnosis) -> Diagnosis:
        """Over the whole surface if it can be stitched; else a frame's answer, and the reason."""
        turn, diseases = self._longest, self._diseases()
        followed = turn and (
            turn.full
            or turn.travelled_deg()[-1] > ROUND_DEG
            or turn.followed >= MIN_FOLLOWED_SHARE * self._statuses.total()
        )
        shown = self._worst if diseases and self._worst else typical
        if not (turn and followed and turn.spread_deg() >= MIN_SPREAD_DEG):
            shown = typical if typical.status == "diseased" else shown
            reason = NOT_TURNED if followed else NOT_STITCHED
            return replace(shown, message=sentences(shown.message, reason))
        if not diseases:
            shown = self._without_disease(typical)
        return self._over_surface(turn, shown, diseases or shown.diseases)

    def _diseases(self) -> list[Finding]:
        """Those that enough frames name, each with its probability where it showed best."""
        needed = max(MIN_DISEASED_FRAMES, round(MIN_DISEASED_SHARE * self._statuses.total()))
        if self._statuses["diseased"] < needed:
            return []
        # Frames may agree that there is disease, yet split over its name.
        needed = min(needed, max(map(len, self._probabilities.values())))
        found = [
            Finding(name, fmean(sorted(probabilities)[-needed:]))
            for name, probabilities in self._probabilities.items()
            if len(probabilities) >= needed
        ]
        return sorted(found, key=lambda disease: -disease.probability)

    def _without_disease(self, typical: Diagnosis) -> Diagnosis:
        """Healthy only if most frames say so, and no disease shows in more than one."""
        mostly_healthy = self._statuses["healthy"] >= MIN_HEALTHY_SHARE * self._statuses.total()
        if mostly_healthy and self._statuses["diseased"] < MIN_DISEASED_FRAMES:
            return replace(typical, status="healthy", diseases=[], message=None)
        message = "The frames disagree about this fruit. Have a person look."
        return replace(self._worst or typical, status="unsure", message=message)

    def _over_surface(self, turn: Turn, shown: Diagnosis, diseases: list[Finding]) -> Diagnosis:
        names = [disease.name for disease in diseases]
        turn.finish()
        masks = [_renumber(view.mask, self._names[view], names) for view in turn.views]
        surface = unwrap(turn, masks)
        areas_pct = surface.areas_pct(len(names))
        partly = f"Only {surface.seen_pct:.0f}% of the fruit was seen; a full turn shows the rest."
        own_names = [disease.name for disease in shown.diseases]
        return replace(
            shown,
            organ="fruit",
            diseases=[replace(d, area_pct=pct) for d, pct in zip(diseases, areas_pct, strict=True)],
            severity_pct=round(sum(areas_pct, 0.0), 3),
            mask=None if shown.mask is None else _renumber(shown.mask, own_names, names),
            surface=surface,
            message=sentences(shown.message, partly if surface.seen_pct < WELL_SEEN_PCT else None),
        )


def _renumber(mask: Bytes, own_names: list[str], names: list[str]) -> Bytes:
    """From a frame's order of diseases to the fruit's. Other lesions go to the likeliest."""
    values = np.full(256, LESION if names else SOUND, np.uint8)
    values[:LESION] = range(LESION)
    for value, name in enumerate(own_names, LESION):
        if name in names:
            values[value] = LESION + names.index(name)
    return values[mask]
