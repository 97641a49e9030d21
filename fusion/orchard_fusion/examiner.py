"""From one upright picture to its answer: the model, the verdict, and the check of the picture."""

from dataclasses import replace
from pathlib import Path

from msgspec import structs

from orchard_fusion.arrays import Bytes, Floats, stretch
from orchard_fusion.quality import ADVICE, NOTHING_FOUND, find_flaws
from orchard_fusion.results import Diagnosis, sentences
from orchard_fusion.second_look import look_again, outline_again
from orchard_fusion.verdict import judge
from orchard_models.runtime import Model, Prediction


class Examiner:
    """Runs a model file. If that only outlines lesions, the default model names the diseases."""

    def __init__(self, model_path: Path | None = None, *, threads: int = 0) -> None:
        model = Model(model_path, threads=threads)
        self._outliner = None if "diseases" in model.outputs else model
        self.model = Model(threads=threads) if self._outliner else model
        thresholds = structs.replace(
            self.model.spec.thresholds, lesion=model.spec.thresholds.lesion
        )
        self._spec = structs.replace(self.model.spec, thresholds=thresholds)

    def examine(
        self, picture: Bytes, window: Floats | None, *, is_frame: bool = False
    ) -> tuple[Diagnosis, Floats | None]:
        """The answer, and the model's attention to the window."""
        prediction = self.predict(picture, window, is_frame=is_frame)
        return self.conclude(picture, prediction), prediction.attention

    def conclude(self, picture: Bytes, prediction: Prediction) -> Diagnosis:
        """A flawed picture hides small lesions, so it never shows that a leaf is healthy."""
        verdict = judge(prediction, self._spec)
        status = verdict.status
        flaws = find_flaws(picture, verdict.mask, verdict.organ, looks_healthy=status == "healthy")
        advice = [ADVICE[flaw] for flaw in flaws.names]
        if status == "rejected":
            advice = advice or [NOTHING_FOUND]
        elif flaws.grave or (advice and status == "healthy"):
            status = "unsure"
        return Diagnosis(
            status=status,
            organ=verdict.organ,
            severity_pct=None if verdict.severity_pct is None else round(verdict.severity_pct, 3),
            diseases=verdict.diseases,
            message=sentences(verdict.message, *advice),
            retake=flaws.names,
            picture=picture,
            mask=verdict.mask,
        )

    def predict(
        self, picture: Bytes, window: Floats | None, *, is_frame: bool = False
    ) -> Prediction:
        image = stretch(picture, self.model.spec.image_px)
        prediction = self.model.predict(image, window)
        if not is_frame:  # A clip's other frames are its second look.
            prediction = look_again(self.model, image, window, prediction)
        if self._outliner is None:
            return prediction
        image = stretch(picture, self._outliner.spec.image_px)
        outline = self._outliner.predict(image)
        if not is_frame:
            outline = outline_again(self._outliner, image, outline)
        return replace(prediction, tissue=outline.tissue, routing=outline.routing)
