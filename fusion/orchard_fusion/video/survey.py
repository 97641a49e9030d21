"""Goes through a clip or a camera's frames, and gives a finding for each leaf or fruit dwelt on."""

import math
from dataclasses import replace
from typing import NamedTuple

import cv2

from orchard_core.errors import InputError
from orchard_fusion.arrays import Bytes, Floats
from orchard_fusion.examiner import Examiner
from orchard_fusion.results import Diagnosis, sentences
from orchard_fusion.video.clip import Clip, Frame
from orchard_fusion.video.dwell import Dwell
from orchard_fusion.video.sighting import Landmarks, Sighting

USUAL_STEP_S = 0.2
# Turning fruit get frames sooner, from an allowance that bounds the work on any clip.
EXTRA_FRAMES, EXTRA_FRAMES_PER_S = 120, 3
REPEAT_TOLERANCE = 6  # Grey levels, anywhere in a thumbnail.
MIN_FLAWED_DWELL_S = 1.5
REMEMBERED_FINDINGS = 40  # A leaf that the camera comes back to is known among these.
MAX_FINDINGS = 500
URGENCY = {"rejected": 0, "healthy": 1, "unsure": 2, "diseased": 3}
NEVER_DWELT = "The camera dwelt on no leaf or fruit: hold it on each for a second."


class Subject(NamedTuple):
    finding: Diagnosis
    attention: Floats | None
    landmarks: Landmarks


class Survey:
    """Keeps a few frames of the present subject and one of each earlier one, never the clip."""

    def __init__(self, examiner: Examiner, window: Floats | None) -> None:
        self.window = window
        self.subjects: list[Subject] = []
        self.latest: Sighting | None = None
        self._examiner = examiner
        self._dwell: Dwell | None = None
        self._glimpse: Dwell | None = None  # The most telling of those too short to count.
        self._thumbnail: Bytes | None = None
        self._allowance = float(EXTRA_FRAMES)

    @property
    def step_s(self) -> float:
        """How soon the next frame is needed: sooner while a fruit turns, or may begin to."""
        if self._dwell is None:
            return 0.0
        return min(USUAL_STEP_S, self._dwell.fruit.step_s if self._allowance > 0 else math.inf)

    def add(self, frame: Frame) -> None:
        if self._is_repeat(frame.picture) and self._dwell:
            self._dwell.prolong(frame.time_s)
            return
        if self.latest:
            earned = (frame.time_s - self.latest.time_s) * (1 / USUAL_STEP_S + EXTRA_FRAMES_PER_S)
            self._allowance = min(max(self._allowance + earned - 1, -1), EXTRA_FRAMES)
        answer = self._examiner.examine(frame.picture, self.window, is_frame=True)
        self.latest = Sighting(*frame, *answer)
        if not (self._dwell and self._dwell.extend(self.latest)):
            self.end_dwell()
            self._dwell = Dwell(self.latest)

    def end_dwell(self) -> None:
        dwell, self._dwell = self._dwell, None
        if dwell is None:
            return
        typical = dwell.typical().answer
        long_enough = dwell.duration_s >= MIN_FLAWED_DWELL_S if typical.retake else dwell.settled
        if long_enough and typical.status != "rejected":
            self._admit(dwell)
        else:
            self._glimpse = max(self._glimpse or dwell, dwell, key=_worth_of_glimpse)

    def conclude(self) -> tuple[Diagnosis, Floats | None]:
        """The worst finding, holding them all, and the model's attention for it."""
        self.end_dwell()
        if not self.subjects:
            assert self._glimpse
            found = self._glimpse.conclude()
            found = replace(found, message=sentences(found.message, NEVER_DWELT))
            findings = [] if found.status == "rejected" else [found]
            return replace(found, findings=findings), self._glimpse.typical().attention
        findings = sorted((each.finding for each in self.subjects), key=lambda f: f.start_s or 0)
        worst = max(self.subjects, key=lambda each: _urgency(each.finding))
        return replace(worst.finding, findings=findings), worst.attention

    def _is_repeat(self, picture: Bytes) -> bool:
        thumbnail = cv2.resize(picture, (80, 60), interpolation=cv2.INTER_AREA)
        previous = self._thumbnail
        if previous is not None and cv2.absdiff(thumbnail, previous).max() <= REPEAT_TOLERANCE:
            return True
        self._thumbnail = thumbnail
        return False

    def _admit(self, dwell: Dwell) -> None:
        """Add the subject, or keep the better look at it if it was seen before."""
        typical = dwell.typical()
        landmarks = Landmarks(typical.picture, typical.answer.mask)
        subject = Subject(dwell.conclude(), typical.attention, landmarks)
        for index in reversed(range(len(self.subjects))[-REMEMBERED_FINDINGS:]):
            if landmarks.same_as(self.subjects[index].landmarks):
                self.subjects[index] = max(self.subjects[index], subject, key=_worth_of_look)
                return
        self.subjects.append(subject)


def survey(
    clip: Clip, examiner: Examiner, window: Floats | None
) -> tuple[Diagnosis, Floats | None]:
    walk = Survey(examiner, window)
    while frame := clip.sharpest_within(walk.step_s):
        walk.add(frame)
        if len(walk.subjects) > MAX_FINDINGS:
            raise InputError(
                f"{clip.path} dwells on over {MAX_FINDINGS} leaves or fruit. Split it up."
            )
    return walk.conclude()


def _urgency(finding: Diagnosis) -> tuple[int, float]:
    return URGENCY[finding.status], finding.severity_pct or 0


def _worth_of_look(subject: Subject) -> tuple[bool, float, float]:
    found = subject.finding
    seen_pct = found.surface.seen_pct if found.surface else 0
    return not found.retake, seen_pct, (found.end_s or 0) - (found.start_s or 0)


def _worth_of_glimpse(dwell: Dwell) -> tuple[bool, bool, int, float]:
    answer = dwell.typical().answer
    return answer.status != "rejected", not answer.retake, URGENCY[answer.status], dwell.duration_s
