"""Runs the infection models on the cleaned stream, for every block."""

import threading
from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import pandas as pd

from orchard_agronomy.events import Season
from orchard_agronomy.season import Site
from orchard_agronomy.timeline import HOUR
from orchard_app.risk.history import History, read_history, season_start
from orchard_app.risk.hourly import no_hours
from orchard_app.risk.levels import REACH_BACK, BlockRisk, NodeState, level_of, node_state
from orchard_app.settings import Block, Settings
from orchard_ingest.cleaning.fitness import FITNESS_DAYS, humidity_fitness
from orchard_ingest.stores import Store

MAX_STRAY_NODES = 200  # Of the nodes that no block names, this many are judged as blocks.


class RiskBoard:
    """Answers as of any time, by default now. Share one among threads: it keeps what it read."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        self.store = store
        self.unjudged_nodes = 0  # Beyond MAX_STRAY_NODES, as of the last assessment.
        self._lock = threading.Lock()
        self._histories_from = lru_cache(maxsize=3)(self._no_histories)

    def assess(self, now: datetime | None = None) -> dict[str, BlockRisk]:
        """Every block by name, worst first."""
        now = (now or datetime.now(UTC)).astimezone(UTC)
        with self._lock:
            blocks, histories = self._read(now)
            states = self._states({node for b in blocks for node in b.nodes}, histories, now)
            risks = [self._judge(block, states, histories, now) for block in blocks]
        risks.sort(key=lambda risk: risk.rank)
        return {risk.block.name: risk for risk in risks}

    def blocks(self) -> list[Block]:
        """Those of the settings, then each node that they don't name. Quick."""
        return self._blocks([span.name for span in self.store.nodes()])

    def hourly(self, node: str, now: datetime | None = None) -> pd.DataFrame:
        """The hours that `assess` last used for this time: a wide frame, perhaps empty."""
        now = (now or datetime.now(UTC)).astimezone(UTC)
        history = self._histories_from(season_start(now)).get(node)
        return history.until(now) if history else no_hours()

    @staticmethod
    def _no_histories(_start: datetime) -> dict[str, History]:
        return {}

    def _blocks(self, nodes: Collection[str]) -> list[Block]:
        blocks, most = self.settings.all_blocks(nodes), len(self.settings.blocks) + MAX_STRAY_NODES
        self.unjudged_nodes = len(blocks[most:])
        return blocks[:most]

    def _read(self, now: datetime) -> tuple[list[Block], dict[str, History]]:
        spans = {span.name: span for span in self.store.nodes()}
        blocks = self._blocks(spans)
        start = season_start(now)
        histories = self._histories_from(start)
        for node in {node for block in blocks for node in block.nodes} & spans.keys():
            histories[node] = read_history(self.store, spans[node], start, histories.get(node))
        return blocks, histories

    def _states(
        self, nodes: Collection[str], histories: dict[str, History], now: datetime
    ) -> dict[str, NodeState]:
        health = self.store.health()
        hourly = {node: histories[node].until(now) for node in nodes if node in histories}
        fitness = humidity_fitness(hourly, now)
        states = {}
        for node in nodes:
            history = histories.get(node)
            states[node] = node_state(
                node,
                now,
                last_time=history.last_time(now) if history else None,
                last_judged_hour=history.last_judged_hour(now) if history else None,
                humidity_fault=fitness[node].reason if history else None,
                health=health.get(node),
            )
        return states

    def _judge(
        self,
        block: Block,
        states: dict[str, NodeState],
        histories: dict[str, History],
        now: datetime,
    ) -> BlockRisk:
        nodes = [states[name] for name in block.nodes]
        speaker = min(nodes, key=lambda node: node.state != "ok", default=None)
        season, unseen_hours = None, 0
        if speaker and (history := histories.get(speaker.name)):
            site = Site(
                self.settings.zone, block.stages, block.blight_history, self.settings.dry_hours
            )
            season = history.season(block.name, site, now)
            unseen_hours = REACH_BACK // HOUR - history.judged_hours(now - REACH_BACK, now)
            if season and speaker.state == "unfit":
                season = _without_recent_estimates(season, now)
        risk = BlockRisk(block, "unknown", "", speaker.name if speaker else None, nodes, season)
        level, reason = level_of(risk, unseen_hours, now, now.astimezone(self.settings.zone).date())
        return replace(risk, level=level, reason=reason)


def _without_recent_estimates(season: Season, now: datetime) -> Season:
    """A humidity pinned at saturation would give one false infection after another."""
    doubted_from = now - timedelta(days=FITNESS_DAYS)
    trusted = [
        each for each in season.infections if each.wetness == "measured" or each.end < doubted_from
    ]
    return replace(season, infections=trusted, scab_progress_pct=None)
