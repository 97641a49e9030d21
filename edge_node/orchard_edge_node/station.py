"""A node's folder with its hardware, real or simulated: what each command starts from."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from orchard_edge_node.clock import Clock, SystemClock
from orchard_edge_node.sampler import Sampler
from orchard_edge_node.settings import Settings
from orchard_sensors.buses import ONE_WIRE_DEVICES, Buses, GpioSwitch, LinuxI2C


class Station(NamedTuple):
    directory: Path
    settings: Settings
    clock: Clock
    sampler: Sampler
    before_sample: Callable[[], None] = lambda: None


def real_station(directory: Path, settings: Settings) -> Station:
    clock = SystemClock(trusted=settings.trust_clock)
    buses = Buses(
        LinuxI2C(Path(settings.i2c_device)),
        ONE_WIRE_DEVICES,
        GpioSwitch(Path(settings.rain.chip), settings.rain.pin),
    )
    return Station(directory, settings, clock, Sampler(settings, buses, clock))


def simulated_station(directory: Path, settings: Settings) -> Station:
    from orchard_sensors.simulation.bench import Bench
    from orchard_sensors.simulation.weather import mild_day

    clock = SystemClock(trusted=True)
    bench = Bench(directory)

    def move_weather_on() -> None:
        with suppress(OSError):  # On a full disk the probe's file goes stale or missing.
            bench.expose(mild_day(clock.unix_s()))

    # Simulated chips answer at once, so their drivers need not wait.
    sampler = Sampler(settings, bench.buses, _NoWaiting(trusted=True))
    return Station(directory, settings, clock, sampler, move_weather_on)


class _NoWaiting(SystemClock):
    def sleep(self, seconds: float) -> None:
        pass
