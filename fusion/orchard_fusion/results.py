"""What a diagnosis holds, and its JSON form."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from orchard_agronomy.scales import horsfall_barratt_grade
from orchard_fusion.arrays import Bytes
from orchard_fusion.attention import Attention
from orchard_fusion.capture import Capture
from orchard_fusion.verdict import Finding
from orchard_models.spec import LESION, SOUND


@dataclass(frozen=True, eq=False)
class Surface:
    """A turned fruit's skin as an equal-area map, with the axis of the turn upright."""

    picture: Bytes  # RGB, completed: it holds generated pixels.
    mask: Bytes  # 0 where never seen; else as a photo's mask.
    generated: Bytes  # True where the picture's pixel was made up, not filmed.
    seen_pct: float
    turned_deg: float
    closed: bool  # The turn came back to where it began.

    def areas_pct(self, diseases: int) -> list[float]:
        """Each disease's share of the skin that was seen."""
        cells = np.bincount(self.mask.ravel(), minlength=LESION + diseases)
        return (100 * cells[LESION:] / cells[SOUND:].sum()).tolist()

    def to_json(self) -> dict[str, Any]:
        return {
            "seen_pct": round(self.seen_pct, 1),
            "generated_pct": round(100 * float(self.generated.mean()), 1),
            "turned_deg": round(self.turned_deg),
            "closed": self.closed,
        }


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """The answer for a photo, for a video (that of its worst finding), or for one finding."""

    file: str = ""
    status: str = "error"
    organ: str | None = None
    severity_pct: float | None = None
    diseases: list[Finding] = field(default_factory=list)
    used_weather: bool = False
    message: str | None = None
    retake: tuple[str, ...] = ()  # The picture's flaws, as named in `quality`.
    capture: Capture = field(default_factory=Capture)
    content_hash: str = ""
    drawn: bool = False
    picture: Bytes | None = None  # Upright RGB, reduced, in the photo's own proportions.
    mask: Bytes | None = None  # Covers the whole picture, at the model's resolution.
    attention: Attention | None = None
    findings: "list[Diagnosis] | None" = None  # A video's leaves and fruit, in order.
    start_s: float | None = None  # When a finding is on screen.
    end_s: float | None = None
    surface: Surface | None = None

    @property
    def grade(self) -> int | None:
        return None if self.severity_pct is None else horsfall_barratt_grade(self.severity_pct)

    def to_json(self) -> dict[str, Any]:
        time, place = self.capture.time, self.capture.place
        line = {
            "file": self.file,
            **self._answer(),
            "captured_at": time and f"{time:%Y-%m-%dT%H:%M:%SZ}",
            "time_source": self.capture.time_source,
            "place": place and {name: round(deg, 6) for name, deg in place._asdict().items()},
            "drawn": self.drawn,
            "attention": self.attention and self.attention.to_json(),
        }
        if self.findings is not None:
            line["findings"] = [
                {"start_s": finding.start_s, "end_s": finding.end_s, **finding._answer()}
                for finding in self.findings
            ]
        return line

    def _answer(self) -> dict[str, Any]:
        answer = {
            "status": self.status,
            "organ": self.organ,
            "severity_pct": self.severity_pct,
            "grade": self.grade,
            "diseases": [
                {
                    "name": disease.name,
                    "probability": round(disease.probability, 4),
                    "area_pct": disease.area_pct and round(disease.area_pct, 3),
                }
                for disease in self.diseases
            ],
            "used_weather": self.used_weather,
            "message": self.message,
            "retake": list(self.retake),
        }
        return answer | ({"surface": self.surface.to_json()} if self.surface else {})


def sentences(*parts: str | None) -> str | None:
    return " ".join(filter(None, parts)) or None
