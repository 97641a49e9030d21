"""Diagnoses live from a camera."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Self

import cv2

from orchard_core.errors import InputError
from orchard_fusion.arrays import Bytes
from orchard_fusion.capture import Capture
from orchard_fusion.diagnosis import Diagnoser, WeatherSource
from orchard_fusion.results import Diagnosis
from orchard_fusion.video.clip import Frame, reduced_size
from orchard_fusion.video.survey import REMEMBERED_FINDINGS, Subject, Survey


class Camera:
    def __init__(self, number: int) -> None:
        self.name = f"camera {number}"
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        self._device = cv2.VideoCapture(number)
        if not self._device.isOpened():
            raise InputError(
                f"Camera {number} can't be opened. Check that it is plugged in, not in use, "
                "and that you may use it; the first is 0."
            )
        self._device.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # Drop frames rather than fall behind.
        self._opened_s = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._device.release()

    def read(self) -> Frame | None:
        """None once the camera is gone."""
        delivered, picture = self._device.read()
        if not delivered:
            return None
        size = reduced_size(picture.shape[1], picture.shape[0])
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        return Frame(time.monotonic() - self._opened_s, cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))


def watch(
    camera: Camera,
    diagnoser: Diagnoser,
    show: Callable[[Bytes, Diagnosis], None],
    weather: WeatherSource | None = None,
    at: datetime | None = None,
) -> Iterator[Diagnosis]:
    """Show each frame with its answer, and yield a finding as the camera leaves a leaf or fruit.

    Ctrl-C ends it, after the last finding.
    """
    capture = Capture().at(at or datetime.now(UTC))
    survey = Survey(diagnoser.examiner, diagnoser.window(capture, weather))
    told, due_s, interrupted = 0, 0.0, False

    def finding(subject: Subject) -> Diagnosis:
        found = replace(subject.finding, file=camera.name, capture=capture)
        found = replace(found, findings=[found])
        return diagnoser.explain(found, subject.attention, survey.window, offered=bool(weather))

    try:
        while frame := camera.read():
            if frame.time_s >= due_s:
                survey.add(frame)
                due_s = frame.time_s + survey.step_s / 2  # The overlay should keep up.
            assert survey.latest
            show(frame.picture, survey.latest.answer)
            yield from map(finding, survey.subjects[told:])
            del survey.subjects[:-REMEMBERED_FINDINGS]
            told = len(survey.subjects)
    except KeyboardInterrupt:
        interrupted = True
    survey.end_dwell()
    yield from map(finding, survey.subjects[told:])
    if not interrupted:
        yield Diagnosis(camera.name, message=f"No more frames come from {camera.name}.")
