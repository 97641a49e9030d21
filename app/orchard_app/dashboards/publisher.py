"""Keeps the dashboards' measurements up to date while `orchard serve` runs."""

import time
from contextlib import closing
from datetime import datetime

from orchard_app.dashboards.risks import publish_risks
from orchard_app.dashboards.upkeep import update_block_map, update_summaries
from orchard_app.risk import RiskBoard
from orchard_ingest.influx import Influx

PUBLISH_EVERY_S = 15

_REST_PER_WORK = 10  # A large orchard is published less often, so as not to hold up its readings.
_LONGEST_REST_S = 300


class Publisher:
    def __init__(self, board: RiskBoard) -> None:
        self._board = board
        self._rest_until_s = 0.0

    def publish(self, now: datetime) -> None:
        """Publish, unless the last time is too recent for the work that it took."""
        started_s = time.monotonic()
        if started_s >= self._rest_until_s:
            publish_all(self._board, now)
            rest_s = (time.monotonic() - started_s) * _REST_PER_WORK
            self._rest_until_s = time.monotonic() + min(rest_s, _LONGEST_REST_S)


def publish_all(board: RiskBoard, now: datetime) -> None:
    """Bring everything up to date. Without InfluxDB there is nothing to do."""
    if not board.settings.servers.influx:
        return
    with closing(Influx(board.settings.servers.influx)) as influx:
        update_block_map(influx, board.store, board.settings, now)
        publish_risks(influx, list(board.assess(now).values()), now)
        update_summaries(influx, board.store, board.settings, now)
