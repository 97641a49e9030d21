"""What the records hold."""

from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec

NO_BLOCK = ""  # The block of a photo that could not be placed.

Review = Literal["confirmed", "corrected"]


class Sample(msgspec.Struct, frozen=True):
    """One round of scouting in a block. Finding nothing is a sample too."""

    id: str  # Chosen by the sender, so that sending it twice makes one sample.
    block: str
    time: datetime
    examined: int
    method: Literal["random", "picked"] = "random"  # Only random samples give incidence.
    affected: int | None = None  # None: every affected one was photographed.
    organ: Literal["leaf", "fruit", "shoot"] = "leaf"
    scout: str = ""
    note: str = ""


class Disease(msgspec.Struct, frozen=True):
    name: str
    probability: float | None = None  # None when a person named it.
    area_pct: float | None = None


class Assessment(msgspec.Struct, frozen=True):
    """What the model, or a person after it, says of one leaf or fruit."""

    status: str
    organ: str | None = None
    diseases: tuple[Disease, ...] = ()
    severity_pct: float | None = None
    message: str | None = None


class Source(msgspec.Struct, frozen=True):
    """A photo or video, and the circumstances of its diagnosis."""

    content_hash: str
    file_name: str
    taken_at: datetime | None = None
    time_source: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    is_video: bool = False
    drawn: bool = False
    used_weather: bool = False
    model: str = ""
    attention: Any = None  # The days and quantities that the model attended to, as JSON.


class Pictures(NamedTuple):
    """The encoded pictures of one finding."""

    overlay_jpeg: bytes
    thumbnail_jpeg: bytes
    mask_png: bytes | None = None
    frame_jpeg: bytes | None = None  # The frame of a video that the mask belongs to.
    surface_jpeg: bytes | None = None  # The unwrapped surface of a turned fruit.


class Record(msgspec.Struct, frozen=True):
    """One leaf or fruit: a photo gives one, a video one for each finding."""

    id: int
    finding: int
    block: str
    sample_id: str | None
    time: datetime  # Its sample's time, else the capture time, else when it was recorded.
    recorded_at: datetime
    source: Source
    by_model: Assessment
    current: Assessment  # The model's, until a person corrects it.
    review: Review | None


class Observation(NamedTuple):
    """The few fields of a record that incidence and severity are counted from."""

    block: str
    time_s: float
    sample_id: str | None
    status: str
    severity_pct: float | None
    diseases: str  # Names, joined by commas.
