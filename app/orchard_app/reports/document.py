"""The parts of a report, free of any format. `html` and `pdf` each know how to set them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

INK, MUTED, RULE, PANEL, BRAND = "#1c2620", "#59655e", "#d9dfd9", "#f3f6f1", "#24553a"

Tone = Literal["alert", "watch", "unknown", "fine"]
TONE_COLOURS: dict[Tone, tuple[str, str]] = {  # Text, then background.
    "alert": ("#a11d14", "#fde4e1"),
    "watch": ("#7a4d00", "#fdf0cf"),
    "unknown": ("#444d59", "#e6e9ed"),
    "fine": ("#1d6136", "#e0f2e4"),
}


def unbreakable(text: str) -> str:
    """Keeps a number on one line with its unit."""
    return text.replace(" %", "\xa0%").replace(" °C", "\xa0°C")


class Badge(NamedTuple):
    text: str
    tone: Tone


class Text(NamedTuple):
    text: str
    muted: bool = False


class Caption(NamedTuple):
    """A small heading over the next part."""

    text: str


class Figure(NamedTuple):
    label: str
    value: str
    note: str = ""


class Figures(NamedTuple):
    figures: Sequence[Figure]


class Table(NamedTuple):
    columns: dict[str, int]  # Heading -> share of the width.
    rows: Sequence[Sequence[str | Badge]]


class Photo(NamedTuple):
    jpeg: Path
    title: str
    note: str


class Gallery(NamedTuple):
    photos: Sequence[Photo]


class Line(NamedTuple):
    points: Sequence[tuple[float, float]]
    colour: str
    width: float = 1.0


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str


class Label(NamedTuple):
    x: float
    y: float  # Of the baseline.
    text: str
    anchor: Literal["start", "middle", "end"] = "start"
    colour: str = MUTED


Shape = Line | Box | Label
CHART_WIDTH = 720
CHART_TEXT_SIZE = 10


class Chart(NamedTuple):
    """Shapes on a canvas CHART_WIDTH wide, with y running down."""

    description: str
    height: float
    shapes: Sequence[Shape]


Part = Text | Caption | Figures | Table | Gallery | Chart


class Section(NamedTuple):
    title: str
    parts: Sequence[Part]
    subtitle: str = ""
    badge: Badge | None = None


class Document(NamedTuple):
    title: str
    subtitle: str
    notices: Sequence[str]
    sections: Sequence[Section]
