"""Where the bridge hands readings over."""

from typing import Protocol

from orchard_core.errors import ServerError
from orchard_ingest.delivery import Delivery
from orchard_ingest.influx import RefusedError
from orchard_ingest.stores import Store
from orchard_ingest.stream.messages import as_messages
from orchard_ingest.stream.set_aside import Unusable


class Sink(Protocol):
    """A ServerError from either method means: try again later."""

    hop: str  # Its key in health and metrics.
    name: str

    def check(self) -> None: ...

    def deliver(self, delivery: Delivery) -> list[Unusable]:
        """Return once all of it is safe, but for the part returned, which never will be."""


class StoreSink:
    """The cleaning stage. `alongside` is for a process that does not own the nodes."""

    hop, name = "store", "The store"

    def __init__(self, store: Store, *, alongside: bool = False) -> None:
        self._store = store
        self._alongside = alongside

    def check(self) -> None:
        self._store.check()

    def deliver(self, delivery: Delivery) -> list[Unusable]:
        try:
            self._store.absorb(delivery, alongside=self._alongside)
        except Exception as error:  # Even a fault of ours in one parcel must not block the rest.
            if isinstance(error, ServerError) and not isinstance(error, RefusedError):
                raise
            if len(delivery.parcels) + len(delivery.health) > 1:
                return [message for half in _halves(delivery) for message in self.deliver(half)]
            reason = str(error) if isinstance(error, RefusedError) else f"not stored: {error!r}"
            return [Unusable(*message, reason) for message in as_messages(delivery)]
        return []


def _halves(delivery: Delivery) -> tuple[Delivery, Delivery]:
    parcels, health = delivery.parcels, list(delivery.health.items())
    middle = (len(parcels) + len(health)) // 2
    health_middle = max(middle - len(parcels), 0)
    return (
        Delivery(parcels[:middle], dict(health[:health_middle])),
        Delivery(parcels[middle:], dict(health[health_middle:])),
    )
