"""Judges a node's state and a block's level. "Low" needs evidence; without it, "unknown"."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal, get_args

from orchard_agronomy.events import Frost, Infection, Season
from orchard_app.settings import Block
from orchard_core.wire import Health

Level = Literal["infection", "watch", "unknown", "low"]
LEVELS: tuple[Level, ...] = get_args(Level)  # Worst first.

REACH_BACK = timedelta(hours=96)  # The furthest that a curative spray reaches.
SILENT_AFTER = timedelta(hours=2)  # Or three of the node's intervals, if that is longer.
HIDING_HOURS = 6  # A scab infection fits into this many unseen hours.
LESIONS_SOON = timedelta(days=3)
FROST_RECENT = timedelta(hours=48)


@dataclass(frozen=True)
class NodeState:
    name: str
    state: Literal["ok", "silent", "unfit"]
    reason: str
    last_time: datetime | None
    health: Health | None


@dataclass(frozen=True)
class BlockRisk:
    block: Block
    level: Level
    reason: str
    node: str | None  # The one that speaks for the block.
    nodes: list[NodeState]
    season: Season | None  # None without any weather.

    @classmethod
    def unknown(cls, block: Block, reason: str) -> "BlockRisk":
        return cls(block, "unknown", reason, None, [], None)

    @classmethod
    def unlisted(cls, name: str) -> "BlockRisk":
        """For scouting filed under a name that the settings lack, or under none."""
        if name:
            return cls.unknown(Block(name), "This block is not in orchard.toml.")
        return cls.unknown(Block(name), "These photos are in no block. Place them on the page.")

    @property
    def rank(self) -> int:
        """0 is the worst."""
        return LEVELS.index(self.level)

    def recent_infections(self, now: datetime) -> list[Infection]:
        """Those that a curative spray may still reach."""
        infections = self.season.infections if self.season else []
        return [infection for infection in infections if now - infection.end <= REACH_BACK]

    def recent_frosts(self, now: datetime) -> list[Frost]:
        frosts = self.season.frosts if self.season else []
        return [frost for frost in frosts if now - frost.end <= FROST_RECENT]

    def lesions_due(self, today: date) -> list[date]:
        """The days, from three days ago on, when lesions should first show."""
        infections = self.season.infections if self.season else []
        days = {infection.lesions_due for infection in infections if infection.lesions_due}
        return sorted(day for day in days if day >= today - LESIONS_SOON)


def node_state(
    name: str,
    now: datetime,
    *,
    last_time: datetime | None,
    last_judged_hour: datetime | None,
    humidity_fault: str | None,
    health: Health | None,
) -> NodeState:
    """`last_judged_hour` is the last one with a usable temperature and wetness."""
    interval = timedelta(seconds=min((health and health.interval_s) or 0, 86_400))
    patience = max(SILENT_AFTER, 3 * interval)
    if last_time is None:
        return NodeState(name, "silent", "It has sent no reading.", None, health)
    if now - last_time > patience:
        reason = f"It has sent no reading for {spoken(now - last_time)}."
        return NodeState(name, "silent", reason, last_time, health)
    unfit_reason = f"Its {humidity_fault}." if humidity_fault else ""
    if last_judged_hour is None or now - last_judged_hour > patience + timedelta(hours=1):
        unfit_reason = "It sends no usable air temperature and humidity."
    return NodeState(name, "unfit" if unfit_reason else "ok", unfit_reason, last_time, health)


def level_of(risk: BlockRisk, unseen_hours: int, now: datetime, today: date) -> tuple[Level, str]:
    """A block's level and the reason. `unseen_hours` are those within the reach-back."""
    speaker = next((node for node in risk.nodes if node.name == risk.node), None)
    if speaker is None:
        return "unknown", "No node is listed for this block."
    if speaker.state != "ok" or risk.season is None:
        return "unknown", f"Node {speaker.name} is {speaker.state}. {speaker.reason}"
    if recent := risk.recent_infections(now):
        names = " and ".join(dict.fromkeys(each.disease.replace("_", " ") for each in recent))
        since = spoken(now - min(each.infected_at for each in recent))
        return "infection", f"{names.capitalize()} infection began {since} ago."
    if frosts := risk.recent_frosts(now):
        return "watch", f"Frost of {frosts[-1].low_c:g} °C may have killed buds."
    if unseen_hours >= HIDING_HOURS:
        return "unknown", f"{unseen_hours} hours of the last 4 days have no usable weather."
    if (wet_until := risk.season.rainless_wet_until) and now - wet_until <= REACH_BACK:
        return "unknown", "A long wet spell left no rain in the gauge. If it works, that was dew."
    if progress_pct := risk.season.scab_progress_pct:
        return "watch", f"A wet period is {progress_pct:.0f} % of the way to a scab infection."
    if any(day <= today + LESIONS_SOON for day in risk.lesions_due(today)):
        return "watch", "Scab lesions are due: scout now."
    return "low", "No infection weather in the last 4 days."


def spoken(span: timedelta) -> str:
    """A span as people say it, in hours for as long as hours decide a spray."""
    minutes = max(0, int(span.total_seconds() // 60))
    if minutes < 60:
        return f"{minutes} min"
    return f"{minutes // 60} h" if span <= REACH_BACK else f"{span.days} days"
