"""Each node's latest rows, kept in memory so that a live reading needs no query."""

from collections import OrderedDict

from orchard_ingest.stores.rows import Span

LIMIT_BYTES = 200 * 2**20
ENTRY_BYTES = 400  # Python's overhead for one node.


class RecentRows:
    """Exact copies of a span of the store for each node. The longest unused go first."""

    def __init__(self) -> None:
        self._entries: OrderedDict[str, tuple[Span, bytes]] = OrderedDict()
        self._bytes = 0

    def covering(self, span: Span) -> tuple[Span, bytes] | None:
        entry = self._entries.get(span.node)
        if entry and entry[0].start_ms <= span.start_ms and span.end_ms <= entry[0].end_ms:
            return entry
        return None

    def keep(self, span: Span, rows: bytes) -> None:
        if replaced := self._entries.pop(span.node, None):
            self._bytes -= len(replaced[1]) + ENTRY_BYTES
        self._entries[span.node] = span, rows
        self._bytes += len(rows) + ENTRY_BYTES
        while self._bytes > LIMIT_BYTES:
            _, (_, dropped) = self._entries.popitem(last=False)
            self._bytes -= len(dropped) + ENTRY_BYTES
