"""What a user can say about a file that does not say it itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import tzinfo

DATE_ORDERS = ("dmy", "mdy", "ymd")
NO_COLUMN = "none"


@dataclass(frozen=True)
class Hints:
    """Each field settles one ambiguity. The error for that ambiguity names its option."""

    site: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # Role -> name, number or "none".
    units: Mapping[str, str] = field(default_factory=dict)  # Quantity -> unit.
    date_order: str | None = None
    sheet: str | None = None
    allow_daily: bool = False
    usual_zone: tzinfo | None = None  # Used when neither the file nor the call gives a zone.
