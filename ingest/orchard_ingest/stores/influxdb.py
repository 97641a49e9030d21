"""The store in InfluxDB."""

import secrets
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import pairwise

import msgspec
import numpy as np

from orchard_core.errors import ServerError
from orchard_core.flags import Verdict
from orchard_core.wire import Health
from orchard_ingest.influx import Influx, Series, line, node_filter
from orchard_ingest.revisions import mark_lines
from orchard_ingest.stores.deletions import plan_deletions
from orchard_ingest.stores.points import (
    CLEANED,
    RAW,
    as_cleaned,
    cleaned_lines,
    node_tags,
    raw_lines,
    rows_of,
)
from orchard_ingest.stores.recent import RecentRows
from orchard_ingest.stores.rejudge import CONTEXT_MS
from orchard_ingest.stores.rows import DAY_MS, ROW, Revision, Rows, Span

VERSION = 1
POINTS_A_WRITE = 10_000
WRITERS = 4  # Some wait for the disk while the others' points are parsed.
WRITES_IN_FLIGHT = 16
NODES_A_QUERY = 1_000
OWNERS_REMEMBERED = 200_000
READ_AHEAD_MS = 7 * DAY_MS  # Knowing that these days are empty saves a query for each reading.
LATE_MS = 3_600_000  # A reading this much older than its node's latest still needs no query.


