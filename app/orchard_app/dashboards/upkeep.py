"""Decide which summaries are out of date, and keep the map of blocks to nodes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from orchard_app.dashboards.mirror import Points, Scope, key, mirror, to_ms, write
from orchard_app.dashboards.summaries import MEASUREMENTS, summarise
from orchard_app.settings import Settings
from orchard_core.errors import ServerError
from orchard_ingest.cleaning import COMPLETE_MARGIN_S
from orchard_ingest.influx import Influx
from orchard_ingest.revisions import MARK_MS, RECENT_MS, Mark, close_marks, open_marks
from orchard_ingest.stores import Store

VERSION = 1
ALL_TIME = Scope(-9 * 10**12, 9 * 10**12)  # About as far as InfluxDB counts.

_HOUR_MS = 3_600_000
_REACH_MS = COMPLETE_MARGIN_S * 1000  # A reading can change the verdict on those this far away.


def stored_nodes(influx: Influx) -> list[str]:
    return [row["value"] for row in influx.query("SHOW TAG VALUES FROM raw WITH KEY = node")]


def node_tag(name: str, stored: Collection[str]) -> str:
    """Of two sites with one node id, the first keeps its readings under the id alone."""
    return name if name in stored else name.rpartition("/")[2]


def update_block_map(influx: Influx, store: Store, settings: Settings, now: datetime) -> None:
    stored = set(stored_nodes(influx))
    month_ms = to_ms(now.astimezone(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0))
    points: Points = {
        key(month_ms, block=block.name, node=node_tag(node, stored)): {"cultivar": block.cultivar}
        for block in settings.all_blocks(span.name for span in store.nodes())
        for node in block.nodes
    }
    mirror(influx, "block_node", ALL_TIME, points)


def update_summaries(influx: Influx, store: Store, settings: Settings, now: datetime) -> None:
    """Summarise all that came since the last run: the last few days, and whatever is marked."""
    state = next(iter(influx.query("SELECT * FROM summaries ORDER BY time DESC LIMIT 1")), {})
    if state.get("version", VERSION) > VERSION:
        raise ServerError(f"The summaries at {influx.url} are from a newer Orchardwatch. Upgrade.")
    zone = settings.stated_zone or ZoneInfo(state.get("zone", "UTC"))
    marks, nodes, now_ms = open_marks(influx), stored_nodes(influx), to_ms(now)
    if state.get("zone") == str(zone):
        # The extra hour allows for clocks that differ, and for writes that were under way.
        start_ms = min(state["time"], now_ms) - RECENT_MS - _HOUR_MS
        scopes = [Scope(start_ms, now_ms + RECENT_MS, nodes), *_marked_scopes(marks)]
    else:
        influx.series(f"DELETE FROM summaries, {', '.join(MEASUREMENTS)}")
        ends_ms = [to_ms(time) for span in store.nodes() for time in (span.first, span.last)]
        scopes = [Scope(min(ends_ms), max(ends_ms) + 1, nodes)] if ends_ms else []
    for scope in scopes:
        widened = Scope(scope.start_ms - _REACH_MS, scope.stop_ms + _REACH_MS, scope.nodes)
        summarise(influx, store, widened, zone)
    close_marks(influx, marks)
    state_at = key(now_ms // _HOUR_MS * _HOUR_MS)
    write(influx, "summaries", {state_at: {"version": VERSION, "zone": str(zone)}})


def _marked_scopes(marks: Sequence[Mark]) -> Iterator[Scope]:
    """A node's neighbouring marks make one stretch, and nodes with equal stretches one scope."""
    stretches: list[tuple[str, int, int]] = []
    for node, end_ms, _ in sorted(marks):
        start_ms = end_ms - MARK_MS
        if stretches and stretches[-1][::2] == (node, start_ms):
            start_ms = stretches.pop()[1]
        stretches.append((node, start_ms, end_ms))
    nodes = defaultdict(list)
    for node, start_ms, end_ms in stretches:
        nodes[start_ms, end_ms].append(node)
    return (Scope(*stretch, names) for stretch, names in nodes.items())
