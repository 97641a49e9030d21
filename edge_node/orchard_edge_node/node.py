"""Sampler, clock, spool and publisher, joined. The daemon or a replay decides when it acts."""

import math
from pathlib import Path
from typing import Self

from orchard_core import __version__, mqtt, wire
from orchard_edge_node.clock import Clock
from orchard_edge_node.publisher import Publisher
from orchard_edge_node.sampler import Sample
from orchard_edge_node.settings import Settings
from orchard_edge_node.spool import Spool

CLOCK_FAULT = "The clock is not set, so readings wait in the spool. Give this node an NTP server."


class Node:
    def __init__(self, directory: Path, settings: Settings, clock: Clock) -> None:
        self.settings = settings
        self.clock = clock
        self.spool = Spool(directory, clock.kernel_boot, settings.spool_readings)
        address = mqtt.parse_url(settings.mqtt)
        self.publisher = Publisher(address, settings.site, settings.node, self.spool)
        self.booted_at_s = self.spool.booted_at_s
        self._latest = Sample({}, {}, {})
        self.watch_clock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.spool.close()
        self.publisher.close()

    def watch_clock(self) -> None:
        """Follow the wall clock only while it is known to be right; else count on from then."""
        if self.clock.is_set():
            self.booted_at_s = self.clock.unix_s() - self.clock.uptime_s()
            self.spool.date_boot(self.booted_at_s)

    def record(self, sample: Sample, uptime_s: float) -> None:
        """Spool a sample that began at `uptime_s`. It is on disk after `spool.flush()`."""
        self.watch_clock()
        self._latest = sample
        if not sample.values:
            return
        if self.booted_at_s is None:
            self.spool.append(sample.values, round(self.clock.unix_s()), float(uptime_s))
        else:
            self.spool.append(sample.values, self._stamp(self.booted_at_s + uptime_s))

    def health(self, *, online: bool = True) -> wire.Health:
        faults = self._latest.faults | self.spool.faults
        if self.booted_at_s is None:
            faults["clock"] = CLOCK_FAULT
        if self.publisher.fault:
            faults["link"] = self.publisher.fault
        booted_at_s = self.booted_at_s
        return wire.Health(
            online=online,
            time=None if booted_at_s is None else self._stamp(booted_at_s + self.clock.uptime_s()),
            version=__version__,
            interval_s=self.settings.interval_s,
            spool_depth=self.spool.depth,
            dropped_readings=self.spool.dropped,
            faults=faults,
            notes=self._latest.notes,
        )

    def _stamp(self, unix_s: float) -> float:
        """Whole seconds, unless readings come faster than that."""
        return math.floor(round(unix_s, 2)) if self.settings.interval_s >= 1 else round(unix_s, 3)
