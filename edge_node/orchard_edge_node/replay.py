"""Runs a weather series through simulated buses, the real drivers, the spool and MQTT."""

import time
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from orchard_core import wire
from orchard_core.errors import ServerError
from orchard_core.quantities import QUANTITIES
from orchard_edge_node.calibration import Calibration, GasCalibration
from orchard_edge_node.clock import SimulatedClock
from orchard_edge_node.node import Node
from orchard_edge_node.publisher import READINGS_PER_MESSAGE
from orchard_edge_node.sampler import Sample, Sampler
from orchard_edge_node.settings import Air, Gas, Leaf, Rain, Settings, Soil
from orchard_sensors.simulation import bench
from orchard_sensors.simulation.bench import Bench, Conditions

CALIBRATION = Calibration(gas=GasCalibration(bench.GAS_R0_OHM, bench.GAS_CIRCUIT))
LEAF_LOOKS = 10


class Replayed(NamedTuple):
    sampled: int
    undelivered: int  # Still in the spool, such as from an earlier run whose clock was not set.
    faults: set[str]


def replay(
    mqtt_url: str,
    site: str,
    node: str,
    directory: Path,
    weather: Iterable[tuple[float, Conditions]],
    patience_s: float = 60.0,
) -> Replayed:
    """Take one reading at each Unix time, without sleeping, and wait for all receipts.

    Only sensors that the series has values for are fitted. Raises ServerError when no receipt
    comes for `patience_s`.
    """
    series = list(weather)
    settings = _settings_for(series, mqtt_url, site, node)
    clock = SimulatedClock(series[0][0] - settings.interval_s if series else 0)
    wiring = Bench(directory)
    sampler = Sampler(settings, wiring.buses, clock, deadline_s=None)
    sampler.sample(CALIBRATION)  # Starts the rain count.
    faults: set[str] = set()
    with Node(directory, settings, clock) as running:
        for count, (unix_s, conditions) in enumerate(series, 1):
            clock.sleep(max(unix_s - clock.unix_s(), 0))
            clock.step_to(unix_s)
            uptime_s = clock.uptime_s()
            sample = _sample(wiring, sampler, conditions)
            running.record(sample, uptime_s)
            faults.update(sample.faults.values())
            if count % READINGS_PER_MESSAGE == 0:
                running.spool.flush()
                running.publisher.pump(0)
        running.spool.flush()
        _deliver(running, patience_s)
        running.publisher.report(running.health())
        return Replayed(len(series), running.spool.depth, faults)


def _settings_for(
    series: list[tuple[float, Conditions]], mqtt_url: str, site: str, node: str
) -> Settings:
    present = {quantity for _, conditions in series for quantity in conditions.known()}
    steps_s = sorted(later[0] - earlier[0] for earlier, later in pairwise(series))
    return Settings(
        site=wire.checked_name(site),
        node=wire.checked_name(node),
        mqtt=mqtt_url,
        interval_s=float(steps_s[len(steps_s) // 2]) if steps_s else Settings().interval_s,
        air=Air(enabled=bool(present & {"air_temp_c", "humidity_pct", "pressure_hpa"})),
        soil=Soil(enabled="soil_temp_c" in present),
        gas=Gas(enabled="gas_ppm" in present, warm_up_h=0),
        rain=Rain(enabled="rain_mm" in present, mm_per_tip=bench.MM_PER_TIP),
        leaf=Leaf(enabled="leaf_wet_pct" in present),
    )


def _sample(wiring: Bench, sampler: Sampler, conditions: Conditions) -> Sample:
    known = conditions.known()
    wiring.expose(conditions)
    if 0 < (wet_pct := known.get("leaf_wet_pct", 0)) < 100:
        for look in range(LEAF_LOOKS):
            if look:
                sampler.watch_leaf()
            wiring.set_leaf((look + 0.5) / LEAF_LOOKS * 100 <= wet_pct)
    sample = sampler.sample(CALIBRATION)
    # A BME280 always gives three values, and a still bucket gives 0 mm: send none that we made up.
    for quantity in QUANTITIES.keys() - known.keys():
        sample.values.pop(quantity, None)
    return sample


def _deliver(node: Node, patience_s: float) -> None:
    publisher = node.publisher
    depth, progress_at_s = node.spool.depth, time.monotonic()
    publisher.pump(0)
    while publisher.awaits_receipts or not publisher.connected:
        if node.spool.depth != depth:
            depth, progress_at_s = node.spool.depth, time.monotonic()
        if time.monotonic() - progress_at_s > patience_s:
            cause = publisher.fault or f"No receipt comes from {node.settings.mqtt}."
            raise ServerError(f"{cause} {depth} readings of {node.settings.node} are not stored.")
        publisher.pump(0.1)
