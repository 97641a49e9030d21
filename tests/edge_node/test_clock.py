"""The daemon on a clock that is wrong, steps, and is set late or never."""

from contextlib import contextmanager

import pytest

from orchard_edge_node.clock import SimulatedClock, SystemClock
from orchard_edge_node.daemon import Daemon
from orchard_edge_node.node import Node
from orchard_edge_node.sampler import Sampler
from orchard_edge_node.settings import Leaf, Settings
from orchard_edge_node.station import Station
from orchard_sensors.simulation.bench import Bench
from tests.edge_node.parts import START_S, WEATHER, take_all


class Rig:
    def __init__(self, directory, url):
        self.directory = directory
        self.settings = Settings(node="row7", mqtt=url, leaf=Leaf(enabled=True))
        self.bench = Bench(directory)
        self.bench.expose(WEATHER)

    @contextmanager
    def running(self, clock):
        sampler = Sampler(self.settings, self.bench.buses, SimulatedClock(), deadline_s=None)
        with Node(self.directory, self.settings, clock) as node:
            self.daemon = Daemon(Station(self.directory, self.settings, clock, sampler), node)
            self.clock = clock
            yield node

    def run_for(self, minutes):
        for _ in range(minutes * 2):
            self.daemon.tick()
            self.clock.sleep(30)


@pytest.fixture
def rig(tmp_path, mosquitto):
    return Rig(tmp_path, mosquitto)


def minutes(readings):
    return [(reading["time"] - START_S) / 60 for reading in readings]


def test_it_samples_at_once_and_then_every_round_ten_minutes(rig):
    with rig.running(SimulatedClock(START_S + 180)) as node:
        rig.run_for(30)
        assert minutes(take_all(node.spool)) == [3, 10, 20, 30]


@pytest.mark.parametrize("error_s", [-2400, 3600, -3 * 86_400, -START_S])
def test_readings_from_before_the_clock_was_set_get_their_right_times(rig, error_s):
    with rig.running(SimulatedClock(START_S)):
        rig.run_for(50)
    with rig.running(SimulatedClock(START_S + 3000 + error_s, is_set=False)) as node:
        rig.run_for(100)
        before_the_cut = take_all(node.spool)
        assert minutes(before_the_cut) == [0, 10, 20, 30, 40]
        assert node.health().time is None and "not set" in node.health().faults["clock"]
        rig.clock.step_to(START_S + 9000)
        rig.run_for(20)
        readings = take_all(node.spool)
        assert minutes(readings) == list(range(50, 170, 10))
        assert not any("time_uncertain" in reading for reading in readings)
        assert "clock" not in node.health().faults


def test_they_keep_them_through_a_restart_and_a_later_power_cut(rig):
    clock = SimulatedClock(0, is_set=False)
    with rig.running(clock):
        rig.run_for(20)
    clock.step_to(START_S + 1200)
    with rig.running(clock):
        pass
    with rig.running(SimulatedClock(0, is_set=False)) as node:
        assert minutes(take_all(node.spool)) == [0, 10]


def test_readings_of_a_boot_that_never_knew_the_time_are_marked(rig):
    with rig.running(SimulatedClock(START_S - 2400, is_set=False)):
        rig.run_for(20)
    with rig.running(SimulatedClock(START_S + 86_400)) as node:
        rig.run_for(10)
        marks = [reading.get("time_uncertain") for reading in take_all(node.spool)]
        assert marks == [True, True, None]


@pytest.mark.parametrize("step_s", [-3600, 3 * 86_400])
def test_a_step_that_ntp_did_not_make_is_ignored_even_after_a_restart(rig, step_s):
    clock = SimulatedClock(START_S)
    with rig.running(clock):
        rig.run_for(20)
        clock.step_to(clock.unix_s() + step_s, is_set=False)
        rig.run_for(20)
    with rig.running(clock) as node:
        rig.run_for(20)
        assert minutes(take_all(node.spool)) == [0, 10, 20, 30, 40, 50]


@pytest.mark.parametrize("step_min", [-60, 3 * 1440])
def test_a_step_that_ntp_made_causes_neither_a_pause_nor_a_burst(rig, step_min):
    with rig.running(SimulatedClock(START_S)) as node:
        rig.run_for(20)
        rig.clock.step_to(rig.clock.unix_s() + step_min * 60)
        rig.run_for(20)
        assert minutes(take_all(node.spool)) == [0, 10, 20 + step_min, 30 + step_min]


def test_the_leaf_is_watched_between_samples(rig):
    with rig.running(SimulatedClock(START_S)) as node:
        for wet, duration_min in ((False, 1), (True, 3), (False, 7)):
            rig.bench.set_leaf(wet)
            rig.run_for(duration_min)
        assert [reading["leaf_wet_pct"] for reading in take_all(node.spool)] == [0, 30]


def test_the_system_clock_asks_the_kernel_unless_trusted():
    asking = SystemClock(trusted=False)
    assert isinstance(asking.is_set(), bool)
    assert SystemClock(trusted=True).is_set()
    assert asking.kernel_boot == SystemClock(trusted=False).kernel_boot
