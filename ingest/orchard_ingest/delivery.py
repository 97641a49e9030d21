"""What passes from the bridge to the store, directly or through Kafka."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orchard_core.quantities import QUANTITIES
from orchard_core.wire import Health

COLUMNS = ("time", *QUANTITIES)
LONGEST_NAME = 128


def is_storable_name(name: str) -> bool:
    """Whether a site or node of this name reads back unchanged from every store."""
    return 0 < len(name) <= LONGEST_NAME and name.isprintable() and not {"\\", "/"} & set(name)


class Sender(NamedTuple):
    site: str
    node: str


class Parcel(NamedTuple):
    """Raw readings of one node: a row of `COLUMNS` each, in Unix seconds, NaN where left out."""

    sender: Sender
    table: NDArray[np.float64]


@dataclass
class Delivery:
    parcels: list[Parcel] = field(default_factory=list)
    health: dict[Sender, Health] = field(default_factory=dict)

    @property
    def reading_count(self) -> int:
        return sum(len(parcel.table) for parcel in self.parcels)