class InfluxBackend:
    """Remembers recent rows. A writer that does not own its nodes leaves a new `stamp` in the
    measurement `store`, which makes every other process forget.
    """

    def __init__(self, influx: Influx) -> None:
        self._influx = influx
        self._writers = ThreadPoolExecutor(WRITERS, "influx-write")
        self._writes: deque[Future[None]] = deque()
        self._stamp = ""
        self._loaded: dict[Span, Span] = {}  # What was asked for -> all that `load` gave.
        self.forget()

    def close(self) -> None:
        self._writers.shutdown()
        self._influx.close()

    def check(self) -> None:
        self._read_stamp()

    def forget(self) -> None:
        self._recent = RecentRows()
        self._owners: dict[str, str] = {}

    @contextmanager
    def writing(self, *, alongside: bool) -> Iterator[None]:
        stamp = self._read_stamp()
        if alongside or stamp != self._stamp:
            self.forget()
        self._stamp = stamp or self._write_stamp()
        self._revised: list[Span] = []
        try:
            yield
            self._finish_writes(leaving=0)
            self._influx.write(mark_lines(self._revised))
        except BaseException:
            self.forget()
            wait(self._writes)  # None may land after a later attempt's.
            self._writes.clear()
            raise
        finally:
            if alongside:
                self._write_stamp()

    def claim(self, sites: Mapping[str, str]) -> Mapping[str, str]:
        if len(self._owners) > OWNERS_REMEMBERED:
            self._owners.clear()
        if unknown := [node for node in sites if node not in self._owners]:
            self._owners |= self.owners(unknown)
            claims = {node: sites[node] for node in unknown if node not in self._owners}
            now = datetime.now(UTC)
            self._influx.write(
                line("sites", {"node": node}, {"site": site}, now) for node, site in claims.items()
            )
            self._owners |= claims
        return self._owners

    def load(self, spans: Sequence[Span]) -> list[bytes]:
        entries = {span: entry for span in spans if (entry := self._recent.covering(span))}
        missed = defaultdict(list)  # Spans over the same days share a query.
        for span in spans:
            if span not in entries:
                missed[span.start_ms // DAY_MS, span.end_ms // DAY_MS + 1].append(span)
        for (first_day, stop_day), group in missed.items():
            start_ms, end_ms = first_day * DAY_MS, stop_day * DAY_MS + READ_AHEAD_MS
            found = self._select([span.node for span in group], start_ms, end_ms)
            for span in group:
                rows = rows_of(found[span.node]).tobytes() if span.node in found else b""
                entries[span] = Span(span.node, start_ms, end_ms), rows
        self._loaded = {span: entry[0] for span, entry in entries.items()}
        return [entries[span][1] for span in spans]

    def save(self, revision: Revision) -> None:
        tags = node_tags(span.node for span in revision.spans)[revision.span_of_row]
        cleaned_changed = revision.cleaned_changed | self._delete_withdrawn(revision)
        never_flagged = np.fmax(revision.before["flag"], revision.after["flag"]) <= Verdict.GOOD
        twins = revision.raw_changed & cleaned_changed & never_flagged.all(axis=1)
        # InfluxDB indexes a new series anew for each of its points in a write, so one goes ahead.
        openers = twins & (np.diff(revision.span_of_row, prepend=-1) > 0)
        raw = raw_lines(tags[openers], revision.after[openers])
        self._influx.write(raw + as_cleaned(raw))
        for picked in _in_writes(twins & ~openers):
            raw = raw_lines(tags[picked], revision.after.take(picked))
            self._write(raw, as_cleaned(raw))
        for picked in _in_writes(revision.raw_changed & ~twins):
            self._write(raw_lines(tags[picked], revision.after.take(picked)))
        for picked in _in_writes(cleaned_changed & ~twins):
            rows, old_flags = revision.after.take(picked), revision.before["flag"][picked]
            self._write(cleaned_lines(tags[picked], rows, old_flags))
        self._remember(revision)
        self._revised += revision.spans

    def save_health(self, health: Mapping[str, Health]) -> None:
        now = datetime.now(UTC)
        self._influx.write(
            line("health", {"node": node}, _health_fields(message), now)
            for node, message in health.items()
        )

    def owners(self, node_ids: Collection[str]) -> Mapping[str, str]:
        found = self._by_node("SELECT first(site) FROM sites WHERE", list(node_ids))
        return {node: series[0].values[0][1] for node, series in found.items()}

    def spans(self) -> list[Span]:
        self.check()
        query = f"SELECT * FROM {RAW} GROUP BY node ORDER BY time %s LIMIT 1"
        firsts, lasts = (
            {
                series.tags["node"]: series.values[0][0]
                for series in self._influx.series(query % way)
            }
            for way in ("ASC", "DESC")
        )
        return [Span(node, first_ms, lasts[node]) for node, first_ms in firsts.items()]

    def read(self, span: Span) -> Rows:
        return rows_of(self._select([span.node], span.start_ms, span.end_ms).get(span.node, []))

    def health(self) -> dict[str, Health]:
        rows = self._influx.query("SELECT last(message) FROM health GROUP BY node")
        return {row["node"]: msgspec.json.decode(row["last"], type=Health) for row in rows}

    def _select(self, nodes: Sequence[str], start_ms: int, end_ms: int) -> dict[str, list[Series]]:
        during = _during(start_ms, end_ms)
        return self._by_node(f"SELECT * FROM {RAW}, {CLEANED} WHERE {during} AND", nodes)

    def _by_node(self, opening: str, nodes: Sequence[str]) -> dict[str, list[Series]]:
        found: dict[str, list[Series]] = {}
        for any_node, params in _node_filters(nodes):
            for series in self._influx.series(f"{opening} {any_node} GROUP BY node", **params):
                found.setdefault(series.tags["node"], []).append(series)
        return found

    def _delete_withdrawn(self, revision: Revision) -> np.ndarray:
        """Returns which rows went."""
        deletions, deleted = plan_deletions(revision)
        for deletion in deletions:
            self._finish_writes(leaving=0)
            during = _during(deletion.start_ms, deletion.end_ms)
            for any_node, params in _node_filters(deletion.nodes):
                self._influx.series(
                    f"DELETE FROM {CLEANED} WHERE {during} AND {any_node}", **params
                )
        return deleted

    def _remember(self, revision: Revision) -> None:
        spans = []
        for span in revision.spans:
            loaded, needed_from_ms = self._loaded[span], span.end_ms - 2 * CONTEXT_MS - LATE_MS
            spans.append(Span(span.node, max(loaded.start_ms, needed_from_ms), loaded.end_ms))
        starts_ms = np.array([span.start_ms for span in spans])
        kept = np.flatnonzero(revision.after["time_ms"] >= starts_ms[revision.span_of_row])
        rows = revision.after.take(kept).tobytes()
        edges = revision.span_of_row[kept].searchsorted(np.arange(len(spans) + 1)) * ROW.itemsize
        for span, (first, stop) in zip(spans, pairwise(edges.tolist()), strict=True):
            self._recent.keep(span, rows[first:stop])

    def _write(self, *bodies: bytes) -> None:
        """InfluxDB takes these while the next are cleaned and formatted."""
        self._finish_writes(leaving=WRITES_IN_FLIGHT)
        self._writes.extend(self._writers.submit(self._influx.write, body) for body in bodies)

    def _finish_writes(self, *, leaving: int) -> None:
        while len(self._writes) > leaving:
            self._writes.popleft().result()

    def _read_stamp(self) -> str:
        rows = self._influx.query("SELECT last(stamp) AS stamp, version FROM store")
        if rows and rows[0]["version"] > VERSION:
            raise ServerError(
                f"The database at {self._influx.url} was written by a newer Orchardwatch. Upgrade."
            )
        return rows[0]["stamp"] if rows else ""

    def _write_stamp(self) -> str:
        """Write over the latest stamp, so that hosts' clocks need not agree."""
        rows = self._influx.query("SELECT last(stamp) FROM store")
        time = datetime.fromtimestamp(rows[0]["time"] / 1000, UTC) if rows else datetime.now(UTC)
        stamp = secrets.token_hex(8)
        self._influx.write([line("store", {}, {"stamp": stamp, "version": VERSION}, time)])
        return stamp


def _during(start_ms: int, end_ms: int) -> str:
    return f"time >= {start_ms}ms AND time <= {end_ms}ms"


def _node_filters(nodes: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Conditions that together match the nodes, each with its parameters."""
    for first in range(0, len(nodes), NODES_A_QUERY):
        yield node_filter(nodes[first : first + NODES_A_QUERY])


def _in_writes(changed: np.ndarray) -> list[np.ndarray]:
    rows = np.flatnonzero(changed)
    return [rows[first : first + POINTS_A_WRITE] for first in range(0, len(rows), POINTS_A_WRITE)]


def _health_fields(health: Health) -> dict[str, float | str | None]:
    return {
        "online": int(health.online),
        "spool_depth": health.spool_depth,
        "dropped_readings": health.dropped_readings,
        "fault_count": len(health.faults),
        "faults": "; ".join(f"{part}: {fault}" for part, fault in health.faults.items()),
        "version": health.version,
        "message": msgspec.json.encode(health).decode(),
    }
