"""The store as its users see it: nodes by name, raw readings in, cleaned readings out."""

import threading
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from orchard_core.errors import UsageError
from orchard_core.wire import Health
from orchard_ingest.cleaning import COMPLETE_MARGIN_S, Cleaned, Rule, complete
from orchard_ingest.cleaning.frames import to_long, to_readings, to_wide
from orchard_ingest.delivery import LONGEST_NAME, Delivery, Parcel, Sender, is_storable_name
from orchard_ingest.stores.rejudge import rejudge, rounds
from orchard_ingest.stores.rows import Backend, Span

EARLIEST = datetime(1800, 1, 1, tzinfo=UTC)
LATEST = datetime(2200, 1, 1, tzinfo=UTC)


class NodeSpan(NamedTuple):
    name: str
    first: datetime
    last: datetime


class Store:
    """Thread-safe. Every write is idempotent, and durable when it returns.

    The first site heard with a node id keeps its rows under that id, with whatever was imported
    for it. Another site's go under SITE/NODE, and from then on both are listed that way.
    """

    def __init__(self, backend: Backend, rule: Rule) -> None:
        self._backend = backend
        self._rule = rule
        self._write_lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        self._backend.close()

    def check(self) -> None:
        """Raise ServerError unless the store can be used."""
        self._backend.check()

    def forget(self) -> None:
        """Call when another process may have written to the nodes that this one owns."""
        with self._write_lock:
            self._backend.forget()

    def absorb(self, delivery: Delivery, *, alongside: bool = False) -> None:
        """Keep the raw readings, and rewrite the cleaned ones that they change.

        `alongside` says that a running stage may own these nodes; it is told to read them again.
        """
        with self._write_lock, self._backend.writing(alongside=alongside):
            if delivery.parcels:
                nodes = self._claim([parcel.sender for parcel in delivery.parcels])
                for arrivals in rounds(nodes, [parcel.table for parcel in delivery.parcels]):
                    loaded = self._backend.load(arrivals.spans)
                    self._backend.save(rejudge(arrivals, loaded, self._rule))
            if delivery.health:
                nodes = self._claim(list(delivery.health))
                self._backend.save_health(dict(zip(nodes, delivery.health.values(), strict=True)))

    def add_frame(self, node: str, wide: pd.DataFrame) -> None:
        """Store and clean a wide frame of raw readings for NODE or SITE/NODE."""
        if not all(map(is_storable_name, node.split("/", 1))):
            raise UsageError(
                f"{node!r} can't name a node. Use NODE or SITE/NODE, each of up to {LONGEST_NAME} "
                "printable characters with no slash or backslash."
            )
        readings = to_readings(wide)
        table = np.c_[readings.time_s, readings.raw]
        site, _, node_id = node.rpartition("/")
        self.absorb(Delivery([Parcel(Sender(site, node_id), table)]), alongside=True)

    def nodes(self) -> list[NodeSpan]:
        """Every node with a reading, by name."""
        spans = self._backend.spans()
        names = self._names([span.node for span in spans])
        return sorted(
            NodeSpan(name, *(datetime.fromtimestamp(ms / 1000, UTC) for ms in span[1:]))
            for name, span in zip(names, spans, strict=True)
        )

    def health(self) -> dict[str, Health]:
        """Each node's latest health message or last will."""
        health = self._backend.health()
        return dict(zip(self._names(health), health.values(), strict=True))

    def read_cleaned(
        self, node: str, start: datetime | None = None, end: datetime | None = None
    ) -> pd.DataFrame:
        """A wide frame of the good and the filled values, both ends included."""
        return to_wide(self._read(node, start, end))

    def read_flagged(
        self, node: str, start: datetime | None = None, end: datetime | None = None
    ) -> pd.DataFrame:
        """Rows of time, node, quantity, raw, value and flag, as `orchard clean` gives them."""
        return to_long(self._read(node, start, end), [node])

    def _read(self, name: str, start: datetime | None, end: datetime | None) -> Cleaned:
        start_s, end_s = (start or EARLIEST).timestamp(), (end or LATEST).timestamp()
        site, _, node_id = name.rpartition("/")
        node = node_id if site and self._backend.owners([node_id]).get(node_id) == site else name
        start_ms = int((max(start_s, EARLIEST.timestamp()) - COMPLETE_MARGIN_S) * 1000)
        end_ms = int((min(end_s, LATEST.timestamp()) + COMPLETE_MARGIN_S) * 1000)
        rows = self._backend.read(Span(node, start_ms, end_ms))
        cleaned = complete(
            Cleaned(
                np.zeros(len(rows), np.int64),
                rows["time_ms"] / 1000,
                *(rows[part].copy() for part in ("raw", "value", "flag")),
            ),
            self._rule,
        )
        first = cleaned.time_s.searchsorted(start_s)
        stop = cleaned.time_s.searchsorted(end_s, "right")
        return Cleaned._make(part[first:stop] for part in cleaned)

    def _claim(self, senders: Sequence[Sender]) -> list[str]:
        owners = self._backend.claim({node: site for site, node in reversed(senders) if site})
        return [
            node if not site or owners[node] == site else f"{site}/{node}" for site, node in senders
        ]

    def _names(self, nodes: Collection[str]) -> list[str]:
        owners = self._backend.owners({node.partition("/")[2] for node in nodes if "/" in node})
        return [f"{owners[node]}/{node}" if node in owners else node for node in nodes]
