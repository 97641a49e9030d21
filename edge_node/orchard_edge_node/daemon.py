"""The loop of `orchard-node run`: sample on time, send between samples, and say how it goes."""

import logging
import math
import os
import socket
from contextlib import suppress

from orchard_core import wire
from orchard_core.errors import InputError
from orchard_edge_node.calibration import Calibration, load_calibration
from orchard_edge_node.node import Node
from orchard_edge_node.publisher import GOODBYE_S
from orchard_edge_node.station import Station

log = logging.getLogger(__name__)

TICK_S = 0.5
LEAF_LOOK_S = 30.0
SHORTEST_HEALTH_PERIOD_S = 10.0


class Daemon:
    def __init__(self, station: Station, node: Node) -> None:
        self._station = station
        self._node = node
        self._clock = station.clock
        self._stopping = False
        self._calibration = Calibration()
        self._sample_at_s = self._look_at_s = self._report_at_s = -math.inf
        self._logged_faults: dict[str, str] = {}
        self._reported = wire.Health(online=False)
        self._reported_connection = 0

    def run(self) -> None:
        _tell_systemd("READY=1")
        while not self._stopping:
            self.tick()
            _tell_systemd("WATCHDOG=1")
            self._node.publisher.pump(min(TICK_S, self._sample_at_s - self._clock.uptime_s()))
        self._say_goodbye()

    def stop(self) -> None:
        self._stopping = True

    def tick(self) -> None:
        """Do what is due."""
        self._node.watch_clock()
        now_s = self._clock.uptime_s()
        if now_s >= self._sample_at_s:
            self._sample(now_s)
            self._sample_at_s, self._look_at_s = self._next_sample_s(now_s), now_s + LEAF_LOOK_S
        elif now_s >= self._look_at_s:
            self._station.sampler.watch_leaf()
            self._look_at_s = now_s + LEAF_LOOK_S
        health = self._node.health()
        self._log_changes(health.faults)
        self._report(health, now_s)

    def _sample(self, now_s: float) -> None:
        faults = {}
        try:  # Read each time, so that calibrating needs no restart.
            self._calibration = load_calibration(self._station.directory)
        except InputError as error:
            faults["calibration"] = str(error)
        self._station.before_sample()
        sample = self._station.sampler.sample(self._calibration)
        sample.faults.update(faults)
        self._node.record(sample, now_s)
        self._node.spool.flush()

    def _next_sample_s(self, now_s: float) -> float:
        """The uptime of the next round time of day, so that nodes sample together."""
        interval_s = self._node.settings.interval_s
        earliest_s = now_s + interval_s / 2
        return earliest_s + -(earliest_s + (self._node.booted_at_s or 0)) % interval_s

    def _log_changes(self, faults: dict[str, str]) -> None:
        for part, fault in faults.items():
            if self._logged_faults.get(part) != fault:
                log.warning("%s: %s", part, fault)
        for part in self._logged_faults.keys() - faults.keys():
            log.info("%s: Working again.", part)
        self._logged_faults = faults

    def _report(self, health: wire.Health, now_s: float) -> None:
        publisher, last = self._node.publisher, self._reported
        due = (
            now_s >= self._report_at_s
            or publisher.connections != self._reported_connection
            or (health.faults, health.notes) != (last.faults, last.notes)
            or (last.spool_depth and not health.spool_depth)
        )
        if due and publisher.connected:
            publisher.report(health)
            self._reported, self._reported_connection = health, publisher.connections
            self._report_at_s = now_s + max(health.interval_s or 0, SHORTEST_HEALTH_PERIOD_S)

    def _say_goodbye(self) -> None:
        publisher = self._node.publisher
        leave_at_s = self._clock.uptime_s() + GOODBYE_S
        while (
            publisher.connected
            and publisher.awaits_receipts
            and self._clock.uptime_s() < leave_at_s
        ):
            publisher.pump(0.1)
        publisher.report(self._node.health(online=False))


def _tell_systemd(state: str) -> None:
    """See sd_notify(3)."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifier, suppress(OSError):
            abstract = "\0" + address[1:] if address.startswith("@") else None
            notifier.sendto(state.encode(), socket.MSG_DONTWAIT, abstract or address)
