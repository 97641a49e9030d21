"""Diagnoses a photo or video file, with the weather that came before it."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from orchard_core.errors import InputError
from orchard_fusion.alignment import HourlyTable, hourly_table, window_span
from orchard_fusion.arrays import Floats
from orchard_fusion.attention import summarise_attention
from orchard_fusion.capture import Capture, photo_capture, video_capture
from orchard_fusion.examiner import Examiner
from orchard_fusion.media import content_hash, photo_format
from orchard_fusion.photo import load_photo
from orchard_fusion.results import Diagnosis, sentences
from orchard_models.spec import WINDOW_DAYS, WINDOW_QUANTITIES

if TYPE_CHECKING:
    import pandas as pd

WeatherSource: TypeAlias = Callable[[Capture], "pd.DataFrame | HourlyTable | None"]


class Diagnoser:
    """One may serve several threads at once; then give the model one thread of its own."""

    def __init__(
        self, model_path: Path | None = None, *, threads: int = 0, says_no_weather: bool = True
    ) -> None:
        self.examiner = Examiner(model_path, threads=threads)
        self._says_no_weather = says_no_weather

    def diagnose(
        self,
        path: Path | str,
        weather: WeatherSource | None = None,
        *,
        zone: tzinfo | None = None,
        at: datetime | None = None,
    ) -> Diagnosis:
        """Judge a file. One that can't be read gets the status "error", and the reason.

        `weather` is asked for cleaned readings once the time is known. `zone` serves a capture
        time that carries none, and `at` replaces the capture time.
        """
        file = Path(path)
        try:
            if photo_format(file):
                found = self._diagnose_photo(file, weather, zone, at)
            else:
                found = self._diagnose_video(file, weather, at)
        except InputError as error:
            return Diagnosis(file=str(path), message=str(error))
        return replace(found, file=str(path), content_hash=content_hash(file))

    def window(self, capture: Capture, weather: WeatherSource | None) -> Floats | None:
        """The model's sensor input; None if it holds nothing that the model can use."""
        model = self.examiner.model
        if not (weather and capture.time and model.takes_window):
            return None
        readings = weather(capture)
        if readings is None:
            return None
        table = readings if isinstance(readings, HourlyTable) else hourly_table(readings)
        columns = [WINDOW_QUANTITIES.index(name) for name in model.spec.window_quantities]
        window = table.window(capture.time, model.spec.window_hours)[:, columns]
        window[:, ~np.isin(model.spec.window_quantities, model.spec.trained_quantities)] = np.nan
        return window if np.isfinite(window).any() else None

    def _diagnose_photo(
        self, path: Path, weather: WeatherSource | None, zone: tzinfo | None, at: datetime | None
    ) -> Diagnosis:
        photo = load_photo(path)
        capture = photo_capture(photo.exif, zone).at(at)
        window = self.window(capture, weather)
        found, shares = self.examiner.examine(photo.picture, window)
        found = replace(found, drawn=photo.drawn, capture=capture)
        return self.explain(found, shares, window, offered=weather is not None)

    def _diagnose_video(
        self, path: Path, weather: WeatherSource | None, at: datetime | None
    ) -> Diagnosis:
        # Photos should not wait for FFmpeg to load.
        from orchard_fusion.video.clip import Clip
        from orchard_fusion.video.survey import survey

        with Clip(path) as clip:
            capture = video_capture(clip.tags).at(at)
            window = self.window(capture, weather)
            found, shares = survey(clip, self.examiner, window)
        findings = [
            replace(finding, file=str(path), capture=capture, used_weather=window is not None)
            for finding in found.findings or []
        ]
        found = replace(found, capture=capture, findings=findings)
        return self.explain(found, shares, window, offered=weather is not None)

    def explain(
        self, found: Diagnosis, shares: Floats | None, window: Floats | None, *, offered: bool
    ) -> Diagnosis:
        """Say what weather was used, or why none was."""
        model, time = self.examiner.model, found.capture.time
        if window is None or time is None:
            if not self._says_no_weather:
                return found
            reason = None
            if offered and not model.takes_window:
                reason = "This model takes no weather."
            elif offered and time:
                reason = f"No usable readings cover the {WINDOW_DAYS} days before {time:%Y-%m-%d}."
            elif offered:
                reason = found.capture.note
            alone = f"Judged from the {'photo' if found.findings is None else 'video'} alone."
            return replace(found, message=sentences(found.message, alone, reason))
        attention = None
        if shares is not None:
            quantities, end = model.spec.window_quantities, window_span(time)[1]
            attention = summarise_attention(shares, window, quantities, end)
        message = sentences(found.message, found.capture.note)
        return replace(found, used_weather=True, attention=attention, message=message)
